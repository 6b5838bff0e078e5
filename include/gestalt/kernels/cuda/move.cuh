#pragma once

// Kernels that move values without computing any.

#include <gestalt/kernels/cuda/indexing.cuh>
#include <gestalt/kernels/flip_and_shift.hpp>
#include <gestalt/kernels/geometry.hpp>

namespace gestalt::kernels::cuda {

template <class T>
void fill(T* values, Index count, T value) {
  for_each(count, {values}, [=] __device__(unsigned i) { values[i] = value; });
}

template <class To, class From>
void copy(const Shape& shape, const Strided& to, const Strided& from) {
  auto* const target = static_cast<To*>(to.array);
  const auto* const source = static_cast<const From*>(from.array);
  const Steps<2> steps(shape, {to.strides, from.strides});
  const Index first_target = to.first, first_source = from.first;
  for_each(shape.elements(), {target, source}, [=] __device__(unsigned i) {
    const auto offsets = steps.at(i);
    target[first_target + offsets.in[0]] = static_cast<To>(source[first_source + offsets.in[1]]);
  });
}

/// Bytes become levels from 0 to 1.
template <class To, class From>
void gather_rows(To* to, const From* from, const Index* rows, Index count, Index length) {
  const Divider row_length(length);
  for_each(count * length, {to, from, rows}, [=] __device__(unsigned i) {
    unsigned row = i;
    const unsigned column = row_length.take(row);
    to[i] = static_cast<To>(from[rows[row] * length + column]) / (sizeof(From) == 1 ? UINT8_MAX : 1);
  });
}

inline void flip_and_shift(const FlipAndShift& how, Index images, const float* from, float* to) {
  const Divider height(how.height), width(how.width);
  for_each(images * how.height * how.width, {from, to}, [=] __device__(unsigned pixel) {
    unsigned image = pixel;
    const unsigned x = width.take(image), y = height.take(image);
    const float* const source =
        from + image * how.height * how.width * how.channels + how.source(how.move_of(image), y, x);
    for (Index c = 0; c < how.channels; ++c) to[pixel * how.channels + c] = source[c];
  });
}

inline constexpr const char* bad_label = "cross_entropy or one_hot: a label on the card is not one of the classes";

template <class T>
void pick_at_labels(const Table& shape, const T* table, const Index* labels, T* values) {
  const Fault fault = queue().fault();
  const char* const message = bad_label;
  for_each(shape.rows, {table, labels, values}, [=] __device__(unsigned row) {
    const Index label = labels[row];
    const bool known = 0 <= label && label < shape.channels;
    if (!known) fault.report(message);
    values[row] = known ? table[row * shape.channels + label] : 0;
  });
}

template <class T>
void put_at_labels(const Table& shape, const T* values, const Index* labels, T* table) {
  const Fault fault = queue().fault();
  const char* const message = bad_label;
  const Divider classes(shape.channels);
  for_each(shape.rows * shape.channels, {values, labels, table}, [=] __device__(unsigned i) {
    unsigned row = i;
    const unsigned column = classes.take(row);
    const Index label = labels[row];
    if (column == 0 && (label < 0 || label >= classes.size)) fault.report(message);
    table[i] = label == column ? values[row] : 0;
  });
}

}  // namespace gestalt::kernels::cuda
