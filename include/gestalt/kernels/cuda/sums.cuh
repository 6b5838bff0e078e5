#pragma once

// Sums and maxima along any axes. Sums are kept in float64.

#include <gestalt/kernels/cuda/reduce.cuh>
#include <gestalt/kernels/geometry.hpp>

#include <cmath>

namespace gestalt::kernels::cuda {

template <class T>
void sum(const Shape& shape, const T* x, const Strides& x_strides, T* y, const Strides& y_strides, Index count) {
  Shape kept = shape, summed = shape;
  for (Index axis = 0; axis < shape.rank(); ++axis) (y_strides[axis] == 0 ? kept : summed)[axis] = 1;
  const Steps<2> to_sum(kept, {x_strides, y_strides});
  const Steps<1> to_term(summed, {x_strides});
  reduce<double>(
      {count, summed.elements(), to_term.step[0][0] == 1 ? 1 : 32}, {x, y},
      [=] __device__(unsigned which, unsigned i) {
        return static_cast<double>(x[to_sum.at(which).in[0] + to_term.at(i).in[0]]);
      },
      [=] __device__(unsigned which, double total) { y[to_sum.at(which).in[1]] = static_cast<T>(total); });
}

/// The winner so far. The "sum" of two is the better one.
template <class T>
struct Candidate {
  T value = 0;
  int place = -1;

  __device__ bool beats(const Candidate& other) const {
    if (place < 0 || other.place < 0) return other.place < 0;
    if (std::isnan(value) != std::isnan(other.value)) return std::isnan(value);
    return value > other.value || (!(value < other.value) && place < other.place);
  }

  __device__ friend Candidate operator+(const Candidate& a, const Candidate& b) { return a.beats(b) ? a : b; }
};

template <class T>
void largest(const Lines& lines, const T* x, T* values, Index* places) {
  const Divider inner(lines.inner);
  const unsigned length = narrow(lines.length);
  reduce<Candidate<T>>(
      {lines.outer * lines.inner, length, lines.inner == 1 ? 1 : 32}, {x, values, places},
      [=] __device__(unsigned line, unsigned i) {
        const unsigned column = inner.take(line);
        return Candidate<T>{x[(line * length + i) * inner.size + column], static_cast<int>(i)};
      },
      [=] __device__(unsigned line, const Candidate<T>& best) {
        values[line] = best.value, places[line] = best.place;
      });
}

}  // namespace gestalt::kernels::cuda
