#pragma once

// 1x1 convolutions and dense layers that skip zeros, of which ReLU leaves about half, going up and coming down.
// A tile is one row by eight vectors. It loads a weight for every multiplication, so it pays only while a block of
// weights stays in the first-level cache and all the rows pass by.

#include <gestalt/core/threads.hpp>
#include <gestalt/kernels/cpu/pack.hpp>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdint>

namespace gestalt::kernels::cpu::sparse {

inline constexpr int vectors = 8;
/// The sources whose zeros one mask marks.
inline constexpr Index depth = 64;
using Mask = std::uint64_t;

inline Index tile_columns() { return vectors * active_lanes(); }

inline bool applies(const Conv& conv, Pass pass) {
  const Index targets = pass == Pass::Forward ? conv.out_channels : conv.in_channels;
  return pass != Pass::WeightGrad && conv.is_matrix_product() &&
         round_up(targets, active_lanes()) % tile_columns() == 0;
}

/// masks[block * rows + row] marks the values that are not zero.
inline void find_nonzeros(const float* x, Index rows, Index row_step, Index sources, Mask* masks) {
  vectorized([=]<class V>() GESTALT_INLINE {
    for (Index row = 0; row < rows; ++row) {
      for (Index first = 0; first < sources; first += depth) {
        Mask mask = 0;
        GESTALT_UNROLL for (int i = 0; i < depth; i += V::lanes) {
          const Index left = sources - first - i;
          if (left > 0) mask |= Mask{V::load(x + row * row_step + first + i, left).nonzero_lanes()} << i;
        }
        masks[first / depth * rows + row] = mask;
      }
    }
  });
}

/// Judges by a few evenly spaced rows.
inline bool pays(const Conv& conv, Pass pass, const float* x) {
  constexpr Index samples = 8;
  constexpr double most_nonzero = 0.6;
  const Index rows = conv.in_pixels(), sources = pass == Pass::Forward ? conv.in_channels : conv.out_channels;
  if (rows < 2 * samples || sources < depth) return false;
  std::vector<Mask> masks(samples * ceil_div(sources, depth));
  find_nonzeros(x + rows / (2 * samples) * sources, samples, rows / samples * sources, sources, masks.data());
  double nonzero = 0;
  for (const Mask mask : masks) nonzero += std::popcount(mask);
  return nonzero < most_nonzero * static_cast<double>(samples * sources);
}

inline bool all_finite(const PackedWeights& weights) {
  const std::atomic_ref<int> known(weights.finite);
  if (known >= 0) return known == 1;
  std::atomic<bool> finite = true;
  parallel_ranges(weights.values(), 4 * values_per_task, [&, w = weights.panel(0, 0)](Index first, Index end) {
    vectorized([&]<class V>() GESTALT_INLINE {
      unsigned bad = 0;
      // NOLINTNEXTLINE(misc-redundant-expression): it is 0 for finite values alone
      for (Index i = first; i < end; i += V::lanes) bad |= (V::load(w + i) - V::load(w + i)).nonzero_lanes();
      if (bad != 0) finite = false;
    });
  });
  known = finite ? 1 : 0;
  return finite;
}

/// Some rows times one block of weights.
struct Step {
  const float* x;
  const Mask* masks;
  const float* w;
  float* y;
  Index rows, sources, targets, columns;
  Finish<float> finish;
  const float* next_w;
};

template <class V>
GESTALT_INLINE inline void multiply_rows(const Step step) {
  // The weights are packed for the direct method, so a tile spans several of its panels.
  constexpr int narrow = panel_vectors(V::lanes), panels = vectors / narrow;
  constexpr Index pitch = narrow * V::lanes, lines = depth * pitch / 16;
  const Index panel_step = step.sources * pitch, lines_per_row = ceil_div(lines, step.rows);
  const auto width = [&](int v)
                         GESTALT_INLINE { return v + 1 < vectors ? Index{V::lanes} : step.columns - v * V::lanes; };
  for (Index row = 0; row < step.rows; ++row) {
    for (Index line = row * lines_per_row; line < std::min(lines, (row + 1) * lines_per_row); ++line) {
      GESTALT_UNROLL for (int p = 0; p < panels; ++p)
          __builtin_prefetch(step.next_w + p * panel_step + 16 * line, 0, 2);
    }
    const float* const x = step.x + row * step.sources;
    const Finish<float> finish = step.finish.from(0, row * step.targets);
    V sums[vectors];
    GESTALT_UNROLL for (int v = 0; v < vectors; ++v) {
      sums[v] = finish.bias ? V::load(finish.bias + v * V::lanes, width(v)) : V(0.0F);
    }
    for (Mask mask = step.masks[row]; mask != 0; mask &= mask - 1) {
      const Index source = __builtin_ctzll(mask);
      const float* const w = step.w + source * pitch;
      GESTALT_UNROLL for (int v = 0; v < vectors; ++v) {
        sums[v].add_product(x[source], V::load(w + v / narrow * panel_step + v % narrow * V::lanes));
      }
    }
    GESTALT_UNROLL for (int v = 0; v < vectors; ++v) {
      if (finish.residual) sums[v] += V::load(finish.residual + v * V::lanes, width(v));
      (finish.relu ? sums[v].rectified() : sums[v]).store(step.y + row * step.targets + v * V::lanes, width(v));
    }
  }
}

inline void multiply(Index rows, const float* x, const PackedWeights& weights, float* y, const Finish<float>& finish) {
  const Index sources = weights.sources, targets = weights.targets, columns = tile_columns();
  const Index blocks = ceil_div(sources, depth), tiles = ceil_div(targets, columns), pitch = weights.panels.pitch(0);
  const Index bands = std::max(ceil_div(rows, 200), std::min(ceil_div(Index{2} * free_threads(), tiles), rows / 16));
  const Index shares = std::min(tiles, ceil_div(free_threads() > 1 ? Index{4} * free_threads() : 1, bands));
  parallel_for(bands * shares, [&](Index task) {
    const Range band = piece_of(rows, bands, task % bands), share = piece_of(tiles, shares, task / bands);
    const Buffer<Mask> masks(blocks * band.size());
    find_nonzeros(x + band.first * sources, band.size(), sources, sources, masks.data());
    const auto block_at = [&](Index i) {
      return weights.panel(0, 0) + i / blocks * columns * sources + i % blocks * depth * pitch;
    };
    for (Index i = share.first * blocks; i < share.end * blocks; ++i) {
      const Index block = i % blocks, column = i / blocks * columns, corner = band.first * targets + column;
      Finish<float> part = block == 0 ? finish.from(column, corner) : Finish<float>{.residual = y + corner};
      part.relu = finish.relu && block == blocks - 1;
      const Step step{x + band.first * sources + block * depth,
                      masks.data() + block * band.size(),
                      block_at(i),
                      y + corner,
                      band.size(),
                      sources,
                      targets,
                      targets - column,
                      part,
                      block_at(std::min(i + 1, tiles * blocks - 1))};
      vectorized([&]<class V>() GESTALT_INLINE { multiply_rows<V>(step); });
    }
  });
}

}  // namespace gestalt::kernels::cpu::sparse
