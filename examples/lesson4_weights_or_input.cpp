// Lesson 4: one backward pass, sent first to the weights and then to the input. See docs/course/4-weights-or-input.md.

#include <gestalt/gestalt.hpp>
#include <gestalt/io/picture.hpp>
#include <gestalt/models/attention/drawn_digits.hpp>
#include <gestalt/pages/sheet.hpp>

#include <iostream>

namespace gs = gestalt;
namespace nn = gestalt::nn;

int main() try {
  const gs::Batch digits = as_batch(gs::attention::drawn_digits(500));
  const nn::Sequential network{nn::Flatten(), nn::Linear(28 * 28, 64), nn::ReLU(), nn::Linear(64, 10)};

  // Learning: the pictures stay, and the weights move.
  for (int step = 0; step < 200; ++step) {
    const gs::Tensor loss = gs::cross_entropy(network(digits.inputs), digits.targets);
    const std::vector<gs::Tensor> weights = network.parameters(), feedback = gs::grad(loss, weights);
    for (std::size_t i = 0; i < weights.size(); ++i) weights[i].assign(weights[i] - 0.2 * feedback[i]);
  }

  // Seeing: the weights stay, and a picture moves.
  gs::Tensor x = gs::slice(as_batch(gs::attention::drawn_digits(10, /*seed=*/1)).inputs, 0, 3, 4);
  const gs::Tensor expected = gs::full({1}, 8, gs::int64);
  std::vector<gs::Tensor> pictures, errors;
  for (int step = 0; step < 8; ++step) {
    const gs::Tensor loss = gs::cross_entropy(network(x.requires_grad()), expected);
    const gs::Tensor feedback = gs::grad(loss, {x})[0];
    std::cout << "step " << step << ": it sees " << gs::argmax(network(x)).item() << ", with a loss of " << loss.item()
              << '\n';
    pictures.push_back(gs::entry_of(x, 0)), errors.push_back(gs::pages::about_grey(-gs::entry_of(feedback, 0)));
    x = gs::clamp(x - feedback / gs::norm(feedback), 0, 1).detach();
  }
  gs::save_png("lesson4.png", gs::pages::enlarged(gs::pages::contact_sheet({pictures, errors}), 4));
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
