#pragma once

// These tests are linked twice: with the shim, and with the real back end.

#include "close.hpp"

namespace gestalt::tests {

inline constexpr Device cuda = Device::Cuda;

/// The shim is far slower than a card, so it gets smaller work, and none of the cases tagged [large].
inline bool on_shim() { return card().name() == "shim"; }

}  // namespace gestalt::tests
