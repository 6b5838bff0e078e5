#pragma once

// The three passes of a convolution, from tensors to kernels. Nothing here records a graph.

#include <gestalt/kernels/cpu/conv.hpp>
#include <gestalt/kernels/cpu/conv64.hpp>
#include <gestalt/kernels/cpu/few_rows.hpp>
#include <gestalt/kernels/dispatch.hpp>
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

  Method method(const kernels::Conv& conv, kernels::Pass pass, const float* source = nullptr) const {
    const Method best = kernels::cpu::choose_method(conv, pass, source);
    return exact_ties && pass == kernels::Pass::Forward && (best == Method::Winograd || best == Method::Scatter)
               ? Method::Direct
               : best;
  }

  /// Packed once, and kept with the weight until either changes.
  std::shared_ptr<const kernels::cpu::PackedWeights> packed(const kernels::Conv& conv, kernels::Pass pass,
                                                            Method method) const {
    Storage::Key key{};
    std::ranges::copy(kernels::cpu::packing_key(conv, method), key.begin());
    key.back() = scale.defined() ? scale.storage().version() : 0;
    const auto what =
        pass == kernels::Pass::Forward ? Storage::Derived::ForwardWeights : Storage::Derived::BackwardWeights;
    return weight.storage().derived(what, key,
                                    [&] { return kernels::cpu::pack(conv, pass, method, folded().raw<float>()); });
  }
};

/// [batch, channels] or [batch, channels, height, width], once channels last.
inline kernels::Table table_of(const Tensor& x) { return {x.elements() / x.size(1), x.size(1)}; }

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
  const kernels::Pass pass = up ? kernels::Pass::Forward : kernels::Pass::InputGrad;
  if (source.dtype() == float64) {
    (up ? cpu::conv_forward64 : cpu::conv_input_grad64)(
        conv, from.raw<double>(), weights.folded().raw<double>(), to.raw<double>(),
        {raw_or_null<double>(finish.bias), raw_or_null<double>(residual), finish.relu});
    return to;
  }
  const kernels::Finish<float> ending{raw_or_null<float>(finish.bias), raw_or_null<float>(residual), finish.relu};
  if (const ConvKernel::Function* const users = UseKernel::function_for(conv, pass)) {
    (*users)(conv, from.raw<float>(), weights.folded().raw<float>(), to.raw<float>());
    kernels::reference::apply_finish(table_of(to), ending, to.raw<float>());
    return to;
  }
  if (cpu::few_rows::applies(conv) && !weights.scale.defined() && !forced_method()) {
    cpu::few_rows::multiply(conv, pass, from.raw<float>(), weights.folded().raw<float>(), to.raw<float>(), ending);
    return to;
  }
  const Method method = weights.method(conv, pass, from.raw<float>());
  cpu::convolve(conv, pass, method, from.raw<float>(), *weights.packed(conv, pass, method), to.raw<float>(), ending);
  return to;
}

/// Correlates the activity below the weights with the error above them.
inline Tensor weight_pass(const kernels::Conv& conv, const Tensor& below, const Tensor& above, const Shape& shape) {
  const Tensor x = channels_last(below), dy = channels_last(above);
  Tensor dw(shape, x.dtype());
  constexpr kernels::Pass pass = kernels::Pass::WeightGrad;
  if (x.dtype() == float64) {
    kernels::cpu::conv_weight_grad64(conv, x.raw<double>(), dy.raw<double>(), dw.raw<double>());
  } else if (const ConvKernel::Function* const users = UseKernel::function_for(conv, pass)) {
    (*users)(conv, x.raw<float>(), dy.raw<float>(), dw.raw<float>());
  } else {
    kernels::cpu::weight_grad(conv, kernels::cpu::choose_method(conv, pass), x.raw<float>(), dy.raw<float>(),
                              dw.raw<float>());
  }
  return dw;
}

inline Tensor channel_sums(const Tensor& x) {
  Tensor sums({x.size(1)}, x.dtype());
  with_float(x.dtype(),
             [&]<class T>() { kernels::channel_sums(table_of(x), channels_last(x).raw<T>(), sums.raw<T>()); });
  return sums;
}

}  // namespace gestalt::detail
