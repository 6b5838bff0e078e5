#pragma once

#include <gestalt/ops/projection.hpp>

#include <optional>

namespace gestalt {

struct BatchNormOptions {
  /// Normalise by the batch's own statistics, and move the running ones towards them.
  bool training = false;
  double momentum = 0.1;
  double epsilon = 1e-5;
};

namespace detail {

/// Each is [channels]. The weight and the bias may be undefined, and in training the running statistics too.
struct NormTensors {
  Tensor running_mean, running_var, weight, bias;

  void check(const Tensor& x, const BatchNormOptions& options) const {
    require_floats("batch_norm", x, running_mean, running_var, weight, bias);
    require((x.rank() == 2 || x.rank() == 4) && x.size(1) > 0,
            "batch_norm: needs shape [batch, channels] or [batch, channels, height, width], got ", x.shape());
    for (const Tensor* const each : {&running_mean, &running_var, &weight, &bias}) {
      if (!each->defined()) continue;
      require(each->shape() == Shape{x.size(1)}, "batch_norm: has values of shape ", each->shape(),
              " for the channels, but got an input of shape ", x.shape());
    }
    require(options.epsilon >= 0 && 0 <= options.momentum && options.momentum <= 1,
            "batch_norm: needs epsilon >= 0 and a momentum from 0 to 1, got ", options.epsilon, " and ",
            options.momentum);
    require(!options.training || table_of(x).rows > 1,
            "batch_norm: training needs more than one value for each channel, got shape ", x.shape());
    require(options.training || (running_mean.defined() && running_var.defined()),
            "batch_norm: needs running statistics when not training");
    for (const Tensor* const running : {&running_mean, &running_var}) {
      require(!options.training || !running->defined() ||
                  running->device() == device_of(x, weight, bias, running_mean, running_var),
              "batch_norm: trains on cuda, but its running statistics are on the cpu; move them, or their network, ",
              "with .to(gestalt::Device::Cuda)");
    }
  }
};

/// What the forward pass applies to each channel, and the backward pass needs again.
struct NormChannels {
  Tensor mean, inverse_deviation, scale;

  NormChannels(const Tensor& x, const NormTensors& norm, const BatchNormOptions& options)
      : mean(x.blank({x.size(1)})), inverse_deviation(x.blank({x.size(1)})), scale(x.blank({x.size(1)})) {
    const Tensor weight = norm.weight.on(x.device());
    const Tensor running_mean = norm.running_mean.on(x.device()), running_var = norm.running_var.on(x.device());
    const auto rows = static_cast<double>(table_of(x).rows);
    with_kernels(x, [&]<class T>(Kernels<T>& run) {
      run.norm_forward(table_of(x), x.address<T>(), options.training,
                       {address_or_null<T>(weight), address_or_null<T>(running_mean), address_or_null<T>(running_var),
                        mean.address<T>(), inverse_deviation.address<T>(), scale.address<T>(), T(options.epsilon),
                        T(1 - options.momentum), T(options.momentum), T(rows / (rows - 1))});
    });
    for (const Tensor& running : {running_mean, running_var}) {
      if (options.training && running.defined()) running.storage().mark_changed();
    }
  }

  template <class T>
  kernels::Normal<T> normal() const {
    return {mean.address<T>(), scale.address<T>()};
  }
};

/// The backward rule, for the inputs x, weight, bias and residual.
struct NormRule {
  Saved x;
  std::optional<Gate> gate;
  NormChannels channels;
  bool training;

  Errors operator()(const Tensor& error, const std::vector<bool>& wanted) const {
    const Tensor spare = room_for_result(error, Layout::ChannelsLast);
    const Tensor input = channels_last((*x).on(error.device())), dy = channels_last(error);
    const Tensor dx = wanted[3] ? input.blank(input.shape(), Layout::ChannelsLast) : spare;
    const Tensor passed = wanted[3] ? spare : Tensor();
    const auto per_channel = [&] { return input.blank({input.size(1)}); };
    const Tensor to_weight = per_channel(), to_bias = per_channel(), offset = per_channel(), slope = per_channel();
    const kernels::Table table = table_of(input);
    const bool needs_sums = training || wanted[1] || wanted[2];
    with_kernels(error, [&]<class T>(Kernels<T>& run) {
      const kernels::Gated<T> gated = gate ? gate->over<T>(dy) : kernels::Gated<T>{dy.address<T>()};
      run.norm_backward({needs_sums ? table.rows : 0, table.channels}, gated, input.address<T>(),
                        {channels.mean.address<T>(), channels.inverse_deviation.address<T>(), to_weight.address<T>(),
                         to_bias.address<T>(), offset.address<T>(), slope.address<T>(),
                         T(1 / static_cast<double>(table.rows)), training});
      run.normalize_grad(table, gated, input.address<T>(), channels.normal<T>(), offset.address<T>(),
                         slope.address<T>(), dx.address<T>(), address_or_null<T>(passed));
    });
    return {dx, to_weight, to_bias, passed};
  }
};

inline Tensor batch_norm(const Tensor& x, const NormTensors& norm, const BatchNormOptions& options,
                         const Fused& fused) {
  norm.check(x, options);
  require_floats("batch_norm", x, fused.residual);
  if (!fused.fits(x.shape())) return fused.apply_separately(batch_norm(x, norm, options, {}));
  const Device device = device_of(x, norm.running_mean, norm.running_var, norm.weight, norm.bias, fused.residual);
  const Tensor input = channels_last(x.on(device)), residual = channels_last(fused.residual.on(device));
  const Tensor bias = norm.bias.on(device), y = input.blank(x.shape(), Layout::ChannelsLast);
  const NormChannels channels(input, norm, options);
  const auto gate = fused.relu && !NoGrad::active() ? std::optional(Gate(y)) : std::nullopt;
  with_kernels(y, [&]<class T>(Kernels<T>& run) {
    run.normalize(table_of(x), input.address<T>(), channels.normal<T>(),
                  {address_or_null<T>(bias), address_or_null<T>(residual), fused.relu}, y.address<T>(),
                  gate ? gate->bytes() : nullptr);
  });
  return record("batch_norm", y, {x, norm.weight, norm.bias, fused.residual},
                NormRule{Saved(x), gate, channels, options.training});
}

}  // namespace detail

/// (x - mean) / sqrt(variance + epsilon) * weight + bias, for each channel.
inline Tensor batch_norm(const Tensor& x, const Tensor& running_mean, const Tensor& running_var,
                         const Tensor& weight = {}, const Tensor& bias = {}, const BatchNormOptions& options = {}) {
  return detail::batch_norm(x, {running_mean, running_var, weight, bias}, options, {});
}

}  // namespace gestalt
