#pragma once

#include <gestalt/ops/with_kernels.hpp>
#include <gestalt/optim/optimizer.hpp>

#include <cmath>
#include <optional>

namespace gestalt::optim {

struct AdamOptions {
  double learning_rate = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  /// As in PyTorch, the default is 0 for Adam and 0.01 for AdamW.
  std::optional<double> weight_decay{};
  /// `false` spares biases and batch norm's gains.
  bool decay_vectors = true;
};

/// Weight decay is added to the gradient.
class Adam : public Optimizer {
 public:
  explicit Adam(const std::vector<Tensor>& parameters, const AdamOptions& options = {})
      : Adam(parameters, options, options.weight_decay.value_or(0), 0) {}

 protected:
  Adam(const std::vector<Tensor>& parameters, const AdamOptions& options, double l2, double shrinking)
      : Optimizer(parameters, options.learning_rate, {"exp_avg", "exp_avg_sq"}),
        options_(options),
        l2_(l2),
        decay_(shrinking) {
    require(0 <= options.beta1 && options.beta1 < 1 && 0 <= options.beta2 && options.beta2 < 1,
            "Adam: needs betas from 0 to below 1, got ", options.beta1, " and ", options.beta2);
    require(options.epsilon >= 0 && l2 + shrinking >= 0, "Adam: needs an epsilon and a weight decay of 0 or more, got ",
            options.epsilon, " and ", l2 + shrinking);
  }

  void update(const Slot& slot, const Tensor& gradient) const override {
    with_kernels(gradient, [&]<class T>(Kernels<T>& run) {
      run.adam_update(fed([this, &slot] { return step_for<T>(slot); }), gradient.elements(), gradient.address<T>(),
                      slot.moments[0].address<T>(), slot.moments[1].address<T>(), slot.parameter.address<T>());
    });
  }

  double momentum() const { return options_.beta1; }
  double decay() const { return decay_; }

 private:
  template <class T>
  kernels::AdamStep<T> step_for(const Slot& slot) const {
    // The moments start at zero, so early on they fall short by these factors.
    const double filled1 = 1 - std::pow(options_.beta1, slot.steps.item());
    const double filled2 = 1 - std::pow(options_.beta2, slot.steps.item());
    const bool decays = options_.decay_vectors || slot.parameter.rank() > 1;
    return {.rate = T(learning_rate() / filled1),
            .gain1 = T(1 - options_.beta1),
            .gain2 = T(1 - options_.beta2),
            .unbias2 = T(1 / std::sqrt(filled2)),
            .epsilon = T(options_.epsilon),
            .l2 = T(decays ? l2_ : 0),
            .shrink = T(decays ? 1 - learning_rate() * decay_ : 1)};
  }

  AdamOptions options_;
  double l2_, decay_;
};

/// Weight decay shrinks the weights directly.
class AdamW : public Adam {
 public:
  explicit AdamW(const std::vector<Tensor>& parameters, const AdamOptions& options = {})
      : Adam(parameters, options, 0, options.weight_decay.value_or(0.01)) {}
};

}  // namespace gestalt::optim
