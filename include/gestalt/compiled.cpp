// All that gestalt::compiled compiles once. See core/linkage.hpp.

#include <gestalt/kernels/dispatch_cpu.hpp>
#include <gestalt/ops/conv_passes_cpu.hpp>
#include <gestalt/ops/conv_pool_cpu.hpp>
