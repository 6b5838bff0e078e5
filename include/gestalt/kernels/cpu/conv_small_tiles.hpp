#pragma once

// Whole images in small tiles, forward or to the input.

#include <gestalt/kernels/cpu/small_tiles.hpp>

#include <array>

namespace gestalt::kernels::cpu::small_tiles {

/// Going down is going up through the mirrored kernel, with the padding that is left of a full one.
inline Window sliding_of(const Conv& conv, Pass pass) {
  const auto reversed = [](const Slide& slide) { return Slide{slide.out, slide.in, 3, 1, 2 - slide.padding}; };
  return pass == Pass::Forward ? Window(conv) : Window{conv.batch, reversed(conv.y), reversed(conv.x)};
}

/// As a share of the direct method's, like winograd::relative_cost. Larger weights would not stay in the cache.
inline double relative_cost(const Conv& conv, Pass pass) {
  constexpr double transform_in = 5, transform_out = 4, most_weights = 64 * 64;
  const Window window = sliding_of(conv, pass);
  const auto ins = static_cast<double>(conv.in_channels), outs = static_cast<double>(conv.out_channels);
  if (ins * outs > most_weights) return 1;
  const Index tiles = round_up(conv.batch * ceil_div(window.y.out, 2) * ceil_div(window.x.out, 2), Kernel::most_tiles);
  return static_cast<double>(16 * tiles) * (1 + transform_in / outs + transform_out / ins) /
         static_cast<double>(std::max<Index>(conv.batch * conv.y.terms() * conv.x.terms(), 1));
}

struct Place {
  Index source, target;  // offsets of the patch's and the tile's corners
  unsigned inside;       // a bit for each pixel of the patch that is not padding
  bool has_right, has_below;
};

inline void list_places(const Window& window, const Range& tiles, Index sources, Index targets, Place* to) {
  const Index across = ceil_div(window.x.out, 2), down = ceil_div(window.y.out, 2);
  const auto bits_inside = [](const Slide& slide, Index first, int step) {
    unsigned bits = 0;
    for (int i = 0; i < 4; ++i) bits |= (Range{0, slide.in}.contains(first + i) ? 1U : 0U) << (i * step);
    return bits;
  };
  Index image = tiles.first / across / down, row = tiles.first / across % down * 2, column = tiles.first % across * 2;
  for (Index i = 0; i < tiles.size(); ++i) {
    const Index top = row - window.y.padding, left = column - window.x.padding;
    to[i] = {window.in_pixel(image, top, left) * sources, window.out_pixel(image, row, column) * targets,
             bits_inside(window.y, top, 4) * bits_inside(window.x, left, 1), column + 1 < window.x.out,
             row + 1 < window.y.out};
    if ((column += 2) >= window.x.out) column = 0, row += 2;
    if (row >= window.y.out) row = 0, ++image;
  }
}

inline void convolve(const Conv& conv, Pass pass, const float* from, const PackedWeights& weights, float* to,
                     const Finish<float>& finish) {
  constexpr Index tiles_per_task = 4 * Kernel::most_tiles;
  const Window window = sliding_of(conv, pass);
  const Index sources = weights.sources, targets = weights.targets;
  parallel_ranges(
      conv.batch * ceil_div(window.y.out, 2) * ceil_div(window.x.out, 2), tiles_per_task, [&](Index first, Index end) {
        std::array<Place, tiles_per_task> places;
        list_places(window, {first, end}, sources, targets, places.data());
        const Buffer<float> scratch(Kernel::scratch_values(weights));
        vectorized([=, kernel = Kernel(weights, scratch.data()), place = places.data(),
                    source_pitch = window.x.in * sources,
                    target_pitch = window.x.out * targets]<class V>() GESTALT_INLINE {
          const auto read = [&](Index tile, Index channel, V* patch) GESTALT_INLINE {
            const Index corner = place[tile].source + channel;
            const unsigned inside = place[tile].inside;
            GESTALT_UNROLL for (Index i = 0; i < 16; ++i) {
              patch[i] =
                  (inside >> i & 1) != 0 ? V::load(from + (corner + i / 4 * source_pitch + i % 4 * sources)) : V(0.0F);
            }
          };
          const auto write = [&](Index tile, Index channel, const V* sums) GESTALT_INLINE {
            const Place own = place[tile];
            const V bias = finish.bias != nullptr ? V::load(finish.bias + channel) : V(0.0F);
            GESTALT_UNROLL for (Index i = 0; i < 4; ++i) {
              if ((i % 2 == 1 && !own.has_right) || (i / 2 == 1 && !own.has_below)) continue;
              const Index at = own.target + channel + i / 2 * target_pitch + i % 2 * targets;
              V value = sums[i] + bias;
              if (finish.residual != nullptr) value += V::load(finish.residual + at);
              (finish.relu ? value.rectified() : value).store(to + at);
            }
          };
          kernel.run<V>(end - first, read, write, []() GESTALT_INLINE {});
        });
      });
}

}  // namespace gestalt::kernels::cpu::small_tiles
