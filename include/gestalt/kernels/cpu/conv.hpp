#pragma once

// The three passes of convolution and dense layers in float32. The method depends on the shape and the instruction
// set, and never on timing, so results repeat.

#include <gestalt/kernels/cpu/conv_direct.hpp>
#include <gestalt/kernels/cpu/conv_scatter.hpp>
#include <gestalt/kernels/cpu/conv_weight_grad.hpp>
#include <gestalt/kernels/cpu/conv_winograd.hpp>

#include <algorithm>

namespace gestalt::kernels::cpu {

inline Method forward_method(const Conv& conv) {
  return winograd::applies(conv) && winograd::pays(conv) ? Method::Winograd : Method::Direct;
}

inline Method input_grad_method(const Conv& conv) {
  if (conv.groups == 1 && conv.taps() > 1 && 2 * conv.in_channels < active_lanes()) return Method::Scatter;
  return forward_method(conv);
}

inline Method weight_grad_method(const Conv& conv) { return forward_method(conv); }

/// Packed weights serve any batch and image size.
inline PackedWeights pack_for_forward(const Conv& conv, const float* w, Method method) {
  PackedWeights direct = pack_forward(conv, w);
  if (method == Method::Winograd) return winograd::pack(direct, false);
  return direct;
}

inline PackedWeights pack_for_input_grad(const Conv& conv, const float* w, Method method) {
  if (method == Method::Scatter) return pack_patches(conv, w);
  PackedWeights direct = pack_backward(conv, w);
  if (method == Method::Winograd) return winograd::pack(direct, true);
  return direct;
}

inline void conv_forward(const Conv& conv, const float* x, const PackedWeights& weights, float* y,
                         const Finish<float>& finish = {}) {
  if (conv.batch == 0) return;
  if (weights.method == Method::Winograd) return winograd::convolve(conv, x, weights, y, finish);
  DirectConv(forward_stencil(conv), weights).run(x, y, finish);
}

inline void conv_input_grad(const Conv& conv, const float* dy, const PackedWeights& weights, float* dx,
                            const Finish<float>& finish = {}) {
  if (conv.batch == 0) return;
  if (weights.method == Method::Winograd) return winograd::convolve(winograd::reversed(conv), dy, weights, dx, finish);
  if (weights.method == Method::Scatter) return scatter_input_grad(conv, dy, weights, dx, finish);
  DirectConv(backward_stencil(conv), weights).run(dy, dx, finish);
}

inline void conv_weight_grad(const Conv& conv, const float* x, const float* dy, float* dw, Method method) {
  if (conv.batch == 0) {
    std::fill_n(dw, conv.weights(), 0.0F);
  } else if (method == Method::Winograd) {
    winograd::weight_grad(conv, x, dy, dw);
  } else {
    direct_weight_grad(conv, x, dy, dw);
  }
}

}  // namespace gestalt::kernels::cpu
