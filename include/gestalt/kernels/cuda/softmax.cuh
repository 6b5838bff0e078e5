#pragma once

// A warp takes a row. Its 32 threads swap their results through registers, with no shared memory and no barrier.

#include <gestalt/kernels/cuda/launch.cuh>

#include <cmath>
#include <limits>

namespace gestalt::kernels::cuda {

inline constexpr unsigned warp = 32, whole_warp = 0xffffffff;

template <class T>
__device__ T warp_sum(T value) {
  GESTALT_UNROLLED for (int distance = warp / 2; distance > 0; distance /= 2) value +=
      __shfl_xor_sync(whole_warp, value, distance);
  return value;
}

template <class T>
__device__ T warp_max(T value) {
  GESTALT_UNROLLED for (int distance = warp / 2; distance > 0; distance /= 2) value =
      std::fmax(value, __shfl_xor_sync(whole_warp, value, distance));
  return value;
}

template <class T>
void softmax(Index rows, Index length, bool logarithm, const T* x, T* y) {
  const unsigned size = narrow(length);
  for_each(rows * warp, {x, y}, [=] __device__(unsigned thread) {
    const unsigned row = thread / warp * size, first = row + thread % warp, end = row + size;
    T largest = std::numeric_limits<T>::lowest(), total = 0;
    for (unsigned i = first; i < end; i += warp) largest = std::fmax(largest, x[i]);
    largest = warp_max(largest);
    for (unsigned i = first; i < end; i += warp) total += std::exp(x[i] - largest);
    total = warp_sum(total);
    const T log_total = std::log(total);
    for (unsigned i = first; i < end; i += warp)
      y[i] = logarithm ? x[i] - largest - log_total : std::exp(x[i] - largest) / total;
  });
}

template <class T>
void softmax_grad(Index rows, Index length, const T* y, const T* dy, T* dx) {
  const unsigned size = narrow(length);
  for_each(rows * warp, {y, dy, dx}, [=] __device__(unsigned thread) {
    const unsigned row = thread / warp * size, first = row + thread % warp, end = row + size;
    T expected = 0;
    for (unsigned i = first; i < end; i += warp) expected += y[i] * dy[i];
    expected = warp_sum(expected);
    for (unsigned i = first; i < end; i += warp) dx[i] = y[i] * (dy[i] - expected);
  });
}

}  // namespace gestalt::kernels::cuda
