#pragma once

// Checks what convolution and pooling are given, and works out their sizes.

#include <gestalt/core/tensor.hpp>
#include <gestalt/kernels/cpu/transpose.hpp>
#include <gestalt/kernels/geometry.hpp>

namespace gestalt::detail {

struct WindowSettings {
  Size2 kernel, stride, padding, dilation;

  void check(std::string_view op) const {
    const auto check_one = [&](std::string_view name, const Size2& value, Index least) {
      constexpr Index most = 1 << 20;
      require(std::min(value.h, value.w) >= least && std::max(value.h, value.w) <= most, op, ": needs a ", name,
              " from ", least, " to ", most, ", got ", value);
    };
    check_one("kernel", kernel, 1);
    check_one("stride", stride, 1);
    check_one("padding", padding, 0);
    check_one("dilation", dilation, 1);
  }

  /// The window over `batch` images of the given size.
  kernels::Window over(std::string_view op, Index batch, const Size2& image) const {
    check(op);
    kernels::Window window{batch,
                           {image.h, 0, kernel.h, stride.h, padding.h, dilation.h},
                           {image.w, 0, kernel.w, stride.w, padding.w, dilation.w}};
    for (kernels::Slide* const slide : {&window.y, &window.x}) {
      const Index room = slide->in + 2 * slide->padding - slide->reach();
      require(room >= 0, op, ": a ", kernel, " kernel with dilation ", dilation, " is larger than the ", image,
              " input with padding ", padding);
      slide->out = room / slide->stride + 1;
    }
    return window;
  }
};

/// The height and width of a batch of images.
inline Size2 image_size(std::string_view op, const Shape& x) {
  require(x.rank() == 4 && x[1] > 0 && x[2] > 0 && x[3] > 0, op,
          ": needs images of shape [batch, channels, height, width], got ", x);
  return {x[2], x[3]};
}

inline Tensor channels_last(const Tensor& x) {
  if (!x.defined()) return x;
  const Index pixels = x.rank() == 4 ? x.size(2) * x.size(3) : 1;
  if (x.layout() == Layout::ChannelsLast || x.device() != Device::Cpu || x.dtype() != float32 || pixels == 1 ||
      x.size(1) < 8)
    return x.in(Layout::ChannelsLast);
  Tensor y(x.shape(), float32, Layout::ChannelsLast);
  kernels::cpu::transpose_each(x.size(0), x.size(1), pixels, x.raw<float>(), y.raw<float>());
  return y;
}

}  // namespace gestalt::detail
