#pragma once

// The three passes of convolution and dense layers in float32. The method depends on the shape, the data and the
// instruction set, and never on timing or threads, so results repeat.

#include <gestalt/kernels/cpu/conv_depthwise.hpp>
#include <gestalt/kernels/cpu/conv_direct.hpp>
#include <gestalt/kernels/cpu/conv_rewrite.hpp>
#include <gestalt/kernels/cpu/conv_scatter.hpp>
#include <gestalt/kernels/cpu/conv_small_tiles.hpp>
#include <gestalt/kernels/cpu/conv_sparse.hpp>
#include <gestalt/kernels/cpu/conv_weight_grad.hpp>
#include <gestalt/kernels/cpu/conv_winograd.hpp>
#include <gestalt/kernels/cpu/method.hpp>

#include <algorithm>

namespace gestalt::kernels::cpu {

/// Whether a method can compute a pass at all.
inline bool applies(Method method, const Conv& conv, Pass pass) {
  switch (method) {
    case Method::Direct: return true;
    case Method::Sparse: return sparse::applies(conv, pass);
    case Method::Winograd: return winograd::applies(conv);
    case Method::SmallTiles: return pass != Pass::WeightGrad && small_tiles::applies(conv);
    case Method::Scatter: return pass == Pass::InputGrad ? conv.groups == 1 : can_mirror(conv);
    case Method::Depthwise: return conv.groups > 1 && conv.group_in() == 1 && conv.group_out() == 1;
    case Method::Merged: return merged(conv).groups < conv.groups;
    case Method::Joined: return pass != Pass::InputGrad && joined(conv).out_channels > conv.out_channels;
    case Method::BFloat16:
      return has_bfloat16() &&
             (pass == Pass::WeightGrad || (pass == Pass::Forward ? conv.group_in() : conv.group_out()) % 2 == 0);
  }
  return false;
}

/// Rounding is a pass of its own, so each rounded value must then meet enough others.
inline bool bfloat16_pays(const Conv& conv, Pass pass) {
  const Index per_input = conv.group_out() * conv.taps() / (conv.y.stride * conv.x.stride);
  const Index per_output = conv.group_in() * conv.taps();
  if (pass == Pass::WeightGrad) return conv.batch >= 4 && std::min(per_input, per_output) >= 100;
  return (pass == Pass::Forward ? per_input : per_output) >= 48;
}

/// Its patches are added up one by one, which only a nearly empty vector of channels makes worth while.
inline bool scatter_pays(const Conv& conv, Pass pass) {
  if (conv.taps() == 1) return false;
  if (pass == Pass::InputGrad) return 2 * conv.in_channels < active_lanes();
  return 2 * conv.out_channels < active_lanes() && conv.in_channels >= active_lanes();
}

/// `source` is what the pass reads, to count its zeros. It may be null.
inline Method choose_method(const Conv& conv, Pass pass, const float* source = nullptr) {
  const auto can = [&](Method method) { return applies(method, conv, pass); };
  if (const auto forced = forced_method()) return can(*forced) ? *forced : Method::Direct;
  if (can(Method::Depthwise)) return Method::Depthwise;
  if (can(Method::Merged) && conv.taps() > 1) return Method::Merged;
  if (can(Method::Scatter) && scatter_pays(conv, pass)) return Method::Scatter;
  if (can(Method::Joined) && conv.x.kernel > 2 * conv.x.stride) return Method::Joined;
  const bool halved = active_precision() == Precision::BFloat16 && can(Method::BFloat16) && bfloat16_pays(conv, pass);
  // Winograd's method waits on memory more than its count shows, and bfloat16 is twice as fast only in wide layers.
  const double to_beat = halved && std::max(conv.in_channels, conv.out_channels) >= 64 ? 0.5 : 0.8;
  const double large_cost = can(Method::Winograd) ? winograd::relative_cost(conv, pass) : 1,
               small_cost = can(Method::SmallTiles) ? small_tiles::relative_cost(conv, pass) : 1;
  if (std::min(large_cost, small_cost) < to_beat)
    return small_cost < large_cost ? Method::SmallTiles : Method::Winograd;
  if (halved) return Method::BFloat16;
  return source != nullptr && can(Method::Sparse) && sparse::pays(conv, pass, source) ? Method::Sparse : Method::Direct;
}

/// All that the packed form of a weight depends on. The sparse method reads the direct one's, so that it can be chosen
/// afresh for each input.
inline std::array<Index, 7> packing_key(const Conv& given, Method method) {
  const Conv conv = method == Method::Joined ? joined(given) : given;
  return {static_cast<Index>(active_isa()),
          static_cast<Index>(method == Method::Sparse ? Method::Direct : method),
          conv.groups,
          conv.out_channels,
          conv.taps(),
          conv.y.stride,
          method == Method::Winograd && winograd::retraces(conv)};
}

/// For the methods that run another convolution in this one's place.
inline Rewritten rewrite(const Conv& conv, Method method) {
  if (method == Method::Scatter) return mirror_weights(conv);
  return method == Method::Merged ? merge_weights(conv) : join_weights(conv);
}

/// For the forward pass or the input gradient. They serve any convolution with the same `packing_key`.
inline PackedWeights pack(const Conv& conv, Pass pass, Method method, const float* w) {
  const auto pack_direct = pass == Pass::Forward ? pack_forward : pack_backward;
  if (method == Method::Merged || method == Method::Joined || (method == Method::Scatter && pass == Pass::Forward)) {
    const Rewritten other = rewrite(conv, method);
    return (method == Method::Scatter ? pack_patches : pack_direct)(other.conv, other.weights_from(w).data());
  }
  if (method == Method::Scatter) return pack_patches(conv, w);
  if (method == Method::Depthwise) return depthwise::pack(conv, w);
  PackedWeights direct = pack_direct(conv, w);
  if (method == Method::Winograd) return winograd::pack(conv, pass, direct);
  if (method == Method::SmallTiles) return small_tiles::pack(direct, pass);
  if (method == Method::BFloat16) return pair_sources(direct);
  return direct;
}

/// From x to y, or from dy to dx.
inline void convolve(const Conv& conv, Pass pass, Method method, const float* source, const PackedWeights& weights,
                     float* target, const Finish<float>& finish = {}) {
  if (conv.batch == 0) return;
  if (method == Method::Winograd) return winograd::TiledConv(conv, pass, weights).run(source, target, finish);
  if (method == Method::SmallTiles) return small_tiles::convolve(conv, pass, source, weights, target, finish);
  const bool forward = pass == Pass::Forward;
  if (method == Method::Scatter)
    return scatter_input_grad(forward ? mirrored(conv) : conv, source, weights, target, finish);
  // Zero times NaN is NaN, so only finite weights may be skipped.
  if (method == Method::Sparse && sparse::all_finite(weights))
    return sparse::multiply(conv.in_pixels(), source, weights, target, finish);
  if (method == Method::Joined) {
    std::vector<float> bias(weights.targets);
    for (Index c = 0; finish.bias != nullptr && c < weights.targets; ++c) bias[c] = finish.bias[c % conv.out_channels];
    return DirectConv(forward_stencil(joined(conv)), weights)
        .run(source, target, {bias.data(), finish.residual, finish.relu});
  }
  const Stencil stencil = forward ? forward_stencil(conv) : backward_stencil(conv);
  if (method == Method::Depthwise) return depthwise::convolve(stencil, source, weights, target, finish);
  const Index values = forward ? conv.in_pixels() * conv.in_channels : conv.out_pixels() * conv.out_channels;
  DirectConv(stencil, weights).run(weights.paired ? pair_channels(source, values).data() : source, target, finish);
}

inline void weight_grad(const Conv& conv, Method method, const float* x, const float* dy, float* dw) {
  if (conv.batch == 0) return std::fill(dw, dw + conv.weights(), 0.0F);
  if (method == Method::Winograd) return winograd::weight_grad(conv, x, dy, dw);
  if (method == Method::Depthwise) return depthwise::weight_grad(conv, x, dy, dw);
  if (method == Method::Scatter || method == Method::Merged || method == Method::Joined) {
    const Rewritten other = rewrite(conv, method);
    if (method == Method::Scatter) std::swap(x, dy);
    std::vector<float> own(other.conv.weights());
    direct_weight_grad(other.conv, x, dy, own.data(), false);
    return other.gradient_back(own, dw);
  }
  if (method != Method::BFloat16) return direct_weight_grad(conv, x, dy, dw, false);
  Conv halved = conv;
  halved.batch = ceil_div(conv.batch, 2);
  direct_weight_grad(halved, pair_images(x, conv.batch, conv.y.in * conv.x.in * conv.in_channels).data(),
                     pair_images(dy, conv.batch, conv.y.out * conv.x.out * conv.out_channels).data(), dw, true);
}

}  // namespace gestalt::kernels::cpu
