#pragma once

// A dense layer on one or two examples. Packing the weights would cost more than the product, so here they are read
// where they lie.

#include <gestalt/core/threads.hpp>
#include <gestalt/kernels/cpu/blocks.hpp>
#include <gestalt/kernels/cpu/sums.hpp>
#include <gestalt/kernels/cpu/vec.hpp>
#include <gestalt/kernels/reference/conv.hpp>

#include <algorithm>
#include <vector>

namespace gestalt::kernels::cpu::few_rows {

inline bool applies(const Conv& conv) { return conv.is_matrix_product() && conv.in_pixels() <= 2; }

inline constexpr Index weights_per_task = 8 * values_per_task;

/// Each output is a row of w times x. Several rows go together, to keep the multipliers busy.
inline void forward(Index ins, Index outs, const float* x, const float* w, float* y) {
  constexpr int together = 4;
  parallel_ranges(outs, round_up(ceil_div(weights_per_task, ins), together), [&](Index first, Index end) {
    vectorized([=]<class V>() GESTALT_INLINE {
      for (Index out = first; out < end; out += together) {
        const auto row = [&](int r) GESTALT_INLINE { return std::min(out + r, end - 1); };
        V sums[together] = {0.0F, 0.0F, 0.0F, 0.0F};
        for_each_vector<V>(ins, [&](Index i, Index width) GESTALT_INLINE {
          const V input = V::load(x + i, width);
          GESTALT_UNROLL for (int r = 0; r < together; ++r) sums[r].add_product(input,
                                                                                V::load(w + row(r) * ins + i, width));
        });
        GESTALT_UNROLL for (int r = 0; r < together; ++r) y[row(r)] = sums[r].total();
      }
    });
  });
}

/// The input's error is the sum of the rows of w, each times its output's error.
inline void input_grad(Index ins, Index outs, const float* dy, const float* w, float* dx) {
  const Index parts = std::min({ceil_div(ins * outs, weights_per_task), outs, Index{32}});
  std::vector<float> sums(parts * ins);
  parallel_for(parts, [&](Index part) {
    vectorized([=, rows = piece_of(outs, parts, part), to = &sums[part * ins]]<class V>() GESTALT_INLINE {
      for (Index out = rows.first; out < rows.end; ++out) {
        for_each_vector<V>(ins, [&, error = dy[out]](Index i, Index width) GESTALT_INLINE {
          (V::load(to + i, width) + error * V::load(w + out * ins + i, width)).store(to + i, width);
        });
      }
    });
  });
  sum_parts(sums.data(), parts, ins, dx);
}

inline void multiply(const Conv& conv, Pass pass, const float* source, const float* w, float* target,
                     const Finish<float>& finish) {
  const bool up = pass == Pass::Forward;
  const Index sources = up ? conv.in_channels : conv.out_channels, targets = conv.weights() / sources;
  for (Index row = 0; row < conv.in_pixels(); ++row) {
    (up ? forward : input_grad)(conv.in_channels, conv.out_channels, source + row * sources, w, target + row * targets);
  }
  reference::apply_finish({conv.in_pixels(), targets}, finish, target);
}

}  // namespace gestalt::kernels::cpu::few_rows
