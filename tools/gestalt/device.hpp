#pragma once

#include <gestalt/core/device.hpp>

namespace gestalt::command {

/// What --device says. Every network that a command loads or trains goes there.
inline Device chosen_device = Device::Cpu;

}  // namespace gestalt::command
