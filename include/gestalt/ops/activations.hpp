#pragma once

#include <gestalt/core/random.hpp>
#include <gestalt/ops/elementwise.hpp>
#include <gestalt/ops/gate.hpp>
#include <gestalt/ops/reduce.hpp>

namespace gestalt {

/// Records y as relu(x). The rule needs only y, so a kernel that applied ReLU on its way out passes y for both.
inline Tensor record_relu(const Tensor& y, const Tensor& x) {
  if (!needs_grad(x)) return y.detach();
  return record("relu", y, {{x, [gate = detail::Gate::of(y)](const Tensor& error) { return gate.pass(error); }}});
}

inline Tensor relu(const Tensor& x) {
  const auto rectify = [](const auto& v) GESTALT_INLINE { return v.rectified(); };
  return record_relu(map("relu", rectify, x), x);
}

inline Tensor sigmoid(const Tensor& x) {
  const Tensor y = map_array(
      "sigmoid", [](const auto& v) { return v.logistic(); }, x);
  return record_slope("sigmoid", y, x, y, [](const Tensor& p) { return p * (1 - p); });
}

inline Tensor tanh(const Tensor& x) {
  const Tensor y = map_array(
      "tanh", [](const auto& v) { return v.tanh(); }, x);
  return record_slope("tanh", y, x, y, [](const Tensor& t) { return 1 - t * t; });
}

/// Subtracting the largest value changes nothing, and keeps exp from overflowing.
inline Tensor log_softmax(const Tensor& x, Index axis = -1) {
  require_floats("log_softmax", x);
  axis = x.shape().axis("log_softmax", axis);
  const Tensor shifted = x.detach() - max(x.detach(), axis, keep_axes);
  const Tensor y = shifted - log(sum(exp(shifted), {axis}, keep_axes));
  const auto rule = [y = Saved(y), axis](const Tensor& error) {
    return error - exp(*y) * sum(error, {axis}, keep_axes);
  };
  return record("log_softmax", y, {{x, rule}});
}

inline Tensor softmax(const Tensor& x, Index axis = -1) { return exp(log_softmax(x, axis)); }

/// Clears each value with the given probability, and scales the rest up to keep the mean.
inline Tensor dropout(const Tensor& x, double probability, Random& random = default_random()) {
  require_floats("dropout", x);
  require(0 <= probability && probability <= 1, "dropout: needs a probability from 0 to 1, got ", probability);
  const double gain = probability < 1 ? 1 / (1 - probability) : 0;
  const RandomStream stream = random.next();
  return x * generate(x.shape(), x.dtype(), [=](Index i) { return gain * (stream.uniform(i) >= probability); });
}

}  // namespace gestalt
