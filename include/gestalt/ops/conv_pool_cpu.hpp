#pragma once

// The CPU's side of conv_pool.hpp.

#include <gestalt/kernels/cpu/flat_windows.hpp>
#include <gestalt/ops/conv_passes_cpu.hpp>
#include <gestalt/ops/conv_pool.hpp>

// NOLINTBEGIN(misc-definitions-in-headers): see core/linkage.hpp
namespace gestalt::detail {

GESTALT_ONCE Images Images::of(const kernels::cpu::Foreground& foreground, std::span<const Index> chosen) {
  const auto map = std::make_shared<kernels::cpu::PixelMap>(foreground.map_of(chosen));
  const Tensor table({map->table_rows(), map->channels, 1, 1}, float32, Layout::ChannelsLast);
  foreground.write_table(chosen, *map, table.raw<float>());
  return {table, map};
}

GESTALT_ONCE Shape Images::shape() const {
  return map ? Shape{map->images(), map->channels, map->height, map->width} : values.shape();
}

GESTALT_ONCE Tensor Images::whole() const {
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

/// The backward rule, for the inputs x, weight and bias.
struct ConvPoolRule {
  std::shared_ptr<const kernels::cpu::Pieces> pieces;
  Winners winners;
  Saved x, back;
  Tensor scale;
  Shape x_shape, w_shape;

  Errors operator()(const Tensor& error, const std::vector<bool>& wanted) const {
    const kernels::Conv& conv = pieces->whole.conv;
    const Tensor dy = channels_last(error), dx = wanted[0] ? Tensor(x_shape, float32, Layout::ChannelsLast) : Tensor();
    const Tensor dw = wanted[1] ? Tensor(w_shape) : Tensor(), db = wanted[2] ? Tensor({conv.out_channels}) : Tensor();
    const Method method =
        pieces->reads_weights_itself() ? Method::Direct : kernels::cpu::choose_method(conv, kernels::Pass::InputGrad);
    const auto weights = wanted[0] ? packed({*back, scale}, conv, kernels::Pass::InputGrad, method) : nullptr;
    kernels::cpu::ConvPoolBackward pass{dy.raw<float>(),
                                        winners.data(),
                                        method,
                                        weights.get(),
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

inline Tensor run_pieces(const Stage& stage, const std::shared_ptr<const kernels::cpu::Pieces>& pieces,
                         const Tensor& x) {
  const auto& [weights, bias, options, pooling, ending] = stage;
  const kernels::Conv& conv = pieces->whole.conv;
  const Tensor& w = weights.weight;
  const Winners winners(pieces->whole.pool, Device::Cpu);
  const Tensor y = pool_output(pieces->whole.pool, x), input = channels_last(x);
  const Method method =
      pieces->reads_weights_itself() ? Method::Direct : method_for(weights, conv, kernels::Pass::Forward);
  pieces->forward(input.raw<float>(), {method, *packed(weights, conv, kernels::Pass::Forward, method),
                                       address_or_null<float>(bias), ending.relu, y.raw<float>(), winners.data()});
  const Saved back = needs_grad(x) ? Saved(options.feedback.defined() ? options.feedback : w) : Saved();
  return record(
      "conv2d + max_pool2d", y, {x, w, bias},
      ConvPoolRule{pieces, winners, needs_grad(w) ? Saved(input) : Saved(), back, weights.scale, x.shape(), w.shape()});
}

/// Errors at the background's places are only ever known as a sum, so the images may not need a gradient.
inline std::optional<Images> skip_background(const Stage& stage, Images x, const kernels::cpu::ConvPool& both) {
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
    x = Images::of(foreground, counting(both.conv.batch));
  }
  const auto windows = std::make_shared<cpu::TouchedWindows>(x.map, both);
  if (!windows->pays()) return std::nullopt;
  return Images{run_pieces(stage, windows, x.values), windows->output()};
}

GESTALT_ONCE std::optional<Images> Stage::fused_on_cpu(const Images& x, const kernels::Conv& conv,
                                                       const kernels::Pool& pool) const {
  if (!kernels::cpu::ConvPool::pays(conv)) return std::nullopt;
  if (std::optional<Images> y = skip_background(*this, x, {conv, pool}); y || !pooling) return y;
  return Images{
      run_pieces(*this, std::make_shared<kernels::cpu::ImagePieces>(kernels::cpu::ConvPool{conv, pool}), x.whole())};
}

GESTALT_ONCE bool Stage::sees_flat_background(const Tensor& x) const {
  if (!pooling || x.dtype() != float32 || device_of(x, weights.weight) != Device::Cpu) return false;
  const kernels::Conv conv = plan_conv(x.shape(), weights.weight, options).conv;
  return kernels::cpu::find_background(conv, x.raw<float>(), x.layout()).has_value();
}

}  // namespace gestalt::detail
// NOLINTEND(misc-definitions-in-headers)
