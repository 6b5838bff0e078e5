#pragma once

// Pooling by its definition.

#include <gestalt/kernels/geometry.hpp>

#include <algorithm>
#include <cmath>

namespace gestalt::kernels::reference {

/// Calls visit(x, tap, y) with the offsets of every input of every window, padding aside.
template <class Visit>
void for_each_pooled(const Pool& pool, const Visit& visit) {
  for (Index pixel = 0; pixel < pool.out_pixels(); ++pixel) {
    const Index image = pixel / (pool.y.out * pool.x.out);
    for (Index tap = 0; tap < pool.taps(); ++tap) {
      const Index row = pool.y.input_at(pixel / pool.x.out % pool.y.out, tap / pool.x.kernel);
      const Index column = pool.x.input_at(pixel % pool.x.out, tap % pool.x.kernel);
      if (row < 0 || row >= pool.y.in || column < 0 || column >= pool.x.in) continue;
      for (Index c = 0; c < pool.channels; ++c) {
        visit(pool.in_pixel(image, row, column) * pool.channels + c, tap, pixel * pool.channels + c);
      }
    }
  }
}

/// As in PyTorch, the first of equal values wins, and NaN beats everything.
template <class T>
void max_pool(const Pool& pool, const T* x, bool relu, T* y, Winner* winners) {
  const Index outputs = pool.out_pixels() * pool.channels;
  std::fill_n(winners, outputs, no_winner);
  for_each_pooled(pool, [&](Index xi, Index tap, Index yi) {
    if (winners[yi] == no_winner || x[xi] > y[yi] || std::isnan(x[xi])) {
      y[yi] = x[xi];
      winners[yi] = static_cast<Winner>(tap);
    }
  });
  for (Index i = 0; relu && i < outputs; ++i) {
    if (y[i] <= 0) {
      y[i] = 0;
      winners[i] = no_winner;
    }
  }
}

template <class T>
void max_pool_grad(const Pool& pool, const T* dy, const Winner* winners, T* dx) {
  std::fill_n(dx, pool.in_pixels() * pool.channels, T{0});
  for_each_pooled(pool, [&](Index xi, Index tap, Index yi) {
    if (winners[yi] == tap) dx[xi] += dy[yi];
  });
}

/// Padding counts as zeros.
template <class T>
void avg_pool(const Pool& pool, const T* x, T* y) {
  std::fill_n(y, pool.out_pixels() * pool.channels, T{0});
  for_each_pooled(pool, [&](Index xi, Index, Index yi) { y[yi] += x[xi] / static_cast<T>(pool.taps()); });
}

template <class T>
void avg_pool_grad(const Pool& pool, const T* dy, T* dx) {
  std::fill_n(dx, pool.in_pixels() * pool.channels, T{0});
  for_each_pooled(pool, [&](Index xi, Index, Index yi) { dx[xi] += dy[yi] / static_cast<T>(pool.taps()); });
}

}  // namespace gestalt::kernels::reference
