#pragma once

// conv2d, max_pool2d and relu as one kernel on the card, so that the map between them is never written.

#include <gestalt/ops/pool.hpp>
#include <gestalt/ops/projection.hpp>

namespace gestalt::detail {

inline Tensor pooled_on_card(const Projection& projection, const kernels::Pool& pool, const Tensor& x,
                             const Weights& weights, const Tensor& bias, const Tensor& feedback, bool relu) {
  const Tensor& w = weights.weight;
  const Tensor input = channels_last(x.on(Device::Cuda)), y = pool_output(pool, input);
  const Winners winners(pool, Device::Cuda);
  kernels::backend().conv_pool(projection.conv, input.address<float>(), weights.for_card().address<float>(),
                               {address_or_null<float>(bias.on(Device::Cuda)), nullptr, relu}, y.address<float>(),
                               winners.data());

  const auto rule = [conv = projection.conv, pool, winners, below = needs_grad(w) ? Saved(input) : Saved(),
                     back = needs_grad(x) ? Saved(feedback.defined() ? feedback : w) : Saved(), scale = weights.scale,
                     x_shape = x.shape(), w_shape = w.shape()](const Tensor& error, const std::vector<bool>& wanted) {
    // A first layer's weights can take their errors straight from the winners.
    if (!wanted[0] && wanted[1] && kernels::backend().is_thin(conv)) {
      const Tensor dw = error.blank(w_shape, Layout::ChannelsLast), db = error.blank({conv.out_channels});
      kernels::backend().conv_pool_weight_grad(conv, (*below).address<float>(), channels_last(error).address<float>(),
                                               winners.data(), dw.address<float>(), db.address<float>());
      return Errors{{}, dw, db};
    }
    const Tensor dy = winners.spread(pool, error);
    return Errors{wanted[0] ? conv_pass(conv, Direction::Down, dy, {*back, scale}, x_shape) : Tensor(),
                  wanted[1] ? weight_pass(conv, *below, dy, w_shape) : Tensor(),
                  wanted[2] ? channel_sums(dy) : Tensor()};
  };
  return record("conv2d + max_pool2d", y, {x, w, bias}, rule);
}

}  // namespace gestalt::detail
