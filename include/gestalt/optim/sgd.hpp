#pragma once

#include <gestalt/ops/with_kernels.hpp>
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
    with_kernels(gradient, [&]<class T>(Kernels<T>& run) {
      const auto step = [this] {
        return kernels::SgdStep<T>{T(learning_rate()), T(options_.momentum), T(options_.weight_decay),
                                   options_.nesterov};
      };
      run.sgd_update(fed(step), gradient.elements(), gradient.address<T>(), slot.moments[0].address<T>(),
                     slot.parameter.address<T>());
    });
  }

 private:
  SgdOptions options_;
};

}  // namespace gestalt::optim
