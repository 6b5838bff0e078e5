#pragma once

#include <gestalt/core/tensor.hpp>

#include <Eigen/Core>

#include <span>

namespace gestalt {

template <class T>
using RowMajorMatrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

/// Values that lie next to each other in memory, for Eigen's array maths.
template <class T>
Eigen::Map<Eigen::Array<T, Eigen::Dynamic, 1>> array_at(T* values, Index count) {
  return {values, count};
}

namespace detail {

/// One row for each entry of the first axis.
template <class Matrix, class T>
Eigen::Map<Matrix> map_rows(const Tensor& x, std::span<T> values) {
  const Index rows = x.rank() == 0 ? 1 : x.size(0);
  return {values.data(), rows, rows == 0 ? 0 : x.elements() / rows};
}

}  // namespace detail

/// A read-only Eigen view with one row for each entry of the first axis. Valid while x lives and stays unchanged.
template <Element T = float>
Eigen::Map<const RowMajorMatrix<T>> as_matrix(const Tensor& x) {
  return detail::map_rows<const RowMajorMatrix<T>>(x, x.values<T>());
}

/// Calls change(Eigen::Map) with a view that writes to x.
template <Element T = float, class Change>
void edit_matrix(const Tensor& x, const Change& change) {
  x.edit<T>([&](std::span<T> values) {
    Eigen::Map<RowMajorMatrix<T>> matrix = detail::map_rows<RowMajorMatrix<T>>(x, values);
    change(matrix);
  });
}

/// Copies any Eigen matrix, array or expression into a tensor of shape [rows, columns].
template <class Derived>
Tensor from_eigen(const Eigen::DenseBase<Derived>& source) {
  using T = typename Derived::Scalar;
  Tensor result({source.rows(), source.cols()}, dtype_of<T>);
  edit_matrix<T>(result, [&](auto& matrix) { matrix = source.derived().matrix(); });
  return result;
}

}  // namespace gestalt
