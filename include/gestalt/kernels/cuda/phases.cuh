#pragma once

// Which source pixel meets which tap, for each target pixel. Going down through a stride, target pixels take turns in
// which taps reach them. Each such phase is a small convolution of its own, so no inserted zero is multiplied.

#include <gestalt/kernels/cuda/window.cuh>

#include <numeric>
#include <vector>

namespace gestalt::kernels::cuda {

/// One axis of one phase. Place p and tap t read the source at start + p * step + t * tap_step.
struct Track {
  Divider places, taps;
  unsigned start, step, tap_step;    // may stand for negative numbers
  unsigned first_place, place_skip;  // among all of the target's
  unsigned first_tap, tap_skip;      // among all of the kernel's
  unsigned tap_count;                // may be 0, which a Divider cannot

  static Track up(const Slide& slide) {
    return {slide.out,
            slide.kernel,
            static_cast<unsigned>(-slide.padding),
            narrow(slide.stride),
            narrow(slide.dilation),
            0,
            1,
            0,
            1,
            narrow(slide.kernel)};
  }

  /// For the inputs first, first + stride, and so on.
  static Track down(const Slide& slide, Index first) {
    const Index common = std::gcd(slide.stride, slide.dilation), skip = slide.stride / common;
    const auto distance = [&](Index tap) { return first + slide.padding - tap * slide.dilation; };
    Index tap = 0;
    while (tap < slide.kernel && distance(tap) % slide.stride != 0) ++tap;
    const Index count = ceil_div(slide.kernel - tap, skip);
    return {ceil_div(slide.in - first, slide.stride),
            count,
            static_cast<unsigned>(distance(tap) / slide.stride),
            1,
            static_cast<unsigned>(-slide.dilation / common),
            narrow(first),
            narrow(slide.stride),
            narrow(tap),
            narrow(skip),
            narrow(count)};
  }
};

struct Phase {
  Track y, x;
  unsigned pixels;  // of the target, in all images
  unsigned terms;   // taps times the source channels of a group
};

/// The weight gradient pairs pixels and taps as the forward pass does. Those with the most terms come first.
inline std::vector<Phase> phases_of(const Conv& conv, Pass pass) {
  std::vector<Phase> phases;
  const auto add = [&](const Track& y, const Track& x, Index channels) {
    phases.push_back(
        {y, x, narrow(conv.batch * y.places.size * x.places.size), narrow(channels * y.tap_count * x.tap_count)});
  };
  if (pass != Pass::InputGrad) add(Track::up(conv.y), Track::up(conv.x), conv.group_in());
  for (Index row = 0; pass == Pass::InputGrad && row < std::min(conv.y.stride, conv.y.in); ++row) {
    for (Index column = 0; column < std::min(conv.x.stride, conv.x.in); ++column)
      add(Track::down(conv.y, row), Track::down(conv.x, column), conv.group_out());
  }
  std::ranges::stable_sort(phases, std::greater(), &Phase::terms);
  return phases;
}

}  // namespace gestalt::kernels::cuda
