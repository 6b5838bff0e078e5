#pragma once

#include <gestalt/ops/projection.hpp>

namespace gestalt {

struct LinearOptions {
  /// The weight that error goes back through. By default it is the forward weight, which gives the true gradient.
  Tensor feedback{};
};

namespace detail {

/// Up is x times w transposed, and down is x times w. Every axis of x but the last counts as a row.
inline Tensor dense(std::string_view op, Direction direction, const Tensor& x, const Tensor& w, const Tensor& bias,
                    const Tensor& feedback, const Fused& fused) {
  require(w.rank() == 2 && w.elements() > 0, op, ": needs a matrix, not empty, as its second input, got shape ",
          w.shape());
  const Index ins = w.size(direction == Direction::Up ? 1 : 0), outs = w.elements() / ins;
  require(x.rank() > 0 && x.size(-1) == ins, op, ": a matrix of shape ", w.shape(),
          " needs an input whose last axis is ", ins, ", got shape ", x.shape());
  const Index rows = x.elements() / ins;
  const Projection projection{op, {{rows}, w.size(1), w.size(0)}, direction, {rows, outs}};
  if (x.rank() == 2) return projection.apply(x, {w}, bias, feedback, fused);
  Shape shape = x.shape();
  shape.back() = outs;
  return fused.apply_separately(reshape(projection.apply(reshape(x, {rows, ins}), {w}, bias, feedback, {}), shape));
}

}  // namespace detail

/// x is [..., in], w is [out, in], and the bias, if any, is [out].
inline Tensor linear(const Tensor& x, const Tensor& w, const Tensor& bias = {}, const LinearOptions& options = {}) {
  return detail::dense("linear", detail::Direction::Up, x, w, bias, options.feedback, {});
}

/// [..., K] times [K, N] or times a vector [K].
inline Tensor matmul(const Tensor& a, const Tensor& b) {
  if (b.rank() != 1) return detail::dense("matmul", detail::Direction::Down, a, b, {}, {}, {});
  const Tensor column = matmul(a, reshape(b, {b.size(0), 1}));
  return reshape(column, Shape(a.shape().begin(), a.shape().end() - 1));
}

}  // namespace gestalt
