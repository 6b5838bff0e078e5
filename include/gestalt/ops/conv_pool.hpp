#pragma once

// conv2d, max_pool2d and perhaps relu as one op. Layers choose it; the result is that of the separate ops.

#include <gestalt/kernels/cpu/conv_pool.hpp>
#include <gestalt/ops/conv.hpp>
#include <gestalt/ops/pool.hpp>

namespace gestalt::detail {

inline Tensor conv_pool(const Tensor& x, const Weights& weights, const Tensor& bias, const ConvOptions& options,
                        const PoolOptions& pooling, bool relu) {
  const Tensor& w = weights.weight;
  const Projection projection = plan_conv(x, w, options);
  projection.check(x, w, bias, options.feedback);
  const kernels::Conv conv = projection.conv;
  const kernels::Pool pool = plan_pool("max_pool2d", projection.output, pooling);
  const kernels::cpu::ConvPool kernel(conv, pool);
  if (x.dtype() != float32 || !kernel.pays()) {
    return max_pool(projection.apply(x, weights, bias, options.feedback, {}), pooling, relu);
  }

  const Winners winners = make_winners(pool);
  const Tensor y = pool_output(pool, float32);
  kernel.forward(channels_last(x).raw<float>(), *weights.packed(conv, Direction::Up), raw_or_null<float>(bias), relu,
                 y.raw<float>(), winners->data());

  const Saved input = needs_grad(w) ? Saved(x) : Saved();
  const Saved back = needs_grad(x) ? Saved(options.feedback.defined() ? options.feedback : w) : Saved();
  const std::vector<Shape> shapes{x.shape(), w.shape(), {conv.out_channels}};
  return record("conv2d + max_pool2d", y, {x, w, bias},
                [=, scale = weights.scale](const Tensor& error, const std::vector<bool>& wanted) {
                  Errors errors(3);
                  for (std::size_t i = 0; i < errors.size(); ++i) {
                    if (wanted[i])
                      errors[i] = Tensor(shapes[i], float32, i == 0 ? Layout::ChannelsLast : Layout::RowMajor);
                  }
                  const auto packed = wanted[0] ? Weights{*back, scale}.packed(conv, Direction::Down) : nullptr;
                  kernel.backward(channels_last(error).raw<float>(), winners->data(),
                                  raw_or_null<float>(wanted[1] ? channels_last(*input) : Tensor()), packed.get(),
                                  raw_or_null<float>(errors[0]), raw_or_null<float>(errors[1]),
                                  raw_or_null<float>(errors[2]));
                  return errors;
                });
}

}  // namespace gestalt::detail
