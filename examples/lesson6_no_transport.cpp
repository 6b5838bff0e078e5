// Lesson 6: learning when the feedback pathway has weights of its own. See docs/course/6-no-transport.md.

#include <gestalt/gestalt.hpp>
#include <gestalt/models/attention/drawn_digits.hpp>
#include <gestalt/pages/plot.hpp>

#include <iostream>

namespace gs = gestalt;
namespace nn = gestalt::nn;

int main() try {
  const gs::Batch seen = as_batch(gs::attention::drawn_digits(500));
  const gs::Batch unseen = as_batch(gs::attention::drawn_digits(500, /*seed=*/1));
  gs::pages::Panel angles{"The first layer", "Step"};
  for (const nn::Feedback rule : nn::all_feedback_rules) {
    gs::manual_seed(0);
    const nn::Sequential network{nn::Flatten(), nn::Linear(28 * 28, 64), nn::ReLU(), nn::Linear(64, 10)};
    nn::use_feedback(network, rule);
    gs::optim::SGD optimizer(network.parameters(), {.learning_rate = 0.2, .weight_decay = 0.02});
    const auto loss = [&] { return gs::cross_entropy(network(seen.inputs), seen.targets); };

    gs::pages::Curve curve{name_of(rule)};
    for (int step = 0; step <= 300; ++step) {
      if (step % 10 == 0)
        curve.samples.push_back({1.0 * step, nn::angles_to_true_gradient(network, loss)[0].degrees, 0});
      optimizer.zero_grad();
      loss().backward();
      optimizer.step();
    }
    std::cout << name_of(rule) << ": " << gs::count_correct(network(unseen.inputs), unseen.targets)
              << " of 500 right; the angle went from " << std::lround(curve.samples.front().y) << " to "
              << std::lround(curve.samples.back().y) << " degrees\n";
    angles.curves.push_back(curve);
  }
  gs::pages::save_plot("lesson6.svg", "Degrees from the gradient", {angles});
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
