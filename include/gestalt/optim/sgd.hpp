#pragma once

#include <gestalt/kernels/cpu/update.hpp>
#include <gestalt/optim/optimizer.hpp>

namespace gestalt::optim {

struct SgdOptions {
  double learning_rate = 1e-3;
  double momentum = 0;
  double weight_decay = 0;
  bool nesterov = false;
};

class SGD : public Optimizer {
 public:
  explicit SGD(const std::vector<Tensor>& parameters, const SgdOptions& options = {})
      : Optimizer(parameters, options.learning_rate, {"momentum_buffer"}), options_(options) {
    require(options.momentum >= 0 && options.weight_decay >= 0,
            "SGD: needs a momentum and a weight decay of 0 or more, got ", options.momentum, " and ",
            options.weight_decay);
  }

 protected:
  void update(const Slot& slot, const Tensor& gradient) const override {
    with_float(gradient.dtype(), [&]<class T>() {
      const kernels::cpu::SgdStep<T> step{T(learning_rate()), T(options_.momentum), T(options_.weight_decay),
                                          options_.nesterov};
      slot.parameter.edit<T>([&](std::span<T> weight) {
        kernels::cpu::sgd_update(step, std::ssize(weight), gradient.raw<T>(), slot.moments[0].raw<T>(), weight.data());
      });
    });
  }

 private:
  SgdOptions options_;
};

}  // namespace gestalt::optim
