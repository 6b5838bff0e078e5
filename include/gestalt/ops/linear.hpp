#pragma once

#include <gestalt/ops/projection.hpp>
#include <gestalt/ops/reduce.hpp>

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

/// [..., M, K] times [..., K, N], with broadcasting over the leading axes. As in NumPy, either may be a vector [K].
inline Tensor matmul(const Tensor& a, const Tensor& b) {
  require(a.rank() > 0 && b.rank() > 0 && a.size(-1) == b.size(b.rank() == 1 ? 0 : -2),
          "matmul: cannot multiply shapes ", a.shape(), " and ", b.shape());
  const auto with = [](Shape shape, const Shape& more) {
    shape.insert(shape.end(), more.begin(), more.end());
    return shape;
  };
  const auto without = [](const Shape& shape, Index last) { return Shape(shape.begin(), shape.end() - last); };
  const Index depth = a.size(-1);
  if (b.rank() == 1) return reshape(matmul(a, reshape(b, {depth, 1})), without(a.shape(), 1));
  if (b.rank() == 2 && b.elements() > 0) return detail::dense("matmul", detail::Direction::Down, a, b, {}, {}, {});
  if (a.rank() == 1) return matmul(transpose(b), a);

  // A stack of products is one convolution, with a group of channels for each.
  const Shape stack = broadcast_shapes("matmul", without(a.shape(), 2), without(b.shape(), 2));
  if (stack.elements() == 0 || b.elements() == 0)
    return sum(a, {-1}, keep_axes) * sum(b, {-2}, keep_axes);  // zeros, or none
  const Index count = stack.elements(), rows = a.size(-2), columns = b.size(-1);
  const Tensor left = reshape(broadcast_to(a, with(stack, {rows, depth})), {count, rows, depth});
  const Tensor right = reshape(broadcast_to(b, with(stack, {depth, columns})), {count * depth, columns});
  const detail::Projection projection{
      "matmul", {{rows}, count * columns, count * depth, count}, detail::Direction::Down, {rows, count * columns}};
  const Tensor y = projection.apply(reshape(transpose(left, 0, 1), {rows, count * depth}), {right}, {}, {}, {});
  return reshape(transpose(reshape(y, {rows, count, columns}), 0, 1), with(stack, {rows, columns}));
}

}  // namespace gestalt
