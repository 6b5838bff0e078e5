#pragma once

// Convolution by its definition. The fast kernels are checked against these loops, and float64 runs on them.

#include <gestalt/kernels/geometry.hpp>

#include <algorithm>

namespace gestalt::kernels::reference {

/// Calls visit(x, w, y) with the offsets of every term in y[...] += x[...] * w[...].
/// The three passes visit the same terms, and differ only in which of the three they add to.
template <class Visit>
void for_each_term(const Conv& conv, const Visit& visit) {
  const auto visit_channels = [&](Index in_pixel, Index tap, Index out_pixel) {
    for (Index out = 0; out < conv.out_channels; ++out) {
      const Index first_in = out / conv.group_out() * conv.group_in();
      for (Index in = 0; in < conv.group_in(); ++in) {
        visit(in_pixel * conv.in_channels + first_in + in, (out * conv.group_in() + in) * conv.taps() + tap,
              out_pixel * conv.out_channels + out);
      }
    }
  };
  for (Index pixel = 0; pixel < conv.out_pixels(); ++pixel) {
    const Index image = pixel / (conv.y.out * conv.x.out);
    for (Index tap = 0; tap < conv.taps(); ++tap) {
      const Index row = conv.y.input_at(pixel / conv.x.out % conv.y.out, tap / conv.x.kernel);
      const Index column = conv.x.input_at(pixel % conv.x.out, tap % conv.x.kernel);
      if (row < 0 || row >= conv.y.in || column < 0 || column >= conv.x.in) continue;
      visit_channels(conv.in_pixel(image, row, column), tap, pixel);
    }
  }
}

template <class T>
void apply_finish(const Table& table, const Finish<T>& finish, T* y) {
  for (Index i = 0; i < table.rows * table.channels; ++i) {
    if (finish.bias) y[i] += finish.bias[i % table.channels];
    if (finish.residual) y[i] += finish.residual[i];
    if (finish.relu && y[i] < 0) y[i] = 0;
  }
}

template <class T>
void conv_forward(const Conv& conv, const T* x, const T* w, T* y, const Finish<T>& finish = {}) {
  std::fill_n(y, conv.out_pixels() * conv.out_channels, T{0});
  for_each_term(conv, [&](Index xi, Index wi, Index yi) { y[yi] += x[xi] * w[wi]; });
  apply_finish({conv.out_pixels(), conv.out_channels}, finish, y);
}

/// Also the forward pass of a transposed convolution, which is why it takes a Finish.
template <class T>
void conv_input_grad(const Conv& conv, const T* dy, const T* w, T* dx, const Finish<T>& finish = {}) {
  std::fill_n(dx, conv.in_pixels() * conv.in_channels, T{0});
  for_each_term(conv, [&](Index xi, Index wi, Index yi) { dx[xi] += dy[yi] * w[wi]; });
  apply_finish({conv.in_pixels(), conv.in_channels}, finish, dx);
}

template <class T>
void conv_weight_grad(const Conv& conv, const T* x, const T* dy, T* dw) {
  std::fill_n(dw, conv.weights(), T{0});
  for_each_term(conv, [&](Index xi, Index wi, Index yi) { dw[wi] += x[xi] * dy[yi]; });
}

}  // namespace gestalt::kernels::reference
