#pragma once

// conv2d, max_pool2d and relu as one op, over whole images or over those parts that differ from a flat background.
// Layers choose it; the result is that of the separate ops.

#include <gestalt/kernels/cpu/flat_windows.hpp>
#include <gestalt/ops/conv.hpp>
#include <gestalt/ops/conv_pool_card.hpp>
#include <gestalt/ops/pool.hpp>

#include <memory>
#include <numeric>
#include <optional>
#include <span>
#include <vector>

namespace gestalt::detail {

/// A tensor, or, while there is a map, only the table of its distinct pixels: see kernels/cpu/flat.hpp.
struct Images {
  Tensor values;
  std::shared_ptr<const kernels::cpu::PixelMap> map{};

  static Images of(const kernels::cpu::Foreground& foreground, std::span<const Index> chosen) {
    const auto map = std::make_shared<kernels::cpu::PixelMap>(foreground.map_of(chosen));
    const Tensor table({map->table_rows(), map->channels, 1, 1}, float32, Layout::ChannelsLast);
    foreground.write_table(chosen, *map, table.raw<float>());
    return {table, map};
  }

  Shape shape() const { return map ? Shape{map->images(), map->channels, map->height, map->width} : values.shape(); }

  Tensor whole() const {
    if (!map) return values;
    const Tensor images(shape(), float32, Layout::ChannelsLast);
    kernels::cpu::expand(*map, values.raw<float>(), images.raw<float>());
    const auto to_table = [pixels = map, table = values.shape()](const Tensor& error) {
      Tensor sums(table, float32, Layout::ChannelsLast);
      kernels::cpu::expand_grad(*pixels, channels_last(error).raw<float>(), sums.raw<float>());
      return sums;
    };
    return record("expand background", images, {{values, to_table}});
  }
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
    const kernels::cpu::ConvPool both{projection.conv,
                                      plan_pool("max_pool2d", projection.output, pooling.value_or(PoolOptions{1}))};
    const Device device = device_of(x.values, weights.weight, bias);
    const bool can_fuse = x.values.dtype() == float32 && !ending.residual.defined() && !UseKernel::active(device);
    if (can_fuse && device == Device::Cuda && pooling && kernels::backend().can_pool(both.conv, both.pool))
      return {pooled_on_card(projection, both.pool, x.whole(), weights, bias, options.feedback, ending.relu)};
    if (can_fuse && device == Device::Cpu && kernels::cpu::ConvPool::pays(both.conv)) {
      if (const std::optional<Images> y = skip_background(x, both)) return *y;
      if (pooling) return {fused(std::make_shared<kernels::cpu::ImagePieces>(both), x.whole())};
    }
    if (!pooling) return {projection.apply(x.whole(), weights, bias, options.feedback, ending)};
    return {max_pool(projection.apply(x.whole(), weights, bias, options.feedback, {}), *pooling, ending.relu)};
  }

  bool sees_flat_background(const Tensor& x) const {
    if (!pooling || x.dtype() != float32 || device_of(x, weights.weight) != Device::Cpu) return false;
    const kernels::Conv conv = plan_conv(x.shape(), weights.weight, options).conv;
    return kernels::cpu::find_background(conv, x.raw<float>(), x.layout()).has_value();
  }

  /// Errors at the background's places are only ever known as a sum, so the images may not need a gradient.
  std::optional<Images> skip_background(Images x, const kernels::cpu::ConvPool& both) const {
    namespace cpu = kernels::cpu;
    if (both.pool.y.padding + both.pool.x.padding > 0 || forced_method()) return std::nullopt;
    if (!x.map) {
      if (needs_grad(x.values)) return std::nullopt;
      const std::optional<Index> background = cpu::find_background(both.conv, x.values.raw<float>(), x.values.layout());
      if (!background) return std::nullopt;
      const Tensor images = channels_last(x.values);
      const Index channels = both.conv.in_channels;
      cpu::Foreground foreground({both.conv.y.in, both.conv.x.in},
                                 {images.raw<float>() + *background * channels, static_cast<std::size_t>(channels)});
      foreground.add(images.raw<float>(), both.conv.batch);
      std::vector<Index> all(both.conv.batch);
      std::iota(all.begin(), all.end(), 0);
      x = Images::of(foreground, all);
    }
    const auto windows = std::make_shared<cpu::TouchedWindows>(x.map, both);
    if (!windows->pays()) return std::nullopt;
    return Images{fused(windows, x.values), windows->output()};
  }

  Tensor fused(const std::shared_ptr<const kernels::cpu::Pieces>& pieces, const Tensor& x) const {
    const kernels::Conv& conv = pieces->whole.conv;
    const Tensor& w = weights.weight;
    const Winners winners(pieces->whole.pool, Device::Cpu);
    const Tensor y = pool_output(pieces->whole.pool, x), input = channels_last(x);
    const Method method =
        pieces->reads_weights_itself() ? Method::Direct : weights.method(conv, kernels::Pass::Forward);
    pieces->forward(input.raw<float>(), {method, *weights.packed(conv, kernels::Pass::Forward, method),
                                         address_or_null<float>(bias), ending.relu, y.raw<float>(), winners.data()});
    const Saved back = needs_grad(x) ? Saved(options.feedback.defined() ? options.feedback : w) : Saved();
    return record(
        "conv2d + max_pool2d", y, {x, w, bias},
        Rule{pieces, winners, needs_grad(w) ? Saved(input) : Saved(), back, weights.scale, x.shape(), w.shape()});
  }

  /// The backward rule, for the inputs x, weight and bias.
  struct Rule {
    std::shared_ptr<const kernels::cpu::Pieces> pieces;
    Winners winners;
    Saved x, back;
    Tensor scale;
    Shape x_shape, w_shape;

    Errors operator()(const Tensor& error, const std::vector<bool>& wanted) const {
      const kernels::Conv& conv = pieces->whole.conv;
      const Tensor dy = channels_last(error),
                   dx = wanted[0] ? Tensor(x_shape, float32, Layout::ChannelsLast) : Tensor();
      const Tensor dw = wanted[1] ? Tensor(w_shape) : Tensor(), db = wanted[2] ? Tensor({conv.out_channels}) : Tensor();
      const Method method =
          pieces->reads_weights_itself() ? Method::Direct : kernels::cpu::choose_method(conv, kernels::Pass::InputGrad);
      const auto packed = wanted[0] ? Weights{*back, scale}.packed(conv, kernels::Pass::InputGrad, method) : nullptr;
      kernels::cpu::ConvPoolBackward pass{dy.raw<float>(),
                                          winners.data(),
                                          method,
                                          packed.get(),
                                          address_or_null<float>(dw),
                                          address_or_null<float>(db),
                                          pieces->tasks(),
                                          conv.weights(),
                                          conv.out_channels};
      pieces->backward(wanted[1] ? (*x).raw<float>() : nullptr, pass, address_or_null<float>(dx));
      pass.finish();
      return {dx, dw, db};
    }
  };
};

}  // namespace gestalt::detail
