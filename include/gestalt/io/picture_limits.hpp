#pragma once

#include <gestalt/core/shape.hpp>

#include <cstdint>

namespace gestalt {

inline constexpr Index max_picture_pixels = Index{1} << 27, max_picture_side = 65535;
inline constexpr std::uintmax_t max_picture_bytes = std::uintmax_t{1} << 30;

namespace detail {

inline void require_picture_size(Size2 size) {
  require(size.h > 0 && size.w > 0, "a picture needs at least one pixel, got ", size);
  require(size.h <= max_picture_side && size.w <= max_picture_side && size.h * size.w <= max_picture_pixels,
          "a picture of ", size, " is past the limit of ", max_picture_side, " pixels a side and ", max_picture_pixels,
          " in all");
}

}  // namespace detail
}  // namespace gestalt
