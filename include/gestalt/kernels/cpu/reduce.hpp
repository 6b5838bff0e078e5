#pragma once

// Sums and maxima along any axes, for float32 and float64.

#include <gestalt/core/walk.hpp>
#include <gestalt/kernels/geometry.hpp>

#include <Eigen/Core>

#include <algorithm>
#include <cmath>
#include <vector>

namespace gestalt::kernels::cpu {

template <class T>
void add_line(const T* values, Index length, double* sums, Index sums_step) {
  constexpr Index piece = 256;  // short enough to sum in T
  if (sums_step == 0) {
    for (Index i = 0; i < length; i += piece)
      *sums += Eigen::Map<const Eigen::ArrayX<T>>(values + i, std::min(piece, length - i)).sum();
  } else {
    for (Index i = 0; i < length; ++i) sums[i * sums_step] += values[i];
  }
}

template <class T>
void sum(const Shape& shape, const T* x, const Strides& x_strides, T* y, const Strides& y_strides, Index count) {
  // Each part has its own sums. Their number depends on the shapes alone, so the order of additions is fixed.
  const Index values = shape.elements(), pitch = round_up(count, 8);
  const Index parts = std::clamp<Index>(values / std::max(16 * count, 4 * values_per_task), 1, 64);
  std::vector<double> sums(parts * pitch);
  const Walk<2> walk(shape, {x_strides, y_strides});
  parallel_for(parts, [&](Index part) {
    walk.lines(values * part / parts, values * (part + 1) / parts, [&](const auto& start, Index length) {
      add_line(x + start[0], length, sums.data() + part * pitch + start[1], walk.steps()[1]);
    });
  });
  for (Index i = pitch; i < parts * pitch; ++i) sums[i % pitch] += sums[i];
  std::copy_n(sums.data(), count, y);
}

template <class T>
void largest(const Lines& lines, const T* x, T* values, Index* places) {
  parallel_ranges(lines.outer * lines.inner, values_per_task / lines.length, [&](Index first, Index end) {
    const Index length = lines.length, step = lines.inner;
    for (Index i = first; i < end; ++i) {
      const T* const line = x + i / step * step * length + i % step;
      Index place = 0;
      T best = *line;
      for (Index k = 1; k < length && !std::isnan(best); ++k) {
        if (line[k * step] <= best) continue;
        best = line[k * step];
        place = k;
      }
      values[i] = best;
      places[i] = place;
    }
  });
}

}  // namespace gestalt::kernels::cpu
