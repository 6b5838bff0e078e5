#pragma once

#include <gestalt/core/tensor.hpp>
#include <gestalt/io/codec.hpp>
#include <gestalt/io/file.hpp>
#include <gestalt/io/netpbm.hpp>
#include <gestalt/io/resize.hpp>

#include <stb_image_write.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

namespace gestalt {
namespace detail {

inline Tensor decode_picture(std::string_view bytes) {
  if (is_netpbm(bytes)) return decode_netpbm(bytes);
  for (const PictureFormat& format : picture_formats) {
    if (bytes.starts_with(format.signature)) return decode_with_stb(bytes, format);
  }
  fail(bytes.empty() ? "is empty" : "is not a PNG, JPEG, BMP, PGM or PPM picture; convert it to one of those");
}

/// Writes a C x H x W picture as H x W x C bytes, with 1 as 255.
inline void write_pixels(const Tensor& picture, std::uint8_t* target) {
  const Index channels = picture.size(0), pixels = picture.elements() / channels;
  with_float(picture.dtype(), [&]<class T>() {
    const T* const values = picture.on(Device::Cpu).raw<T>();
    for (Index pixel = 0; pixel < pixels; ++pixel) {
      for (Index channel = 0; channel < channels; ++channel) {
        const T value = values[channel * pixels + pixel];
        require(!std::isnan(value), "a picture needs values from 0 to 1, got NaN");
        *target++ = static_cast<std::uint8_t>(std::lround(std::clamp<T>(value, 0, 1) * UINT8_MAX));
      }
    }
  });
}

}  // namespace detail

/// 3 x H x W float32 in 0 to 1: upright, and over white where transparent. The content decides the format, not the
/// name.
inline Tensor load_picture(const std::filesystem::path& path) {
  const std::string bytes = read_file(path, max_picture_bytes);
  return detail::naming_file(path, [&] { return detail::decode_picture(bytes); });
}

/// An 8-bit PNG of a 1 x H x W or 3 x H x W picture. Values outside 0 to 1 are clipped.
inline std::string encode_png(const Tensor& picture) {
  require_floats("encode_png", picture);
  require(picture.rank() == 3 && (picture.size(0) == 1 || picture.size(0) == 3),
          "encode_png: needs shape 1 x H x W or 3 x H x W, got ", picture.shape());
  detail::require_picture_size({picture.size(1), picture.size(2)});
  std::vector<std::uint8_t> pixels(picture.elements());
  detail::write_pixels(picture, pixels.data());
  std::string png;
  const auto append = [](void* target, void* bytes, int count) {
    static_cast<std::string*>(target)->append(static_cast<const char*>(bytes), count);
  };
  const auto size = [&](Index axis) { return static_cast<int>(picture.size(axis)); };
  require(stbi_write_png_to_func(append, &png, size(2), size(1), size(0), pixels.data(), 0) != 0,
          "encode_png: out of memory");
  return png;
}

inline void save_png(const std::filesystem::path& path, const Tensor& picture) {
  write_file(path, detail::naming_file(path, [&] { return encode_png(picture); }));
}

}  // namespace gestalt
