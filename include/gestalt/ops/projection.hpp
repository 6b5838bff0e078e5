#pragma once

// Convolution, transposed convolution and dense layers are one op with one backward rule: the error goes back
// through the same connections in the opposite direction, weighted by the feedback weight.

#include <gestalt/ops/activations.hpp>
#include <gestalt/ops/conv_passes.hpp>

namespace gestalt::detail {

/// Steps that follow an op and can be done while its result is still in registers. Layers fill this in.
struct Fused {
  Tensor residual{};
  bool relu = false;

  /// A residual that has to be broadcast is added separately.
  bool fits(const Shape& shape) const { return !residual.defined() || residual.shape() == shape; }

  Tensor apply_separately(Tensor y) const {
    if (residual.defined()) y = y + residual;
    return relu ? gestalt::relu(y) : y;
  }
};

struct Projection {
  std::string_view op;
  kernels::Conv conv;
  Direction direction;
  Shape output;

  void check(const Tensor& x, const Tensor& w, const Tensor& bias, const Tensor& feedback) const {
    require_floats(op, x, w, bias, feedback);
    if (bias.defined())
      require(bias.shape() == Shape{output[1]}, op, ": needs a bias of shape [", output[1], "], got ", bias.shape());
    if (feedback.defined()) {
      require(feedback.shape() == w.shape(), op, ": needs a feedback weight of shape ", w.shape(), ", got ",
              feedback.shape());
    }
  }

  /// Weights with a folded scale get no gradient. Without a feedback weight, error goes back through the forward one.
  Tensor apply(const Tensor& x, const Weights& weights, const Tensor& bias, const Tensor& feedback,
               const Fused& fused) const {
    check(x, weights.weight, bias, feedback);
    require_floats(op, x, weights.scale, fused.residual);
    if (!fused.fits(output)) return fused.apply_separately(apply(x, weights, bias, feedback, {}));
    const Tensor y = conv_pass(conv, direction, x, weights, output, {bias, fused.residual, fused.relu});

    const bool up = direction == Direction::Up;
    const auto to_input = [geometry = conv, up, back = Saved(feedback.defined() ? feedback : weights.weight),
                           scale = weights.scale, shape = x.shape()](const Tensor& error) {
      return conv_pass(geometry, up ? Direction::Down : Direction::Up, error, {*back, scale}, shape);
    };
    const auto to_weight = [geometry = conv, up, x = Saved(x), shape = weights.weight.shape()](const Tensor& error) {
      return up ? weight_pass(geometry, *x, error, shape) : weight_pass(geometry, error, *x, shape);
    };
    const Tensor result = record(op, y,
                                 {{x, to_input},
                                  {weights.weight, to_weight},
                                  {bias, channel_sums},
                                  {fused.residual, unstretch(fused.residual)}});
    return fused.relu ? record_relu(result, result) : result;
  }
};

}  // namespace gestalt::detail
