#pragma once

#include <gestalt/core/device.hpp>
#include <gestalt/core/random_stream.hpp>

namespace gestalt::kernels {

/// Where each pixel of a randomly mirrored and moved image comes from.
struct FlipAndShift {
  RandomStream stream;
  Index height, width, channels, most_shift;

  struct Move {
    bool flip;
    Index down, across;
  };

  GESTALT_ANYWHERE Move move_of(Index image) const {
    return {stream.below(3 * image, 2) == 1, stream.below(3 * image + 1, 2 * most_shift + 1) - most_shift,
            stream.below(3 * image + 2, 2 * most_shift + 1) - most_shift};
  }

  /// As an offset in a channels-last image. Past the edge, the edge repeats.
  GESTALT_ANYWHERE Index source(const Move& move, Index y, Index x) const {
    return (within(y + move.down, height) * width + within((move.flip ? width - 1 - x : x) + move.across, width)) *
           channels;
  }

  static constexpr Index within(Index i, Index size) { return i < 0 ? 0 : (i < size ? i : size - 1); }
};

}  // namespace gestalt::kernels
