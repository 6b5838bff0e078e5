#pragma once

// Convolutions that keep every channel to itself. There is no sum over channels, and so no matrix product: as in
// pooling, a vector holds neighbouring channels.

#include <gestalt/kernels/cpu/conv_weight_grad.hpp>
#include <gestalt/kernels/cpu/pack.hpp>
#include <gestalt/kernels/cpu/regions.hpp>

#include <algorithm>
#include <vector>

namespace gestalt::kernels::cpu::depthwise {

/// One row of all channels for each tap.
inline PackedWeights pack(const Conv& conv, const float* w) {
  PackedWeights packed(1, conv.taps(), 1, conv.groups);
  const Index pitch = packed.panels.padded_columns();
  std::vector<Index> rows;
  for (Index tap = 0; tap < conv.taps(); ++tap) rows.push_back(tap * pitch);
  transpose(w, conv.taps(), conv.groups, pitch, packed.panel(0, 0), rows);
  return packed;
}

/// Four pixels at a time share each weight, and their sums do not wait for each other.
inline void convolve(const Stencil& stencil, const float* source, const PackedWeights& weights, float* target,
                     const Finish<float>& finish) {
  constexpr int together = 4;
  const Index channels = weights.targets, pitch = weights.panels.padded_columns();
  const float* const w = weights.panel(0, 0);
  for_each_region(stencil, channels, [=]<class V>(std::span<const Row> rows, std::span<const Tap> taps) GESTALT_INLINE {
    for (std::size_t first = 0; first < rows.size(); first += together) {
      Row row[together];
      GESTALT_UNROLL for (int r = 0; r < together; ++r) row[r] = rows[std::min(first + r, rows.size() - 1)];
      for (Index c = 0; c < channels; c += V::lanes) {
        const Index width = channels - c;
        V sums[together];
        GESTALT_UNROLL for (int r = 0; r < together; ++r) {
          sums[r] = finish.bias ? V::load(finish.bias + c, width) : V(0.0F);
          if (finish.residual) sums[r] += V::load(finish.residual + row[r].c + c, width);
        }
        for (const Tap& tap : taps) {
          const V weight = V::load(w + tap.index * pitch + c);
          GESTALT_UNROLL for (int r = 0; r < together; ++r) {
            sums[r].add_product(V::load(source + row[r].a + c + tap.source, width), weight);
          }
        }
        GESTALT_UNROLL for (int r = 0; r < together; ++r) {
          (finish.relu ? sums[r].rectified() : sums[r]).store(target + row[r].c + c, width);
        }
      }
    }
  });
}

/// sums[tap][channel] += x * dy over a few rows, which stay in the cache from one tap to the next.
inline void add_products(std::span<const Row> rows, std::span<const Tap> taps, Index channels, const float* x,
                         const float* dy, float* sums) {
  vectorized([=]<class V>() GESTALT_INLINE {
    constexpr int together = 3;
    for (Index c = 0; c < channels; c += V::lanes) {
      for (std::size_t first = 0; first < taps.size(); first += together) {
        Tap tap[together];
        V sum[together];
        GESTALT_UNROLL for (int t = 0; t < together; ++t) {
          tap[t] = taps[std::min(first + t, taps.size() - 1)];
          sum[t] = V::load(sums + tap[t].index * channels + c, channels - c);
        }
        for (const Row& row : rows) {
          const V error = V::load(dy + row.c + c, channels - c);
          GESTALT_UNROLL for (int t = 0; t < together; ++t) {
            sum[t].add_product(V::load(x + row.a + c + tap[t].source, channels - c), error);
          }
        }
        GESTALT_UNROLL for (int t = 0; t < together; ++t) sum[t].store(sums + tap[t].index * channels + c,
                                                                       channels - c);
      }
    }
  });
}

inline void weight_grad(const Conv& conv, const float* x, const float* dy, float* dw) {
  constexpr std::size_t few_rows = 12;
  const Index channels = conv.groups, size = conv.weights();
  const Stencil stencil = forward_stencil(conv);
  const Blocks blocks(conv.batch, conv.y.out, conv.x.out, ceil_div(2 * values_per_task, channels));
  const Index parts = std::min<Index>(blocks.count(), 32);
  std::vector<float> sums(parts * size);
  parallel_for(parts, [&](Index part) {
    const Range share = piece_of(blocks.count(), parts, part);
    for (Index i = share.first; i < share.end; ++i) {
      const Regions regions(stencil, blocks[i], channels, channels);
      for (const Regions::Region& region : regions.all) {
        const std::span<const Row> rows = regions.rows_of(region);
        for (std::size_t first = 0; first < rows.size(); first += few_rows) {
          add_products(rows.subspan(first, std::min(few_rows, rows.size() - first)), regions.taps_of(region), channels,
                       x, dy, sums.data() + part * size);
        }
      }
    }
  });
  sum_parts(sums.data(), parts, size, sums.data());
  transpose_weights({conv, 1, channels}, sums.data(), dw);
}

}  // namespace gestalt::kernels::cpu::depthwise
