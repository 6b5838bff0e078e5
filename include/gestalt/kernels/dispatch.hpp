#pragma once

// From a device to its kernels.

#include <gestalt/core/linkage.hpp>
#include <gestalt/kernels/cuda/backend.hpp>

namespace gestalt::kernels {

GESTALT_ONCE Kernels<float>& on_cpu(float /*type*/);
GESTALT_ONCE Kernels<double>& on_cpu(double /*type*/);

template <class T>
Kernels<T>& on(Device device) {
  if (device == Device::Cuda) return on_card<T>();
  return on_cpu(T{});
}

}  // namespace gestalt::kernels

#ifndef GESTALT_COMPILED
#include <gestalt/kernels/dispatch_cpu.hpp>
#endif
