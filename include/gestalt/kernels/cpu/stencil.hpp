#pragma once

// The forward pass gathers from the input, and the input gradient gathers from the output's error. A stencil says
// which taps reach each target pixel and where they read, so one loop serves both passes and multiplies no zero:
// neither padding, nor the gaps that a stride leaves in the gradient.

#include <gestalt/kernels/geometry.hpp>

#include <algorithm>
#include <vector>

namespace gestalt::kernels::cpu {

struct Tap {
  Index index;   // in the kernel
  Index source;  // where it reads for the first target of its stretch
};

/// Evenly spaced targets that the same taps reach: the middle of an axis, an edge, or one phase of a stride.
struct Stretch {
  Index first, count;
  std::vector<Tap> taps;
};

/// One axis of a stencil. From one target of a stretch to the next, both positions move by their step.
struct StencilAxis {
  Index sources, targets, source_step, target_step;
  std::vector<Stretch> stretches{};

  /// source_of(target, tap) is where the tap reads, or anything outside the image if it does not.
  template <class SourceOf>
  void find_stretches(Index kernel, const SourceOf& source_of) {
    const auto same_tap = [](const Tap& a, const Tap& b) { return a.index == b.index; };
    std::vector<Tap> taps;
    for (Index phase = 0; phase < std::min(target_step, targets); ++phase) {
      for (Index target = phase; target < targets; target += target_step) {
        taps.clear();
        for (Index tap = 0; tap < kernel; ++tap) {
          const Index source = source_of(target, tap);
          if (0 <= source && source < sources) taps.push_back({tap, source});
        }
        if (target > phase && std::ranges::equal(taps, stretches.back().taps, same_tap)) {
          ++stretches.back().count;
        } else {
          stretches.push_back({target, 1, taps});
        }
      }
    }
  }

  /// Which of a stretch's targets lie in a range.
  Range part_of(const Stretch& stretch, const Range& range) const {
    return steps_into(range, stretch.first, target_step, {0, stretch.count});
  }
};

struct Stencil {
  Index batch, kernel_width;
  StencilAxis y, x;
};

inline Stencil forward_stencil(const Window& window) {
  const auto axis_of = [](const Slide& slide) {
    StencilAxis axis{slide.in, slide.out, slide.stride, 1};
    axis.find_stretches(slide.kernel, [&](Index output, Index tap) { return slide.input_at(output, tap); });
    return axis;
  };
  return {window.batch, window.x.kernel, axis_of(window.y), axis_of(window.x)};
}

inline Stencil backward_stencil(const Window& window) {
  const auto axis_of = [](const Slide& slide) {
    StencilAxis axis{slide.out, slide.in, 1, slide.stride};
    axis.find_stretches(slide.kernel, [&](Index input, Index tap) {
      const Index distance = input - slide.input_at(0, tap);
      return distance % slide.stride == 0 ? distance / slide.stride : -1;
    });
    return axis;
  };
  return {window.batch, window.x.kernel, axis_of(window.y), axis_of(window.x)};
}

}  // namespace gestalt::kernels::cpu
