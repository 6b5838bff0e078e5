#pragma once

// Pooling. Going back, each input looks for its windows, so no two threads write to one place.

#include <gestalt/kernels/cuda/pack.cuh>
#include <gestalt/kernels/cuda/reduce.cuh>
#include <gestalt/kernels/cuda/window.cuh>

#include <cmath>

namespace gestalt::kernels::cuda {

/// The maximum of a window so far, for W channels. The first of equal values wins, and NaN beats everything.
template <class T, int W>
struct Maxima {
  Pack<T, W> values{};
  Pack<Winner, W> winners = Pack<Winner, W>::all(no_winner);

  __device__ void meet(unsigned tap, const Pack<T, W>& given) {
    GESTALT_UNROLLED for (int j = 0; j < W; ++j) {
      if (winners[j] == no_winner || given[j] > values[j] || std::isnan(given[j]))
        values[j] = given[j], winners[j] = static_cast<Winner>(tap);
    }
  }

  __device__ void rectify() {
    GESTALT_UNROLLED for (int j = 0; j < W; ++j) {
      if (values[j] <= 0) values[j] = 0, winners[j] = no_winner;
    }
  }
};

template <class T, int W>
void max_pool(const Pool& pool, const T* x, bool relu, T* y, Winner* winners) {
  const WindowOnCard window(pool, pool.channels);
  for_each(pool.out_pixels() * pool.channels / W, {x, y, winners}, [=] __device__(unsigned i) {
    Maxima<T, W> best;
    window.for_each_input(window.output_cell(i * W),
                          [&](unsigned tap, unsigned offset) { best.meet(tap, Pack<T, W>::load(x + offset)); });
    if (relu) best.rectify();
    best.values.store(y + i * W);
    best.winners.store(winners + i * W);
  });
}

/// Without winners, each tap gets its share, as in average pooling.
template <class T, int W>
void pool_grad(const Pool& pool, const T* dy, const Winner* winners, T* dx) {
  const WindowOnCard window(pool, pool.channels);
  const T share = winners != nullptr ? 1 : 1 / static_cast<T>(pool.taps());
  for_each(pool.in_pixels() * pool.channels / W, {dy, winners, dx}, [=] __device__(unsigned i) {
    const Cell cell = window.input_cell(i * W);
    Pack<T, W> total{};
    window.for_each_output(cell, [&](unsigned tap, unsigned pixel) {
      const unsigned offset = pixel * window.channels.size + cell.channel;
      const auto error = Pack<T, W>::load(dy + offset);
      const auto won = Pack<Winner, W>::load_or(winners, offset, static_cast<Winner>(tap));
      GESTALT_UNROLLED for (int j = 0; j < W; ++j) total[j] +=
          won[j] == static_cast<Winner>(tap) ? error[j] * share : 0;
    });
    total.store(dx + i * W);
  });
}

/// A window may be a whole image, so several threads may share one.
template <class T, int W>
void avg_pool(const Pool& pool, const T* x, T* y) {
  using P = Pack<T, W>;
  const WindowOnCard window(pool, pool.channels);
  const auto taps = static_cast<T>(pool.taps());
  reduce<P>(
      {pool.out_pixels() * pool.channels / W, pool.taps(), 32 / W}, {x, y},
      [=] __device__(unsigned i, unsigned tap) {
        const Cell cell = window.output_cell(i * W);
        const unsigned column = window.x.input_at(cell.column, window.x.kernel.take(tap)),
                       row = window.y.input_at(cell.row, tap);
        return window.holds(row, column) ? P::load(x + window.input_offset({cell.image, row, column, cell.channel}))
                                         : P{};
      },
      [=] __device__(unsigned i, P total) {
        GESTALT_UNROLLED for (int j = 0; j < W; ++j) total[j] /= taps;
        total.store(y + i * W);
      });
}

}  // namespace gestalt::kernels::cuda
