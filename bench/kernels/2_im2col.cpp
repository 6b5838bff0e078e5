// The second rung: write each window out as a row of a matrix, and let Eigen multiply.

#include "rung.hpp"

#include <Eigen/Core>

namespace gestalt::bench {
namespace {

using kernels::Conv;
using Matrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using Rows = Eigen::Map<Matrix>;
using ConstRows = Eigen::Map<const Matrix>;

/// Calls visit(input pixel, output pixel, first column of the tap) for each tap that is not padding.
template <class Visit>
void for_each_tap(const Conv& conv, const Visit& visit) {
  for (Index pixel = 0; pixel < conv.out_pixels(); ++pixel) {
    const Index image = pixel / (conv.y.out * conv.x.out), row = pixel / conv.x.out % conv.y.out,
                column = pixel % conv.x.out;
    const kernels::Range down = conv.y.taps_inside(row), across = conv.x.taps_inside(column);
    for (Index i = down.first; i < down.end; ++i) {
      for (Index j = across.first; j < across.end; ++j) {
        visit(conv.in_pixel(image, conv.y.input_at(row, i), conv.x.input_at(column, j)), pixel,
              (i * conv.x.kernel + j) * conv.in_channels);
      }
    }
  }
}

/// The windows of a 1x1 convolution are x itself. The others go to a buffer that is kept, to spare page faults.
ConstRows windows_of(const Conv& conv, const float* x) {
  const ConstRows pixels(x, conv.in_pixels(), conv.in_channels);
  if (conv.is_pointwise()) return pixels;
  thread_local Matrix windows;
  windows.setZero(conv.out_pixels(), conv.taps() * conv.in_channels);
  for_each_tap(conv, [&](Index in, Index out, Index column) {
    windows.row(out).segment(column, conv.in_channels) = pixels.row(in);
  });
  return {windows.data(), windows.rows(), windows.cols()};
}

/// Each filter, a matrix of this many rows, transposed: from channels first to taps first, or back.
Matrix transposed_filters(const Conv& conv, const float* w, Index rows) {
  const Index size = conv.taps() * conv.in_channels;
  if (conv.taps() == 1) return ConstRows(w, conv.out_channels, size);
  Matrix filters(conv.out_channels, size);
  for (Index out = 0; out < conv.out_channels; ++out) {
    Rows(filters.row(out).data(), size / rows, rows) = ConstRows(w + out * size, rows, size / rows).transpose();
  }
  return filters;
}

void forward(const Conv& conv, const float* x, const float* w, float* y) {
  Rows(y, conv.out_pixels(), conv.out_channels).noalias() =
      windows_of(conv, x) * transposed_filters(conv, w, conv.in_channels).transpose();
}

void input_grad(const Conv& conv, const float* dy, const float* w, float* dx) {
  thread_local Matrix windows;
  windows.noalias() =
      ConstRows(dy, conv.out_pixels(), conv.out_channels) * transposed_filters(conv, w, conv.in_channels);
  Rows pixels(dx, conv.in_pixels(), conv.in_channels);
  pixels.setZero();
  for_each_tap(conv, [&](Index in, Index out, Index column) {
    pixels.row(in) += windows.row(out).segment(column, conv.in_channels);
  });
}

void weight_grad(const Conv& conv, const float* x, const float* dy, float* dw) {
  const Matrix filters = ConstRows(dy, conv.out_pixels(), conv.out_channels).transpose() * windows_of(conv, x);
  Rows(dw, filters.rows(), filters.cols()) = transposed_filters(conv, filters.data(), conv.taps());
}

const Rung im2col({"im2col-eigen", forward, input_grad, weight_grad,
                   [](const Conv& conv) { return conv.groups == 1; }});

}  // namespace
}  // namespace gestalt::bench
