#pragma once

// Muon (Jordan et al. 2024). A few directions dominate a weight matrix's gradient; Muon steps equally far along all.

#include <gestalt/ops/linear.hpp>
#include <gestalt/ops/reduce.hpp>
#include <gestalt/optim/adam.hpp>

#include <algorithm>
#include <cmath>

namespace gestalt::optim {

/// The matrix with all its singular values moved close to 1, by five Newton-Schulz steps.
inline Tensor orthogonalize(const Tensor& matrix) {
  if (matrix.size(0) > matrix.size(1)) return transpose(orthogonalize(transpose(matrix)));  // the smaller Gram matrix
  Tensor x = matrix / maximum(norm(matrix), scalar_like(matrix, 1e-7));
  for (int step = 0; step < 5; ++step) {
    const Tensor gram = linear(x, x);
    x = 3.4445 * x + matmul(2.0315 * matmul(gram, gram) - 4.7750 * gram, x);
  }
  return x;
}

/// PyTorch's Muon with adjust_lr_fn="match_rms_adamw", so that AdamW's rates carry over; `beta1` is its momentum.
/// A convolution's weight counts as a matrix with a row for each entry of its first axis. AdamW takes the vectors,
/// and the thin matrices at a network's ends.
class Muon : public AdamW {
 public:
  static constexpr Index thinnest = 16;

  explicit Muon(const std::vector<Tensor>& parameters, const AdamOptions& options = {.beta1 = 0.95})
      : AdamW(parameters, options) {}

 protected:
  void update(const Slot& slot, const Tensor& gradient) const override {
    if (gradient.rank() < 2 || std::min(gradient.size(0), gradient.size(1)) < thinnest)
      return AdamW::update(slot, gradient);
    const NoGrad no_grad;
    const auto blend = [&](const Tensor& past) { return momentum() * past + (1 - momentum()) * gradient; };
    const Tensor& velocity = slot.moments[0];
    velocity.assign(blend(velocity));
    const Tensor direction = orthogonalize(flatten(blend(velocity)));  // blending twice looks ahead, after Nesterov
    const double rate = 0.2 * learning_rate() * std::sqrt(std::max(direction.size(0), direction.size(1)));
    slot.parameter.assign((1 - learning_rate() * decay()) * slot.parameter -
                          rate * reshape(direction, gradient.shape()));
  }
};

}  // namespace gestalt::optim
