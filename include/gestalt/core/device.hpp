#pragma once

#include <ostream>

// Marks a formula that is written once, for the CPU's kernels and the card's.
#ifdef __CUDACC__
#define GESTALT_ANYWHERE __host__ __device__
#else
#define GESTALT_ANYWHERE __attribute__((always_inline))
#endif

namespace gestalt {

/// Where a tensor's values live.
enum class Device { Cpu, Cuda };

inline std::ostream& operator<<(std::ostream& out, Device device) {
  return out << (device == Device::Cpu ? "cpu" : "cuda");
}

}  // namespace gestalt
