#pragma once

#include <gestalt/nn/module.hpp>
#include <gestalt/ops/batch_norm.hpp>

#include <bit>

namespace gestalt::nn {

struct BatchNormSettings {
  double momentum = 0.1;
  double epsilon = 1e-5;
};

/// For [batch, channels] and for [batch, channels, height, width].
class BatchNorm : public Module {
 public:
  explicit BatchNorm(Index channels, const BatchNormSettings& settings = {})
      : settings_(settings),
        tensors_{set_buffer("running_mean", zeros({channels})), set_buffer("running_var", ones({channels})),
                 add_parameter("weight", ones({channels})), add_parameter("bias", zeros({channels}))},
        batches_(set_buffer("num_batches_tracked", zeros({}, int64))) {}

  Tensor weight() const { return tensors_.weight; }
  Tensor bias() const { return tensors_.bias; }
  Tensor running_mean() const { return tensors_.running_mean; }
  Tensor running_var() const { return tensors_.running_var; }

  Tensor forward_fused(const Tensor& x, const detail::Fused& fused) const {
    Tensor y = detail::batch_norm(x, tensors_, {training(), settings_.momentum, settings_.epsilon}, fused);
    if (training()) count_step(batches_);
    return y;
  }

  /// In evaluation, norm(x + earlier_bias) is x * scale + shift, which the layer before can take into its weights.
  struct Folded {
    Tensor scale, shift;
  };

  Folded folded(const Tensor& earlier_bias) const {
    const auto version = [](const Tensor& x) { return x.defined() ? x.storage().rely_on() : 0; };
    const Storage::Key key{version(weight()), version(bias()), version(running_mean()), version(earlier_bias),
                           std::bit_cast<std::uint64_t>(settings_.epsilon)};
    return *running_var().storage().derived(Storage::Derived::FoldedNorm, key, [&] {
      const NoGrad no_grad;
      const Tensor scale = weight() / sqrt(running_var() + settings_.epsilon);
      return Folded{scale, bias() + (earlier_bias.defined() ? earlier_bias - running_mean() : -running_mean()) * scale};
    });
  }

 protected:
  Tensor forward(const Tensor& x) const override { return forward_fused(x, {}); }

 private:
  BatchNormSettings settings_;
  detail::NormTensors tensors_;
  Tensor batches_;
};

using BatchNorm1d = BatchNorm;
using BatchNorm2d = BatchNorm;

}  // namespace gestalt::nn
