#pragma once

#include <gestalt/core/random.hpp>
#include <gestalt/kernels/cuda/backend.hpp>
#include <gestalt/kernels/flip_and_shift.hpp>

namespace gestalt {

/// Mirrors half of the images at random, and moves each by up to `most_shift` pixels each way, repeating its edge.
inline Tensor flip_and_shift(const Tensor& images, Index most_shift, Random& random = default_random()) {
  require(images.rank() == 4 && images.dtype() == float32,
          "flip_and_shift: needs float32 images of shape [batch, channels, height, width], got ", images.dtype(),
          images.shape());
  require(0 <= most_shift && most_shift <= max_elements, "flip_and_shift: needs a shift of 0 or more, got ",
          most_shift);
  const kernels::FlipAndShift how{random.next(), images.size(2), images.size(3), images.size(1), most_shift};
  const Tensor source = images.in(Layout::ChannelsLast);
  Tensor result = images.blank(images.shape(), Layout::ChannelsLast);
  if (images.device() == Device::Cuda) {
    kernels::backend().flip_and_shift(how, images.size(0), source.address<float>(), result.address<float>());
    return result;
  }
  parallel_for(images.size(0), [&, how](Index image) {
    const kernels::FlipAndShift::Move move = how.move_of(image);
    const float* const from = source.raw<float>() + image * how.height * how.width * how.channels;
    float* to = result.raw<float>() + image * how.height * how.width * how.channels;
    for (Index y = 0; y < how.height; ++y) {
      for (Index x = 0; x < how.width; ++x) {
        const float* const pixel = from + how.source(move, y, x);
        for (Index c = 0; c < how.channels; ++c) *to++ = pixel[c];
      }
    }
  });
  return result;
}

}  // namespace gestalt
