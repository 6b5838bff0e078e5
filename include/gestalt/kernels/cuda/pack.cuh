#pragma once

// A thread that moves four neighbouring values with one instruction keeps four times as many bytes under way.

#include <gestalt/kernels/cuda/launch.cuh>

// Of a kernel<T, W>, the one with the widest packs that divide `count`.
#define GESTALT_WIDEST(kernel, count) ((count) % 4 == 0 ? cuda::kernel<T, 4> : cuda::kernel<T, 1>)

namespace gestalt::kernels::cuda {

constexpr std::size_t pack_alignment(std::size_t bytes) { return std::min<std::size_t>(bytes & (0 - bytes), 16); }

template <class T, int Width = 4>
struct alignas(pack_alignment(Width * sizeof(T))) Pack {
  T values[Width];

  __device__ T& operator[](int i) { return values[i]; }
  __device__ const T& operator[](int i) const { return values[i]; }

  /// The address must be a multiple of the pack's size.
  __device__ static Pack load(const T* from) { return *reinterpret_cast<const Pack*>(from); }
  __device__ void store(T* to) const { *reinterpret_cast<Pack*>(to) = *this; }

  __device__ static Pack all(T value) {
    Pack pack;
    GESTALT_UNROLLED for (int i = 0; i < Width; ++i) pack[i] = value;
    return pack;
  }

  /// From an array that may be missing.
  __device__ static Pack load_or(const T* array, unsigned offset, T otherwise) {
    return array != nullptr ? load(array + offset) : all(otherwise);
  }

  __device__ friend Pack operator+(Pack a, const Pack& b) {
    GESTALT_UNROLLED for (int i = 0; i < Width; ++i) a[i] += b[i];
    return a;
  }
};

/// NaN stays NaN.
template <class T>
__device__ T rectified(T value) {
  return value < 0 ? 0 : value;
}

/// ReLU's backward rule, given its output.
template <class T>
__device__ T gated(T error, T output) {
  return output <= 0 ? 0 : error;
}

}  // namespace gestalt::kernels::cuda
