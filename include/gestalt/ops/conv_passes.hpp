#pragma once

// The three passes of a convolution, from tensors to kernels. Nothing here records a graph.

#include <gestalt/core/linkage.hpp>
#include <gestalt/kernels/cpu/method.hpp>
#include <gestalt/kernels/user.hpp>
#include <gestalt/ops/arithmetic.hpp>
#include <gestalt/ops/window.hpp>

#include <memory>

namespace gestalt::detail {

/// Up is the forward pass of a convolution, and down is its backward pass. A transposed convolution swaps them.
enum class Direction { Up, Down };

/// A weight, and perhaps the factor for each output channel that a batch norm folded into it.
struct Weights {
  Tensor weight;
  Tensor scale{};
  /// Two methods round a pixel differently from its neighbours. This rules them out, so that equal patches tie exactly.
  bool exact_ties = false;

  Tensor folded() const {
    const Tensor w = weight.in(Layout::RowMajor);
    return scale.defined() ? w * scale.viewed_as({w.size(0), 1, 1, 1}) : w;
  }

  /// As the card's kernels read it. A network on the card keeps its weights so, and only folding makes a copy.
  Tensor for_card() const {
    const Tensor w = weight.on(Device::Cuda);
    if (!scale.defined()) return w.in(Layout::ChannelsLast);
    return *w.storage().derived(Storage::Derived::ForwardWeights, {scale.storage().rely_on()},
                                [&] { return w.in(Layout::ChannelsLast)*scale.viewed_as({w.size(0), 1, 1, 1}); });
  }
};

/// [batch, channels] or [batch, channels, height, width], once channels last.
inline kernels::Table table_of(const Tensor& x) { return {x.elements() / x.size(1), x.size(1)}; }

/// kernels::Finish, as tensors.
struct Finish {
  Tensor bias{}, residual{};
  bool relu = false;

  template <class T>
  kernels::Finish<T> as() const {
    return {address_or_null<T>(bias), address_or_null<T>(residual), relu};
  }
};

/// Lets a user's own kernel do a pass, if there is one for it.
inline bool run_users_kernel(const kernels::Conv& conv, kernels::Pass pass, const Tensor& first,
                             const std::function<Tensor()>& second, const Tensor& result) {
  const Device device = result.device();
  const ConvKernel::Function* const users = UseKernel::function_for(device, conv, pass);
  if (users == nullptr || result.dtype() != float32) return false;
  if (device == Device::Cpu) {
    (*users)(conv, first.raw<float>(), second().raw<float>(), result.raw<float>());
  } else {
    kernels::backend().run_users(*users, conv, first.address<float>(), second().on(device).address<float>(),
                                 result.address<float>());
  }
  return true;
}

GESTALT_ONCE void conv_pass_on_cpu(const kernels::Conv& conv, kernels::Pass pass, const Tensor& from,
                                   const Weights& weights, const Tensor& to, const Finish& finish);
GESTALT_ONCE void weight_pass_on_cpu(const kernels::Conv& conv, const Tensor& x, const Tensor& dy, const Tensor& dw);

/// Sends `source` through the weights, and returns a result of the given shape.
inline Tensor conv_pass(const kernels::Conv& conv, Direction direction, const Tensor& source, const Weights& weights,
                        const Shape& shape, const Finish& given = {}) {
  const Device device = device_of(source, weights.weight, weights.scale, given.bias, given.residual);
  const Tensor from = channels_last(source.on(device));
  const Finish finish{given.bias.on(device), channels_last(given.residual.on(device)), given.relu};
  Tensor to = from.blank(shape, Layout::ChannelsLast);
  const kernels::Pass pass = direction == Direction::Up ? kernels::Pass::Forward : kernels::Pass::InputGrad;
  if (UseKernel::active(device) && run_users_kernel(conv, pass, from, [&] { return weights.folded(); }, to)) {
    kernels::on<float>(device).apply_finish(table_of(to), finish.as<float>(), to.address<float>());
  } else if (device == Device::Cuda) {
    with_float(to.dtype(), [&]<class T>() {
      kernels::on_card<T>().convolve(conv, pass, from.address<T>(), weights.for_card().address<T>(), to.address<T>(),
                                     finish.as<T>());
    });
  } else {
    conv_pass_on_cpu(conv, pass, from, weights, to, finish);
  }
  return to;
}

/// Correlates the activity below the weights with the error above them.
inline Tensor weight_pass(const kernels::Conv& conv, const Tensor& below, const Tensor& above, const Shape& shape) {
  constexpr kernels::Pass pass = kernels::Pass::WeightGrad;
  const Device device = device_of(below, above);
  const Tensor x = channels_last(below.on(device)), dy = channels_last(above.on(device));
  const bool users = UseKernel::function_for(device, conv, pass) != nullptr && x.dtype() == float32;
  Tensor dw = x.blank(shape, device == Device::Cuda && !users ? Layout::ChannelsLast : Layout::RowMajor);
  if (users) {
    run_users_kernel(conv, pass, x, [&] { return dy.detach(); }, dw);
  } else if (device == Device::Cuda) {
    with_float(x.dtype(), [&]<class T>() {
      kernels::on_card<T>().weight_grad(conv, x.address<T>(), dy.address<T>(), dw.address<T>());
    });
  } else {
    weight_pass_on_cpu(conv, x, dy, dw);
  }
  return dw;
}

inline Tensor channel_sums(const Tensor& x) {
  Tensor sums = x.blank({x.size(1)});
  with_kernels(x, [&]<class T>(Kernels<T>& run) {
    run.channel_sums(table_of(x), channels_last(x).address<T>(), sums.address<T>());
  });
  return sums;
}

}  // namespace gestalt::detail

#ifndef GESTALT_COMPILED
#include <gestalt/ops/conv_passes_cpu.hpp>
#endif
