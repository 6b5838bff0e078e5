#pragma once

// Convolutions that would leave most of a vector empty, rewritten as others that give the same result.

#include <gestalt/kernels/cpu/vec.hpp>
#include <gestalt/kernels/geometry.hpp>

#include <algorithm>
#include <utility>
#include <vector>

namespace gestalt::kernels::cpu {

/// Another convolution, and where the copies of each of the given one's weights lie among its own. Any others are zero.
struct Rewritten {
  Conv conv;
  std::size_t copies = 1;
  std::vector<Index> places{};

  std::vector<float> weights_from(const float* given) const {
    std::vector<float> own(conv.weights());
    for (auto place = places.begin(); place != places.end(); ++given) {
      for (std::size_t copy = 0; copy < copies; ++copy) own[*place++] = *given;
    }
    return own;
  }

  /// The backward rule of that.
  void gradient_back(const std::vector<float>& own, float* given) const {
    for (auto place = places.begin(); place != places.end(); ++given) {
      *given = 0;
      for (std::size_t copy = 0; copy < copies; ++copy) *given += own[*place++];
    }
  }
};

// ---- Many inputs and few outputs. At stride 1, going up through a kernel is going down through the kernel turned half
// a circle.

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

// ---- Few inputs and few outputs. Neighbouring output pixels become one with more channels, under a wider kernel.

inline Conv joined(Conv conv) {
  if (conv.groups > 1 || conv.x.dilation > 1) return conv;
  Index together = std::clamp<Index>(active_lanes() / conv.out_channels, 1, 4);
  while (conv.x.out % together != 0) --together;
  conv.x.kernel += (together - 1) * conv.x.stride;
  conv.x.stride *= together, conv.x.out /= together, conv.out_channels *= together;
  return conv;
}

inline Rewritten join_weights(const Conv& conv) {
  const Conv wide = joined(conv);
  const Index together = wide.out_channels / conv.out_channels, rows = conv.weights() / conv.x.kernel;
  Rewritten all{wide, static_cast<std::size_t>(together)};
  for (Index row = 0; row < rows; ++row) {
    for (Index tap = 0; tap < conv.x.kernel; ++tap) {
      for (Index i = 0; i < together; ++i)
        all.places.push_back((i * rows + row) * wide.x.kernel + i * conv.x.stride + tap);
    }
  }
  return all;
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
