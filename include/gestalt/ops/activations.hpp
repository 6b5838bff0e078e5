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
  const auto value = [](const auto& v) GESTALT_INLINE {
    const auto e = exponential(if_less(v, 0, v, -v));  // of a negative power only, so nothing overflows
    return if_less(v, 0, e, 1) / (1 + e);
  };
  const auto back = [](const auto& error, const auto& y) GESTALT_INLINE { return error * y * (1 - y); };
  return map_with_rule("sigmoid", value, back, x);
}

inline Tensor tanh(const Tensor& x) {
  const auto value = [](const auto& v) GESTALT_INLINE {
    const auto m = exponential_less_one(2 * if_less(v, 0, v, -v));
    return if_less(v, 0, m, 0 - m) / (m + 2);
  };
  const auto back = [](const auto& error, const auto& y) GESTALT_INLINE { return error * (1 - y * y); };
  return map_with_rule("tanh", value, back, x);
}

namespace detail {

/// Calls kernel(kernels, rows, length, result, inputs...) with the axis moved last. Records nothing.
template <class Kernel, class... Tensors>
Tensor along_axis(Index axis, const Kernel& kernel, const Tensor& x, const Tensors&... more) {
  if (axis != x.rank() - 1) {
    return transpose(along_axis(x.rank() - 1, kernel, transpose(x.detach(), axis), transpose(more.detach(), axis)...),
                     axis);
  }
  Tensor y = x.blank(x.shape());
  const Index length = x.size(-1), rows = x.elements() / std::max<Index>(length, 1);
  with_kernels(x, [&]<class T>(Kernels<T>& run) {
    kernel(run, rows, length, y.address<T>(), x.in(Layout::RowMajor).address<T>(),
           more.in(Layout::RowMajor).template address<T>()...);
  });
  return y;
}

inline Tensor softmax_values(std::string_view op, const Tensor& x, Index axis, bool logarithm) {
  require_floats(op, x);
  const auto kernel = [=](auto& run, Index rows, Index length, auto* y, const auto* values) {
    run.softmax(rows, length, logarithm, values, y);
  };
  return along_axis(x.shape().axis(op, axis), kernel, x);
}

}  // namespace detail

inline Tensor log_softmax(const Tensor& x, Index axis = -1) {
  const Tensor y = detail::softmax_values("log_softmax", x, axis, true);
  const auto rule = [y = Saved(y), axis](const Tensor& error) {
    const auto back = [](const auto& own, const auto& log_p, const auto& total)
                          GESTALT_INLINE { return own - exponential(log_p) * total; };
    return map("log_softmax", back, error, *y, sum(error, {axis}, keep_axes));
  };
  return record("log_softmax", y, {{x, rule}});
}

inline Tensor softmax(const Tensor& x, Index axis = -1) {
  const Tensor y = detail::softmax_values("softmax", x, axis, false);
  const auto rule = [y = Saved(y), axis = x.shape().axis("softmax", axis)](const Tensor& error) {
    const auto kernel = [](auto& run, Index rows, Index length, auto* dx, const auto* p, const auto* dy) {
      run.softmax_grad(rows, length, p, dy, dx);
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
  const Tensor mask = x.blank(x.shape());
  // A replay can draw afresh from the default generator only: another may be gone by then.
  const bool replayable = x.device() == Device::Cuda && &random == &default_random();
  const auto stream = replayable ? fed([] { return default_random().next(); }) : Fed<RandomStream>{random.next()};
  with_kernels(x, [&]<class T>(Kernels<T>& run) {
    run.dropout_mask(x.elements(), stream, probability, static_cast<T>(gain), mask.address<T>());
  });
  return x * (x.layout() == Layout::ChannelsLast ? detail::channels_last(mask) : mask);
}

}  // namespace gestalt
