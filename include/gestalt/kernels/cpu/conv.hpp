#pragma once

// The three passes of convolution and dense layers in float32. Each picks its method from the shape alone.

#include <gestalt/kernels/cpu/conv_direct.hpp>
#include <gestalt/kernels/cpu/conv_scatter.hpp>
#include <gestalt/kernels/cpu/conv_weight_grad.hpp>

#include <algorithm>

namespace gestalt::kernels::cpu {

inline bool scatters_input_grad(const Conv& conv) {
  return conv.groups == 1 && conv.taps() > 1 && 2 * conv.in_channels < active_lanes();
}

/// Packed weights depend on the weights' shape, the groups and the instruction set, but not on the image.
inline PackedWeights pack_for_input_grad(const Conv& conv, const float* w) {
  return scatters_input_grad(conv) ? pack_patches(conv, w) : pack_backward(conv, w);
}

/// `weights` come from pack_forward.
inline void conv_forward(const Conv& conv, const float* x, const PackedWeights& weights, float* y,
                         const Finish<float>& finish = {}) {
  if (conv.batch == 0) return;
  DirectConv(forward_stencil(conv), weights).run(x, y, finish);
}

/// `weights` come from pack_for_input_grad.
inline void conv_input_grad(const Conv& conv, const float* dy, const PackedWeights& weights, float* dx,
                            const Finish<float>& finish = {}) {
  if (conv.batch == 0) return;
  if (scatters_input_grad(conv)) return scatter_input_grad(conv, dy, weights, dx, finish);
  DirectConv(backward_stencil(conv), weights).run(dy, dx, finish);
}

inline void conv_weight_grad(const Conv& conv, const float* x, const float* dy, float* dw) {
  if (conv.batch == 0) {
    std::fill_n(dw, conv.weights(), 0.0F);
  } else {
    direct_weight_grad(conv, x, dy, dw);
  }
}

}  // namespace gestalt::kernels::cpu
