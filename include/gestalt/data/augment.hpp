#pragma once

#include <gestalt/core/random.hpp>

#include <algorithm>

namespace gestalt {

/// Mirrors half of the images at random, and moves each by up to `most_shift` pixels each way, repeating its edge.
inline Tensor flip_and_shift(const Tensor& images, Index most_shift, Random& random = default_random()) {
  require(images.rank() == 4 && images.dtype() == float32,
          "flip_and_shift: needs float32 images of shape [batch, channels, height, width], got ", images.dtype(),
          images.shape());
  require(0 <= most_shift && most_shift <= max_elements, "flip_and_shift: needs a shift of 0 or more, got ",
          most_shift);
  const Index channels = images.size(1), height = images.size(2), width = images.size(3);
  const Tensor source = images.in(Layout::ChannelsLast);
  Tensor result(images.shape(), float32, Layout::ChannelsLast);
  const RandomStream stream = random.next();
  parallel_for(images.size(0), [&](Index image) {
    const bool flip = stream.below(3 * image, 2) == 1;
    const Index down = stream.below(3 * image + 1, 2 * most_shift + 1) - most_shift;
    const Index across = stream.below(3 * image + 2, 2 * most_shift + 1) - most_shift;
    const float* const from = source.raw<float>() + image * height * width * channels;
    float* to = result.raw<float>() + image * height * width * channels;
    for (Index y = 0; y < height; ++y) {
      const Index row = std::clamp<Index>(y + down, 0, height - 1);
      for (Index x = 0; x < width; ++x) {
        const Index column = std::clamp<Index>((flip ? width - 1 - x : x) + across, 0, width - 1);
        for (Index c = 0; c < channels; ++c) *to++ = from[(row * width + column) * channels + c];
      }
    }
  });
  return result;
}

}  // namespace gestalt
