#pragma once

// From a device to its kernels.

#include <gestalt/kernels/cpu/kernels.hpp>
#include <gestalt/kernels/cuda/backend.hpp>

namespace gestalt::kernels {

template <class T>
Kernels<T>& on(Device device) {
  static CpuKernels<T> on_cpu;
  if (device == Device::Cuda) return on_card<T>();
  return on_cpu;
}

}  // namespace gestalt::kernels
