#pragma once

// Convolutions that would leave most of a vector empty, rewritten as others that give the same result.

#include <gestalt/kernels/cpu/vec.hpp>
#include <gestalt/kernels/geometry.hpp>

#include <algorithm>
#include <utility>
#include <vector>

namespace gestalt::kernels::cpu {

/// Another convolution, and where each of the given one's weights lies among its own. Any others are zero.
struct Rewritten {
  Conv conv;
  std::vector<Index> places{};

  std::vector<float> weights_from(const float* given) const {
    std::vector<float> own(conv.weights());
    for (const Index place : places) own[place] = *given++;
    return own;
  }

  void weights_back(const std::vector<float>& own, float* given) const {
    for (const Index place : places) *given++ = own[place];
  }
};

// ---- Few outputs. At stride 1, going up through a kernel is going down through the kernel turned half a circle.

inline bool can_mirror(const Conv& conv) {
  const auto fits = [](const Slide& slide) { return slide.stride == 1 && slide.padding < slide.reach(); };
  return conv.groups == 1 && fits(conv.y) && fits(conv.x);
}

inline Conv mirrored(Conv conv) {
  std::swap(conv.in_channels, conv.out_channels);
  for (Slide* const slide : {&conv.y, &conv.x}) {
    std::swap(slide->in, slide->out);
    slide->padding = slide->reach() - 1 - slide->padding;
  }
  return conv;
}

inline Rewritten mirror_weights(const Conv& conv) {
  Rewritten mirror{mirrored(conv)};
  for (Index out = 0; out < conv.out_channels; ++out) {
    for (Index in = 0; in < conv.in_channels; ++in) {
      for (Index tap = conv.taps(); tap-- > 0;)
        mirror.places.push_back((in * conv.out_channels + out) * conv.taps() + tap);
    }
  }
  return mirror;
}

// ---- Narrow groups. Neighbours merge into one that fills a vector, with zero weights between them.

inline Conv merged(Conv conv) {
  Index together = std::max<Index>(1, active_lanes() / std::max(conv.group_in(), conv.group_out()));
  while (conv.groups % together != 0) --together;
  conv.groups /= together;
  return conv;
}

inline Rewritten merge_weights(const Conv& conv) {
  Rewritten wide{merged(conv)};
  const Index together = conv.groups / wide.conv.groups, filter = conv.group_in() * conv.taps();
  for (Index out = 0; out < conv.out_channels; ++out) {
    const Index first = (out * together + out / conv.group_out() % together) * filter;
    for (Index i = 0; i < filter; ++i) wide.places.push_back(first + i);
  }
  return wide;
}

}  // namespace gestalt::kernels::cpu
