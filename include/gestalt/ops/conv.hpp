#pragma once

#include <gestalt/ops/projection.hpp>

namespace gestalt {

struct ConvOptions {
  Size2 stride = 1;
  Size2 padding = 0;
  Size2 dilation = 1;
  Index groups = 1;
  /// The weight that error goes back through. By default it is the forward weight, which gives the true gradient.
  Tensor feedback{};
};

struct ConvTransposeOptions {
  Size2 stride = 1;
  Size2 padding = 0;
  /// Extra rows and columns, to choose among the sizes that a strided convolution maps to the same size.
  Size2 output_padding = 0;
  Size2 dilation = 1;
  Index groups = 1;
  Tensor feedback{};
};

namespace detail {

template <class Options>
WindowSettings conv_settings(std::string_view op, const Tensor& w, const Options& options) {
  require(w.rank() == 4 && w.elements() > 0, op, ": needs a weight with four axes, none empty, got shape ", w.shape());
  require(options.groups > 0 && w.size(0) % options.groups == 0, op, ": cannot split a weight of shape ", w.shape(),
          " into ", options.groups, " groups");
  const WindowSettings settings{{w.size(2), w.size(3)}, options.stride, options.padding, options.dilation};
  settings.check(op);
  return settings;
}

inline void require_channels(std::string_view op, const Shape& x, const Tensor& w, Index channels) {
  require(x[1] == channels, op, ": a weight of shape ", w.shape(), " needs ", channels,
          " input channels, got an input of shape ", x);
}

inline Projection plan_conv(const Shape& x, const Tensor& w, const ConvOptions& options) {
  constexpr std::string_view op = "conv2d";
  const Size2 image = image_size(op, x);
  const WindowSettings settings = conv_settings(op, w, options);
  require_channels(op, x, w, w.size(1) * options.groups);
  const kernels::Conv conv{settings.over(op, x[0], image), x[1], w.size(0), options.groups};
  return {op, conv, Direction::Up, {conv.batch, conv.out_channels, conv.y.out, conv.x.out}};
}

/// Finds the convolution that this one is the backward pass of.
inline Projection plan_conv_transpose(const Shape& x, const Tensor& w, const ConvTransposeOptions& options) {
  constexpr std::string_view op = "conv_transpose2d";
  const Size2 image = image_size(op, x);
  const WindowSettings settings = conv_settings(op, w, options);
  require_channels(op, x, w, w.size(0));
  const auto slide_along = [&](Index Size2::* axis) {
    kernels::Slide slide{
        0, image.*axis, settings.kernel.*axis, options.stride.*axis, options.padding.*axis, options.dilation.*axis};
    const Index extra = options.output_padding.*axis;
    require(0 <= extra && extra < std::max(slide.stride, slide.dilation), op,
            ": needs an output padding below the stride or the dilation, got ", options.output_padding);
    slide.in = (slide.out - 1) * slide.stride + slide.reach() - 2 * slide.padding + extra;
    require(slide.in > 0, op, ": padding ", options.padding, " leaves no output from a ", image, " input");
    return slide;
  };
  const kernels::Conv conv{
      {x[0], slide_along(&Size2::h), slide_along(&Size2::w)}, w.size(1) * options.groups, w.size(0), options.groups};
  return {op, conv, Direction::Down, {conv.batch, conv.in_channels, conv.y.in, conv.x.in}};
}

}  // namespace detail

/// x is [batch, in, H, W], w is [out, in / groups, kernel H, kernel W], and the bias, if any, is [out].
inline Tensor conv2d(const Tensor& x, const Tensor& w, const Tensor& bias = {}, const ConvOptions& options = {}) {
  return detail::plan_conv(x.shape(), w, options).apply(x, {w}, bias, options.feedback, {});
}

/// The backward pass of conv2d as a forward op. w is [in, out / groups, kernel H, kernel W].
inline Tensor conv_transpose2d(const Tensor& x, const Tensor& w, const Tensor& bias = {},
                               const ConvTransposeOptions& options = {}) {
  return detail::plan_conv_transpose(x.shape(), w, options).apply(x, {w}, bias, options.feedback, {});
}

}  // namespace gestalt
