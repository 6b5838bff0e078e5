#pragma once

// The three passes in float64: Eigen's products for dense layers, and the reference loops for the rest.

#include <gestalt/core/threads.hpp>
#include <gestalt/kernels/reference/conv.hpp>

#include <Eigen/Core>

namespace gestalt::kernels::cpu {

using Matrix64 = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

inline Eigen::Map<const Matrix64> matrix64(const double* values, Index rows, Index columns) {
  return {values, rows, columns};
}

/// A lazy product, because Eigen's blocked one starts threads of its own and its rounding depends on how many.
template <class Left, class Right>
void multiply64(const Left& left, const Right& right, double* result) {
  Eigen::Map<Matrix64> product(result, left.rows(), right.cols());
  parallel_ranges(left.rows(), 16, [&](Index first, Index end) {
    product.middleRows(first, end - first) = left.middleRows(first, end - first).lazyProduct(right);
  });
}

inline void conv_forward64(const Conv& conv, const double* x, const double* w, double* y,
                           const Finish<double>& finish) {
  if (!conv.is_matrix_product()) return reference::conv_forward(conv, x, w, y, finish);
  multiply64(matrix64(x, conv.in_pixels(), conv.in_channels),
             matrix64(w, conv.out_channels, conv.in_channels).transpose(), y);
  reference::apply_finish({conv.out_pixels(), conv.out_channels}, finish, y);
}

inline void conv_input_grad64(const Conv& conv, const double* dy, const double* w, double* dx,
                              const Finish<double>& finish) {
  if (!conv.is_matrix_product()) return reference::conv_input_grad(conv, dy, w, dx, finish);
  multiply64(matrix64(dy, conv.out_pixels(), conv.out_channels), matrix64(w, conv.out_channels, conv.in_channels), dx);
  reference::apply_finish({conv.in_pixels(), conv.in_channels}, finish, dx);
}

inline void conv_weight_grad64(const Conv& conv, const double* x, const double* dy, double* dw) {
  if (!conv.is_matrix_product()) return reference::conv_weight_grad(conv, x, dy, dw);
  multiply64(matrix64(dy, conv.out_pixels(), conv.out_channels).transpose(),
             matrix64(x, conv.in_pixels(), conv.in_channels), dw);
}

}  // namespace gestalt::kernels::cpu
