#pragma once

// Animations, as lossless WebP, which every browser plays. Link libwebp and libwebpmux.

#include <gestalt/io/picture.hpp>

#include <webp/encode.h>
#include <webp/mux.h>

#include <memory>
#include <vector>

namespace gestalt {

inline constexpr Index max_animation_side = WEBP_MAX_DIMENSION;

/// Frames are 3 x H x W in 0 to 1. The animation repeats, and rests on its first and last frame.
inline void save_animation(const std::filesystem::path& path, const std::vector<Tensor>& frames, int frame_ms = 100) {
  require(!frames.empty() && frames[0].rank() == 3 && frames[0].size(0) == 3 && frames[0].elements() > 0 &&
              std::max(frames[0].size(1), frames[0].size(2)) <= max_animation_side,
          path.string(), ": needs frames of shape 3 x H x W, at most ", max_animation_side, " pixels a side");
  const auto height = static_cast<int>(frames[0].size(1)), width = static_cast<int>(frames[0].size(2));
  const auto check = [&](bool done) { require(done, path.string(), ": could not be encoded; out of memory?"); };
  WebPAnimEncoderOptions options;
  WebPConfig config;
  check(WebPAnimEncoderOptionsInit(&options) != 0 && WebPConfigInit(&config) != 0 &&
        WebPConfigLosslessPreset(&config, /*effort=*/0) != 0);
  const std::unique_ptr<WebPAnimEncoder, void (*)(WebPAnimEncoder*)> encoder(
      WebPAnimEncoderNew(width, height, &options), WebPAnimEncoderDelete);
  std::vector<std::uint8_t> pixels(frames[0].elements());
  int time = 0;
  for (const Tensor& frame : frames) {
    require(frame.shape() == frames[0].shape(), path.string(), ": needs frames of one shape, got ", frames[0].shape(),
            " and ", frame.shape());
    detail::write_pixels(frame.in(Layout::RowMajor), pixels.data());
    WebPPicture picture{};
    const std::unique_ptr<WebPPicture, void (*)(WebPPicture*)> owner(&picture, WebPPictureFree);
    check(WebPPictureInit(&picture) != 0);
    picture.use_argb = 1, picture.width = width, picture.height = height;
    check(WebPPictureImportRGB(&picture, pixels.data(), 3 * width) != 0 &&
          WebPAnimEncoderAdd(encoder.get(), &picture, time, &config) != 0);
    time += &frame == &frames.front() || &frame == &frames.back() ? 10 * frame_ms : frame_ms;
  }
  WebPData data{};
  const std::unique_ptr<WebPData, void (*)(WebPData*)> owner(&data, WebPDataClear);
  check(WebPAnimEncoderAdd(encoder.get(), nullptr, time, nullptr) != 0 &&
        WebPAnimEncoderAssemble(encoder.get(), &data) != 0);
  write_file(path, std::string_view(reinterpret_cast<const char*>(data.bytes), data.size));
}

}  // namespace gestalt
