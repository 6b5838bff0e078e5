#pragma once

// PNG, JPEG and BMP, through stb_image and libexif.

#include <gestalt/core/tensor.hpp>
#include <gestalt/io/picture_limits.hpp>

#include <libexif/exif-data.h>
#include <stb_image.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>
#include <string_view>

namespace gestalt::detail {

struct PictureFormat {
  std::string_view name, signature;
  Index most_pixels_per_byte;  // a header that claims more is wrong
};

inline constexpr std::array<PictureFormat, 3> picture_formats{{
    {"PNG", "\x89PNG", 8256},       // one bit a pixel, deflated 1032 to 1
    {"JPEG", "\xFF\xD8\xFF", 512},  // one bit for each block of 8x8
    {"BMP", "BM", 8},
}};

inline const stbi_uc* unsigned_bytes(std::string_view bytes) { return reinterpret_cast<const stbi_uc*>(bytes.data()); }

/// Feeds stb_image, which makes up zeros when a file ends early, and notes whether that happened.
struct CodecInput {
  std::string_view rest;
  bool ran_out = false;

  static int read(void* self, char* target, int wanted) {
    auto& input = *static_cast<CodecInput*>(self);
    input.ran_out |= input.rest.empty() && wanted > 0;
    const int count = static_cast<int>(input.rest.copy(target, wanted));
    input.rest.remove_prefix(count);
    return count;
  }
  static void skip(void* self, int count) {
    std::string_view& rest = static_cast<CodecInput*>(self)->rest;
    rest.remove_prefix(std::min<std::size_t>(count, rest.size()));
  }
  static int at_end(void* self) { return static_cast<CodecInput*>(self)->rest.empty() ? 1 : 0; }
};

/// EXIF's number, 1 to 8, for how the camera was held.
inline int exif_orientation(std::string_view bytes) {
  const std::unique_ptr<ExifData, void (*)(ExifData*)> exif(
      exif_data_new_from_data(unsigned_bytes(bytes), static_cast<unsigned>(bytes.size())), exif_data_unref);
  const ExifEntry* const entry = exif ? exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
  if (entry == nullptr || entry->format != EXIF_FORMAT_SHORT || entry->size < 2) return 1;
  const int orientation = exif_get_short(entry->data, exif_data_get_byte_order(exif.get()));
  return 1 <= orientation && orientation <= 8 ? orientation : 1;
}

/// Turns 16-bit RGBA upright and lays it over white.
inline Tensor upright_over_white(const stbi_us* rgba, Size2 stored, int orientation) {
  const bool transposed = orientation >= 5;
  const bool last_row_first = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  const bool last_column_first = orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8;
  Tensor picture(transposed ? Shape{3, stored.w, stored.h} : Shape{3, stored.h, stored.w});
  auto* const values = picture.raw<float>();
  const auto level = [](stbi_us sample) { return static_cast<float>(sample) / UINT16_MAX; };
  for (Index row = 0; row < stored.h; ++row) {
    for (Index column = 0; column < stored.w; ++column, rgba += 4) {
      const Index y = last_row_first ? stored.h - 1 - row : row, x = last_column_first ? stored.w - 1 - column : column;
      const Index pixel = transposed ? x * stored.h + y : y * stored.w + x;
      const float alpha = level(rgba[3]);
      for (Index c = 0; c < 3; ++c) values[c * stored.h * stored.w + pixel] = level(rgba[c]) * alpha + (1 - alpha);
    }
  }
  return picture;
}

inline Tensor decode_with_stb(std::string_view bytes, const PictureFormat& format) {
  int width = 0, height = 0, channels = 0;
  require(stbi_info_from_memory(unsigned_bytes(bytes), static_cast<int>(bytes.size()), &width, &height, &channels) != 0,
          "is a ", format.name, " picture whose header is cut short, damaged, too large or of an unsupported kind");
  const Size2 claimed(std::abs(Index{height}), width);  // a BMP that starts at the top has a negative height
  require_picture_size(claimed);
  require(claimed.h * claimed.w <= std::ssize(bytes) * format.most_pixels_per_byte, "is cut short: ", bytes.size(),
          " bytes cannot hold a picture of ", claimed);

  CodecInput input{bytes};
  const stbi_io_callbacks callbacks{CodecInput::read, CodecInput::skip, CodecInput::at_end};
  const std::unique_ptr<stbi_us, void (*)(void*)> rgba(
      stbi_load_16_from_callbacks(&callbacks, &input, &width, &height, &channels, STBI_rgb_alpha), stbi_image_free);
  require(!input.ran_out, "is cut short");
  const char* const reason = stbi_failure_reason();
  require(rgba != nullptr, "is a ", format.name, " picture that is cut short, damaged or of an unsupported kind (",
          reason == nullptr ? "no reason given" : reason, ")");
  return upright_over_white(rgba.get(), {height, width}, exif_orientation(bytes));
}

}  // namespace gestalt::detail
