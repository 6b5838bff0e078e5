#pragma once

// The three passes of a convolution, from tensors to kernels. Nothing here records a graph.

#include <gestalt/kernels/cpu/conv.hpp>
#include <gestalt/kernels/cpu/conv64.hpp>
#include <gestalt/kernels/dispatch.hpp>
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

  Tensor folded() const {
    const Tensor w = weight.in(Layout::RowMajor);
    return scale.defined() ? w * scale.viewed_as({w.size(0), 1, 1, 1}) : w;
  }

  /// Packed once, and kept with the weight until either changes.
  std::shared_ptr<const kernels::cpu::PackedWeights> packed(const kernels::Conv& conv, Direction direction) const {
    const bool up = direction == Direction::Up;
    const kernels::cpu::Method method = (up ? kernels::cpu::forward_method : kernels::cpu::input_grad_method)(conv);
    const auto number = [](auto value) { return static_cast<std::uint64_t>(value); };
    const Storage::Key key{number(active_isa()), number(method),
                           number(conv.groups),  number(conv.out_channels),
                           number(conv.taps()),  scale.defined() ? scale.storage().version() : 0};
    const auto pack = up ? kernels::cpu::pack_for_forward : kernels::cpu::pack_for_input_grad;
    return weight.storage().derived(up ? Storage::Derived::ForwardWeights : Storage::Derived::BackwardWeights, key,
                                    [&] { return pack(conv, folded().raw<float>(), method); });
  }
};

/// kernels::Finish, as tensors.
struct Finish {
  Tensor bias{}, residual{};
  bool relu = false;
};

/// Sends `source` through the weights, and returns a result of the given shape.
inline Tensor conv_pass(const kernels::Conv& conv, Direction direction, const Tensor& source, const Weights& weights,
                        const Shape& shape, const Finish& finish = {}) {
  namespace cpu = kernels::cpu;
  const bool up = direction == Direction::Up;
  const Tensor from = channels_last(source), residual = channels_last(finish.residual);
  Tensor to(shape, source.dtype(), Layout::ChannelsLast);
  if (source.dtype() == float32) {
    (up ? cpu::conv_forward : cpu::conv_input_grad)(
        conv, from.raw<float>(), *weights.packed(conv, direction), to.raw<float>(),
        {raw_or_null<float>(finish.bias), raw_or_null<float>(residual), finish.relu});
  } else {
    (up ? cpu::conv_forward64 : cpu::conv_input_grad64)(
        conv, from.raw<double>(), weights.folded().raw<double>(), to.raw<double>(),
        {raw_or_null<double>(finish.bias), raw_or_null<double>(residual), finish.relu});
  }
  return to;
}

/// Correlates the activity below the weights with the error above them.
inline Tensor weight_pass(const kernels::Conv& conv, const Tensor& below, const Tensor& above, const Shape& shape) {
  const Tensor x = channels_last(below), dy = channels_last(above);
  Tensor dw(shape, x.dtype());
  if (x.dtype() == float32) {
    kernels::cpu::conv_weight_grad(conv, x.raw<float>(), dy.raw<float>(), dw.raw<float>(),
                                   kernels::cpu::weight_grad_method(conv));
  } else {
    kernels::cpu::conv_weight_grad64(conv, x.raw<double>(), dy.raw<double>(), dw.raw<double>());
  }
  return dw;
}

/// [batch, channels] or [batch, channels, height, width], once channels last.
inline kernels::Table table_of(const Tensor& x) { return {x.elements() / x.size(1), x.size(1)}; }

inline Tensor channel_sums(const Tensor& x) {
  Tensor sums({x.size(1)}, x.dtype());
  with_float(x.dtype(),
             [&]<class T>() { kernels::channel_sums(table_of(x), channels_last(x).raw<T>(), sums.raw<T>()); });
  return sums;
}

}  // namespace gestalt::detail
