#pragma once

// PGM and PPM. stb_image is no use for them: it ignores the white level, swaps 16-bit samples and reads no text form.

#include <gestalt/core/tensor.hpp>
#include <gestalt/io/numbers.hpp>
#include <gestalt/io/picture_limits.hpp>

#include <algorithm>
#include <charconv>
#include <string_view>

namespace gestalt::detail {

inline constexpr std::string_view netpbm_blanks = " \t\r\n\v\f";

/// P2 and P3 are grey and colour as text; P5 and P6 the same as bytes.
inline bool is_netpbm(std::string_view bytes) {
  return bytes.size() > 2 && bytes[0] == 'P' && bytes.find_first_of("2356") == 1;
}

/// Takes the next decimal number off the front, past blanks and comments.
inline Index take_decimal(std::string_view& bytes) {
  const auto skip_to = [&](std::size_t position) { bytes.remove_prefix(std::min(position, bytes.size())); };
  skip_to(bytes.find_first_not_of(netpbm_blanks));
  while (bytes.starts_with('#')) {
    skip_to(bytes.find_first_of("\r\n"));
    skip_to(bytes.find_first_not_of(netpbm_blanks));
  }
  require(!bytes.empty(), "is cut short");
  std::uint32_t number = 0;
  const auto [end, error] = std::from_chars(bytes.data(), bytes.data() + bytes.size(), number);
  require(error == std::errc(), "is a damaged PGM or PPM picture: a number is missing or too large");
  skip_to(end - bytes.data());
  return number;
}

/// Takes one sample of one or two bytes off the front.
inline Index take_binary(std::string_view& bytes, Index length) {
  const Index sample = length == 1 ? read_number<std::uint8_t>(bytes.data())
                                   : read_number<std::uint16_t>(bytes.data(), std::endian::big);
  bytes.remove_prefix(length);
  return sample;
}

inline Tensor decode_netpbm(std::string_view bytes) {
  const bool as_text = bytes[1] < '5', grey = bytes[1] == '2' || bytes[1] == '5';
  bytes.remove_prefix(2);
  const Index width = take_decimal(bytes), height = take_decimal(bytes), white = take_decimal(bytes);
  require_picture_size({height, width});
  require(1 <= white && white <= UINT16_MAX, "needs a white level of 1 to ", UINT16_MAX, ", got ", white);
  const Index pixels = height * width, sample_bytes = white > UINT8_MAX && !as_text ? 2 : 1;
  require(std::ssize(bytes) > pixels * (grey ? 1 : 3) * sample_bytes, "is cut short: ", bytes.size(),
          " bytes cannot hold a picture of ", Size2(height, width));
  bytes.remove_prefix(1);  // the one blank that ends the header

  Tensor picture({3, height, width});
  auto* const values = picture.raw<float>();
  for (Index pixel = 0, sample = 0; pixel < pixels; ++pixel) {
    for (Index channel = 0; channel < 3; ++channel) {
      if (channel == 0 || !grey) sample = as_text ? take_decimal(bytes) : take_binary(bytes, sample_bytes);
      require(sample <= white, "holds the value ", sample, ", above its white level of ", white);
      values[channel * pixels + pixel] = static_cast<float>(sample) / static_cast<float>(white);
    }
  }
  return picture;
}

}  // namespace gestalt::detail
