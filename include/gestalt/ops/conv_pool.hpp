#pragma once

// conv2d, max_pool2d and relu as one op, over whole images or over those parts that differ from a flat background.
// Layers choose it; the result is that of the separate ops.

#include <gestalt/core/linkage.hpp>
#include <gestalt/ops/conv.hpp>
#include <gestalt/ops/conv_pool_card.hpp>
#include <gestalt/ops/pool.hpp>

#include <memory>
#include <optional>
#include <span>
#include <vector>

namespace gestalt::kernels::cpu {
class Foreground;
struct PixelMap;
}  // namespace gestalt::kernels::cpu

namespace gestalt::detail {

/// A tensor, or, while there is a map, only the table of its distinct pixels: see kernels/cpu/flat.hpp.
struct Images {
  Tensor values;
  std::shared_ptr<const kernels::cpu::PixelMap> map{};

  GESTALT_ONCE static Images of(const kernels::cpu::Foreground& foreground, std::span<const Index> chosen);
  GESTALT_ONCE Shape shape() const;
  GESTALT_ONCE Tensor whole() const;
};

/// One convolution layer and what follows it.
struct Stage {
  Weights weights;
  Tensor bias;
  ConvOptions options;
  std::optional<PoolOptions> pooling{};
  Fused ending{};

  Images apply(const Images& x) const {
    const Projection projection = plan_conv(x.shape(), weights.weight, options);
    projection.check(x.values, weights.weight, bias, options.feedback);
    const kernels::Pool pool = plan_pool("max_pool2d", projection.output, pooling.value_or(PoolOptions{1}));
    const Device device = device_of(x.values, weights.weight, bias);
    const bool can_fuse = x.values.dtype() == float32 && !ending.residual.defined() && !UseKernel::active(device);
    if (can_fuse && device == Device::Cuda && pooling && kernels::backend().can_pool(projection.conv, pool))
      return {pooled_on_card(projection, pool, x.whole(), weights, bias, options.feedback, ending.relu)};
    if (can_fuse && device == Device::Cpu) {
      if (const std::optional<Images> y = fused_on_cpu(x, projection.conv, pool)) return *y;
    }
    if (!pooling) return {projection.apply(x.whole(), weights, bias, options.feedback, ending)};
    return {max_pool(projection.apply(x.whole(), weights, bias, options.feedback, {}), *pooling, ending.relu)};
  }

  GESTALT_ONCE bool sees_flat_background(const Tensor& x) const;
  /// Nothing, where that would not pay.
  GESTALT_ONCE std::optional<Images> fused_on_cpu(const Images& x, const kernels::Conv& conv,
                                                  const kernels::Pool& pool) const;
};

}  // namespace gestalt::detail

#ifndef GESTALT_COMPILED
#include <gestalt/ops/conv_pool_cpu.hpp>
#endif
