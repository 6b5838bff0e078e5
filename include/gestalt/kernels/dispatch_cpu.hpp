#pragma once

// The CPU's side of dispatch.hpp.

#include <gestalt/core/linkage.hpp>
#include <gestalt/kernels/cpu/kernels.hpp>

// NOLINTBEGIN(misc-definitions-in-headers): see core/linkage.hpp
namespace gestalt::kernels {

GESTALT_ONCE Kernels<float>& on_cpu(float /*type*/) {
  static CpuKernels<float> all;
  return all;
}

GESTALT_ONCE Kernels<double>& on_cpu(double /*type*/) {
  static CpuKernels<double> all;
  return all;
}

}  // namespace gestalt::kernels
// NOLINTEND(misc-definitions-in-headers)
