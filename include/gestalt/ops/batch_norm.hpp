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
  }
};

struct Moments {
  Tensor mean, variance;
};

inline Moments batch_moments(const Tensor& x, const NormTensors& norm, double momentum) {
  Moments batch{Tensor({x.size(1)}, x.dtype()), Tensor({x.size(1)}, x.dtype())};
  with_float(x.dtype(), [&]<class T>() {
    kernels::channel_moments(table_of(x), x.raw<T>(), batch.mean.raw<T>(), batch.variance.raw<T>());
  });
  const auto move = [&](const Tensor& running, const Tensor& value) {
    if (running.defined()) running.assign(running.detach() * (1 - momentum) + value * momentum);
  };
  const auto count = static_cast<double>(table_of(x).rows);
  move(norm.running_mean, batch.mean);
  move(norm.running_var, batch.variance * (count / (count - 1)));  // unbiased, as in PyTorch
  return batch;
}

/// The backward rule, for the inputs x, weight, bias and residual.
struct NormRule {
  Saved x;
  std::optional<Gate> gate;
  Tensor mean, inverse_deviation, scale;
  bool training;

  Errors operator()(const Tensor& error, const std::vector<bool>& wanted) const {
    return with_float(error.dtype(), [&]<class T>() {
      const Tensor spare = room_for_result(error, Layout::ChannelsLast);
      const Tensor input = channels_last(*x), dy = channels_last(error);
      const kernels::Gated<T> gated{dy.raw<T>(), gate ? gate->bytes() : nullptr};
      const kernels::Table table = table_of(input);
      const Tensor sums = zeros_like(mean), products = zeros_like(mean);
      if (training || wanted[1] || wanted[2]) {
        kernels::error_moments(table, gated, input.raw<T>(), mean.raw<T>(), sums.raw<T>(), products.raw<T>());
      }
      const Tensor to_weight = products * inverse_deviation;
      // In training, x also moved the mean and the variance. That takes from the error its own mean, and its
      // part along the normalised x.
      const double share = 1 / static_cast<double>(table.rows);
      const Tensor offset = training ? sums * share : zeros_like(mean);
      const Tensor slope = training ? to_weight * inverse_deviation * share : offset;
      const Tensor dx = wanted[3] ? Tensor(input.shape(), input.dtype(), Layout::ChannelsLast) : spare;
      const Tensor passed = wanted[3] ? spare : Tensor();
      kernels::normalize_grad(table, gated, input.raw<T>(), kernels::Normal<T>{mean.raw<T>(), scale.raw<T>()},
                              offset.raw<T>(), slope.raw<T>(), dx.raw<T>(), raw_or_null<T>(passed));
      return Errors{dx, to_weight, sums, passed};
    });
  }
};

inline Tensor batch_norm(const Tensor& x, const NormTensors& norm, const BatchNormOptions& options,
                         const Fused& fused) {
  norm.check(x, options);
  require_floats("batch_norm", x, fused.residual);
  if (!fused.fits(x.shape())) return fused.apply_separately(batch_norm(x, norm, options, {}));
  const Tensor input = channels_last(x), residual = channels_last(fused.residual);
  const Moments moments = options.training ? batch_moments(input, norm, options.momentum)
                                           : Moments{norm.running_mean.clone(), norm.running_var.detach()};
  const Tensor inverse_deviation = 1 / sqrt(moments.variance + options.epsilon);
  const Tensor scale = norm.weight.defined() ? norm.weight.detach() * inverse_deviation : inverse_deviation;
  const Tensor y(x.shape(), x.dtype(), Layout::ChannelsLast);
  const auto gate = fused.relu && !NoGrad::active() ? std::optional(Gate(y)) : std::nullopt;
  with_float(x.dtype(), [&]<class T>() {
    kernels::normalize(table_of(x), input.raw<T>(), kernels::Normal<T>{moments.mean.raw<T>(), scale.raw<T>()},
                       kernels::Finish<T>{raw_or_null<T>(norm.bias), raw_or_null<T>(residual), fused.relu}, y.raw<T>(),
                       gate ? gate->bytes() : nullptr);
  });
  return record("batch_norm", y, {x, norm.weight, norm.bias, fused.residual},
                NormRule{Saved(x), gate, moments.mean, inverse_deviation, scale, options.training});
}

}  // namespace detail

/// (x - mean) / sqrt(variance + epsilon) * weight + bias, for each channel.
inline Tensor batch_norm(const Tensor& x, const Tensor& running_mean, const Tensor& running_var,
                         const Tensor& weight = {}, const Tensor& bias = {}, const BatchNormOptions& options = {}) {
  return detail::batch_norm(x, {running_mean, running_var, weight, bias}, options, {});
}

}  // namespace gestalt
