#pragma once

#include <gestalt/core/random.hpp>
#include <gestalt/ops/elementwise.hpp>
#include <gestalt/ops/gate.hpp>
#include <gestalt/ops/reduce.hpp>
#include <gestalt/ops/window.hpp>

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
  const auto value = [](const auto& v) GESTALT_INLINE { return kernels::cpu::logistic(v); };
  const auto back = [](const auto& error, const auto& y) GESTALT_INLINE { return error * y * (1 - y); };
  return map_with_rule("sigmoid", value, back, x);
}

inline Tensor tanh(const Tensor& x) {
  const auto value = [](const auto& v) GESTALT_INLINE { return kernels::cpu::hyperbolic_tangent(v); };
  const auto back = [](const auto& error, const auto& y) GESTALT_INLINE { return error * (1 - y * y); };
  return map_with_rule("tanh", value, back, x);
}

namespace detail {

/// Calls kernel(rows, length, result, inputs...) with the axis moved last. Records nothing.
template <class Kernel, class... Tensors>
Tensor along_axis(Index axis, const Kernel& kernel, const Tensor& x, const Tensors&... more) {
  if (axis != x.rank() - 1) {
    return transpose(along_axis(x.rank() - 1, kernel, transpose(x.detach(), axis), transpose(more.detach(), axis)...),
                     axis);
  }
  Tensor y(x.shape(), x.dtype());
  const Index length = x.size(-1), rows = x.elements() / std::max<Index>(length, 1);
  with_float(x.dtype(), [&]<class T>() {
    kernel(rows, length, y.raw<T>(), x.in(Layout::RowMajor).raw<T>(), more.in(Layout::RowMajor).template raw<T>()...);
  });
  return y;
}

inline Tensor softmax_values(std::string_view op, const Tensor& x, Index axis, bool logarithm) {
  require_floats(op, x);
  const auto kernel = [=](Index rows, Index length, auto* y, const auto* values) {
    kernels::cpu::softmax(rows, length, logarithm, values, y);
  };
  return along_axis(x.shape().axis(op, axis), kernel, x);
}

}  // namespace detail

inline Tensor log_softmax(const Tensor& x, Index axis = -1) {
  const Tensor y = detail::softmax_values("log_softmax", x, axis, true);
  const auto rule = [y = Saved(y), axis](const Tensor& error) {
    const auto back = [](const auto& own, const auto& log_p, const auto& total)
                          GESTALT_INLINE { return own - kernels::cpu::exponential(log_p) * total; };
    return map("log_softmax", back, error, *y, sum(error, {axis}, keep_axes));
  };
  return record("log_softmax", y, {{x, rule}});
}

inline Tensor softmax(const Tensor& x, Index axis = -1) {
  const Tensor y = detail::softmax_values("softmax", x, axis, false);
  const auto rule = [y = Saved(y), axis = x.shape().axis("softmax", axis)](const Tensor& error) {
    const auto kernel = [](Index rows, Index length, auto* dx, const auto* p, const auto* dy) {
      kernels::cpu::softmax_grad(rows, length, p, dy, dx);
    };
    return detail::along_axis(axis, kernel, *y, error);
  };
  return record("softmax", y, {{x, rule}});
}

/// Clears each value with the given probability, and scales the rest up to keep the mean.
inline Tensor dropout(const Tensor& x, double probability, Random& random = default_random()) {
  require_floats("dropout", x);
  require(0 <= probability && probability <= 1, "dropout: needs a probability from 0 to 1, got ", probability);
  const double gain = probability < 1 ? 1 / (1 - probability) : 0;
  const RandomStream stream = random.next();
  const Tensor mask =
      generate(x.shape(), x.dtype(), [=](Index i) { return gain * (stream.uniform(i) >= probability); });
  return x * (x.layout() == Layout::ChannelsLast ? detail::channels_last(mask) : mask);
}

}  // namespace gestalt
