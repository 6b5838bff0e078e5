#pragma once

// The forward pass gathers from the input, and the input gradient gathers from the output's error. A stencil says
// which taps reach each target pixel and where they read, so one loop serves both passes and multiplies no zero:
// neither padding, nor the gaps that a stride leaves in the gradient.

#include <gestalt/kernels/geometry.hpp>

#include <algorithm>
#include <vector>

namespace gestalt::kernels::cpu {

struct Tap {
  Index index = 0;                           // in the kernel
  Index source = 0;                          // where it reads for the first target of its stretch
  float number = static_cast<float>(index);  // for vector code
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

  /// list_taps(target, taps) appends the taps that reach a target.
  template <class ListTaps>
  void find_stretches(const ListTaps& list_taps) {
    const auto same_tap = [](const Tap& a, const Tap& b) { return a.index == b.index; };
    std::vector<Tap> taps;
    for (Index phase = 0; phase < std::min(target_step, targets); ++phase) {
      for (Index target = phase; target < targets; target += target_step) {
        taps.clear();
        list_taps(target, taps);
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
    axis.find_stretches([&](Index output, std::vector<Tap>& taps) {
      for (Index tap = 0; tap < slide.kernel; ++tap) {
        const Index input = slide.input_at(output, tap);
        if (0 <= input && input < slide.in) taps.push_back({tap, input});
      }
    });
    return axis;
  };
  return {window.batch, window.x.kernel, axis_of(window.y), axis_of(window.x)};
}

inline Stencil backward_stencil(const Window& window) {
  const auto axis_of = [](const Slide& slide) {
    StencilAxis axis{slide.out, slide.in, 1, slide.stride};
    axis.find_stretches([&](Index input, std::vector<Tap>& taps) {
      const Range outputs = slide.outputs_over({input, input + 1});
      for (Index output = outputs.first; output < outputs.end; ++output) {
        const Index distance = input - slide.input_at(output, 0);
        if (distance % slide.dilation == 0) taps.push_back({distance / slide.dilation, output});
      }
    });
    return axis;
  };
  return {window.batch, window.x.kernel, axis_of(window.y), axis_of(window.x)};
}

}  // namespace gestalt::kernels::cpu
