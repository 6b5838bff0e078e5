#pragma once

// Winograd's F(2,3): a 2x2 tile of a 3x3 convolution from 16 products, not 36. Its transforms are a few additions, so
// a dozen tiles go from pixels to pixels inside the first-level cache. That pays with few channels, where the larger
// tiles of conv_winograd.hpp spend most of their time on transforms. Where a patch is flat, all its differences are
// exactly zero, so outputs that should tie do.

#include <gestalt/kernels/cpu/pack.hpp>

#include <algorithm>

namespace gestalt::kernels::cpu::small_tiles {

inline bool applies(const Conv& conv) {
  const auto fits = [](const Slide& slide) { return slide.kernel == 3 && slide.stride == 1 && slide.dilation == 1; };
  return fits(conv.y) && fits(conv.x) && conv.groups == 1 && conv.in_channels % active_lanes() == 0 &&
         conv.out_channels % active_lanes() == 0;
}

/// From weights packed for the direct method to [vector of targets][point][source][lane].
inline PackedWeights pack(const PackedWeights& direct, Pass pass) {
  PackedWeights packed(1, 16, direct.sources, direct.targets);
  vectorized([&]<class V>() GESTALT_INLINE {
    const auto spread = [](const V* g, Index step, V* to) GESTALT_INLINE {
      to[0] = g[0], to[3 * step] = g[2 * step];
      to[step] = (g[0] + g[2 * step] + g[step]) * 0.5F, to[2 * step] = (g[0] + g[2 * step] - g[step]) * 0.5F;
    };
    for (Index source = 0; source < direct.sources; ++source) {
      for (Index target = 0; target < direct.targets; target += V::lanes) {
        V taps[12], rows[16], points[16];
        for (Index tap = 0; tap < 9; ++tap)
          taps[tap / 3 * 4 + tap % 3] = V::load(direct.at(pass == Pass::Forward ? tap : 8 - tap, source, target));
        for (Index i = 0; i < 3; ++i) spread(taps + i, 4, rows + i);
        for (Index i = 0; i < 16; i += 4) spread(rows + i, 1, points + i);
        for (Index i = 0; i < 16; ++i)
          points[i].store(packed.panel(0, 0) + (target * 16 + i * V::lanes) * direct.sources + source * V::lanes);
      }
    }
  });
  return packed;
}

/// Computes tiles, wherever they come from and go to.
class Kernel {
 public:
  static constexpr int most_tiles = 8;

  /// `scratch` must hold `scratch_values`, and serves one thread.
  Kernel(const PackedWeights& weights, float* scratch)
      : weights_(weights.panel(0, 0)), patches_(scratch), sources_(weights.sources), targets_(weights.targets) {}

  static Index scratch_values(const PackedWeights& weights) { return Index{16} * most_tiles * weights.sources; }

  /// read(tile, first source, 16 vectors to fill) gives a 4x4 patch, and write(tile, first target, 4 vectors) takes
  /// its results. `meanwhile` is called often, to fetch ahead.
  template <class V, class Read, class Write, class Meanwhile>
  GESTALT_INLINE void run(Index tiles, const Read& read, const Write& write, const Meanwhile& meanwhile) const {
    // As many sums as the registers hold. One vector of targets needs a load for each product; two share theirs.
    constexpr int together = V::lanes == 16 ? most_tiles : 6;
    for (Index first = 0; first < tiles; first += together) {
      const Range some{first, std::min(first + together, tiles)};
      for (Index i = 0; i < together; ++i) {
        for (Index source = 0; source < sources_; source += V::lanes) {
          V patch[16];
          read(std::min(first + i, tiles - 1), source, patch);
          to_points(patch);
          float* const to = patches_ + source * 16 * together + i * V::lanes;
          GESTALT_UNROLL for (Index point = 0; point < 16; ++point) patch[point].store(to +
                                                                                       point * V::lanes * together);
        }
      }
      Index target = 0;
      for (; target + 2 * V::lanes <= targets_; target += 2 * V::lanes)
        multiply<V, together, 2>(some, target, write, meanwhile);
      if (target < targets_) multiply<V, together, 1>(some, target, write, meanwhile);
    }
  }

 private:
  template <class V>
  GESTALT_INLINE static void to_points(V* patch) {
    const auto differences = [](V* d, Index step) GESTALT_INLINE {
      const V second = d[step], third = d[2 * step];
      d[0] = d[0] - third, d[step] = second + third, d[2 * step] = third - second, d[3 * step] = second - d[3 * step];
    };
    GESTALT_UNROLL for (Index i = 0; i < 4; ++i) differences(patch + i, 4);
    GESTALT_UNROLL for (Index i = 0; i < 16; i += 4) differences(patch + i, 1);
  }

  template <class V>
  GESTALT_INLINE static void from_points(const V* m, V* tile) {
    GESTALT_UNROLL for (Index row = 0; row < 2; ++row) {
      V sums[4];
      GESTALT_UNROLL for (int i = 0; i < 4; ++i) {
        sums[i] = row == 0 ? m[i] + m[4 + i] + m[8 + i] : m[4 + i] - m[8 + i] - m[12 + i];
      }
      tile[2 * row] = sums[0] + sums[1] + sums[2], tile[2 * row + 1] = sums[1] - sums[2] - sums[3];
    }
  }

  template <class V, int Tiles, int Vectors, class Write, class Meanwhile>
  GESTALT_INLINE void multiply(const Range& tiles, Index target, const Write& write, const Meanwhile& meanwhile) const {
    V products[Tiles * Vectors][17];  // 17, or they would all share a few sets of the cache
    for (Index point = 0; point < 16; ++point) {
      meanwhile();
      V sums[Tiles * Vectors];
      GESTALT_UNROLL for (V& sum : sums) sum = 0.0F;
      const float* w = weights_ + (target * 16 + point * V::lanes) * sources_;
      for (Index source = 0; source < sources_; source += V::lanes) {
        const float* const d = patches_ + (source * 16 + point * V::lanes) * Tiles;
        _Pragma("GCC unroll 2") for (int k = 0; k < V::lanes; ++k, w += V::lanes) {
          V weight[Vectors];
          GESTALT_UNROLL for (Index v = 0; v < Vectors; ++v) weight[v] = V::load(w + v * 16 * V::lanes * sources_);
          GESTALT_UNROLL for (int i = 0; i < Tiles * Vectors; ++i) {
            sums[i].add_product(d[i / Vectors * V::lanes + k], weight[i % Vectors]);
          }
        }
      }
      GESTALT_UNROLL for (int i = 0; i < Tiles * Vectors; ++i) products[i][point] = sums[i];
    }
    for (Index i = 0; i < tiles.size() * Vectors; ++i) {
      V tile[4];
      from_points(products[i], tile);
      write(tiles.first + i / Vectors, target + i % Vectors * V::lanes, tile);
    }
  }

  const float* weights_;
  float* patches_;  // [vector of sources][point][tile][lane]
  Index sources_, targets_;
};

}  // namespace gestalt::kernels::cpu::small_tiles
