#include <gestalt/io/animation.hpp>

#include <gestalt/core/random.hpp>

#include <webp/demux.h>

#include "files.hpp"

namespace gestalt::file_tests {

TEST_CASE("an animation plays back every frame without loss") {
  const ScratchFolder folder;
  const std::vector<Tensor> frames{rand({3, 5, 7}), rand({3, 5, 7}), rand({3, 5, 7})};
  save_animation(folder / "a.webp", frames, 50);
  const std::string bytes = read_file(folder / "a.webp");
  const WebPData data{reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size()};
  const std::unique_ptr<WebPAnimDecoder, void (*)(WebPAnimDecoder*)> decoder(WebPAnimDecoderNew(&data, nullptr),
                                                                             WebPAnimDecoderDelete);
  int end = 0;
  for (const Tensor& frame : frames) {
    std::uint8_t* rgba = nullptr;
    REQUIRE(WebPAnimDecoderGetNext(decoder.get(), &rgba, &end) != 0);
    const auto level = [&](Index i) {
      const Index pixel = i % 35, channel = i / 35;
      return rgba[4 * pixel + channel] / 255.0;
    };
    CHECK(largest_gap(generate({3, 5, 7}, float32, level), frame) < 0.002);
  }
  CHECK(end == 1050);
  CHECK_THROWS_WITH(save_animation(folder / "a.webp", {frames[0], rand({3, 5, 8})}), ContainsSubstring("one shape"));
  CHECK(read_file(folder / "a.webp") == bytes);
}

}  // namespace gestalt::file_tests
