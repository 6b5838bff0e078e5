// Lesson 1: one gradient, three ways. See docs/course/1-by-hand.md.

#include <gestalt/gestalt.hpp>
#include <gestalt/pages/plot.hpp>

#include <cmath>
#include <iostream>

namespace gs = gestalt;

constexpr double the_input = 2, the_target = 0.5;

/// One neuron, and how wrong it is.
gs::Tensor loss_of(const gs::Tensor& w) {
  const gs::Tensor y = gs::tanh(w * the_input);
  return 0.5 * gs::square(y - the_target);
}

double loss_at(double w) { return loss_of(gs::full({}, w, gs::float64)).item(); }

/// The chain rule, from the loss down to the weight.
double by_hand(double w) {
  const double y = std::tanh(w * the_input);
  const double error_at_y = y - the_target;
  const double error_at_sum = error_at_y * (1 - y * y);
  return error_at_sum * the_input;
}

double by_nudging(double w) { return (loss_at(w + 1e-6) - loss_at(w - 1e-6)) / 2e-6; }

double by_backprop(double value) {
  const gs::Tensor w = gs::full({}, value, gs::float64).requires_grad();
  loss_of(w).backward();
  return w.grad().item();
}

int main() try {
  const double w = -0.25;
  std::cout << "by hand " << by_hand(w) << ", by nudging " << by_nudging(w) << ", by backprop " << by_backprop(w)
            << '\n';

  gs::pages::Curve loss{"the loss"}, tangent{"its gradient at -0.25"};
  for (int i = -50; i <= 50; ++i) loss.samples.push_back({i / 50.0, loss_at(i / 50.0), 0});
  for (const double away : {-0.4, 0.3}) tangent.samples.push_back({w + away, loss_at(w) + away * by_backprop(w), 0});
  gs::pages::save_plot("lesson1.svg", "Loss", {{"One neuron", "Weight", {loss, tangent}}});
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
