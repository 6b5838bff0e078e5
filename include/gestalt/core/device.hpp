#pragma once

#include <gestalt/core/error.hpp>

#include <ostream>

namespace gestalt {

/// Where a tensor's values live.
enum class Device { Cpu, Cuda };

inline std::ostream& operator<<(std::ostream& out, Device device) {
  return out << (device == Device::Cpu ? "cpu" : "cuda");
}

inline void require_available(Device device) {
  require(device == Device::Cpu, "device ", device, " is not available: Gestalt has no CUDA back end yet; use cpu");
}

}  // namespace gestalt
