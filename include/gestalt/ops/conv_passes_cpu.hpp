#pragma once

// The CPU's side of conv_passes.hpp.

#include <gestalt/kernels/cpu/conv.hpp>
#include <gestalt/kernels/cpu/conv64.hpp>
#include <gestalt/kernels/cpu/few_rows.hpp>
#include <gestalt/ops/conv_passes.hpp>

#include <memory>

// NOLINTBEGIN(misc-definitions-in-headers): see core/linkage.hpp
namespace gestalt::detail {

inline Method method_for(const Weights& weights, const kernels::Conv& conv, kernels::Pass pass,
                         const float* source = nullptr) {
  const Method best = kernels::cpu::choose_method(conv, pass, source);
  return weights.exact_ties && pass == kernels::Pass::Forward && (best == Method::Winograd || best == Method::Scatter)
             ? Method::Direct
             : best;
}

/// Packed once, and kept with the weight until it or its scale changes.
inline std::shared_ptr<const kernels::cpu::PackedWeights> packed(const Weights& weights, const kernels::Conv& conv,
                                                                 kernels::Pass pass, Method method) {
  Storage::Key key{};
  std::ranges::copy(kernels::cpu::packing_key(conv, method), key.begin());
  key.back() = weights.scale.defined() ? weights.scale.storage().rely_on() : 0;
  const auto what =
      pass == kernels::Pass::Forward ? Storage::Derived::ForwardWeights : Storage::Derived::BackwardWeights;
  return weights.weight.storage().derived(
      what, key, [&] { return kernels::cpu::pack(conv, pass, method, weights.folded().raw<float>()); });
}

GESTALT_ONCE void conv_pass_on_cpu(const kernels::Conv& conv, kernels::Pass pass, const Tensor& from,
                                   const Weights& weights, const Tensor& to, const Finish& finish) {
  namespace cpu = kernels::cpu;
  if (from.dtype() == float64) {
    return (pass == kernels::Pass::Forward ? cpu::conv_forward64 : cpu::conv_input_grad64)(
        conv, from.raw<double>(), weights.folded().raw<double>(), to.raw<double>(), finish.as<double>());
  }
  if (cpu::few_rows::applies(conv) && !weights.scale.defined() && !forced_method()) {
    return cpu::few_rows::multiply(conv, pass, from.raw<float>(), weights.folded().raw<float>(), to.raw<float>(),
                                   finish.as<float>());
  }
  const Method method = method_for(weights, conv, pass, from.raw<float>());
  cpu::convolve(conv, pass, method, from.raw<float>(), *packed(weights, conv, pass, method), to.raw<float>(),
                finish.as<float>());
}

GESTALT_ONCE void weight_pass_on_cpu(const kernels::Conv& conv, const Tensor& x, const Tensor& dy, const Tensor& dw) {
  namespace cpu = kernels::cpu;
  if (x.dtype() == float64) return cpu::conv_weight_grad64(conv, x.raw<double>(), dy.raw<double>(), dw.raw<double>());
  cpu::weight_grad(conv, cpu::choose_method(conv, kernels::Pass::WeightGrad), x.raw<float>(), dy.raw<float>(),
                   dw.raw<float>());
}

}  // namespace gestalt::detail
// NOLINTEND(misc-definitions-in-headers)
