#pragma once

#include <gestalt/core/tensor.hpp>

#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <vector>

namespace gestalt {

/// A tensor whose i-th value, in row-major order, is value_at(i). The calls come from several threads.
template <class ValueAt>
Tensor generate(const Shape& shape, DType dtype, const ValueAt& value_at) {
  Tensor result(shape, dtype);
  with_type(dtype, [&]<class T>() {
    T* const values = result.raw<T>();
    parallel_ranges(result.elements(), values_per_task, [&](Index first, Index end) {
      for (Index i = first; i < end; ++i) values[i] = static_cast<T>(value_at(i));
    });
  });
  return result;
}

inline Tensor full(const Shape& shape, double value, DType dtype = float32, Device device = Device::Cpu) {
  Tensor result(shape, dtype, Layout::RowMajor, device);
  if (device == Device::Cuda) {
    card().fill(result.storage().data(), dtype, result.elements(), value);
    return result;
  }
  with_type(dtype, [&]<class T>() {
    parallel_ranges(result.elements(), 4 * values_per_task, [&, values = result.raw<T>()](Index first, Index end) {
      if (value == 0 && !std::signbit(value))
        return std::fill(values + first, values + end, T{0});  // as fast as memset
      std::fill(values + first, values + end, static_cast<T>(value));
    });
  });
  return result;
}

inline Tensor zeros(const Shape& shape, DType dtype = float32, Device device = Device::Cpu) {
  return full(shape, 0, dtype, device);
}
inline Tensor ones(const Shape& shape, DType dtype = float32, Device device = Device::Cpu) {
  return full(shape, 1, dtype, device);
}
inline Tensor zeros_like(const Tensor& x) { return zeros(x.shape(), x.dtype(), x.device()); }
inline Tensor ones_like(const Tensor& x) { return ones(x.shape(), x.dtype(), x.device()); }

/// Adds one to an int64 counter, also whenever this step is replayed.
inline void count_step(const Tensor& counter) {
  each_time([counter] { counter.edit<std::int64_t>([](std::span<std::int64_t> count) { ++count[0]; }); });
}

/// 0, 1, ..., count - 1.
inline Tensor arange(Index count, DType dtype = float32) {
  return generate({count}, dtype, [](Index i) { return i; });
}

/// Copies row-major values, and keeps their type.
template <Element T>
Tensor tensor(const Shape& shape, const std::vector<T>& values) {
  require(std::ssize(values) == shape.elements(), "tensor: shape ", shape, " needs ", shape.elements(), " values, got ",
          values.size());
  return generate(shape, dtype_of<T>, [&](Index i) { return values[i]; });
}

/// `tensor({2, 2}, {1, 2, 3, 4})`
inline Tensor tensor(const Shape& shape, std::initializer_list<double> values, DType dtype = float32) {
  return tensor(shape, std::vector<double>(values)).converted(dtype, Layout::RowMajor);
}

}  // namespace gestalt
