#pragma once

// The view that every explanation opens with: a network whose every number can be checked with a pencil.

#include <gestalt/explain/explorer.hpp>

namespace gestalt::explanation {

inline void add_network_by_hand(Explorer& page) {
  using pages::tag;
  page.add(tag(
      "p",
      "A network is two pathways. Activity goes up the left one. Error comes down the right one, through the same "
      "weights: that is backprop. The error at a value says how fast the number at the top grows with that value."));
  page.add(tag("h2", "A network to check by hand"));
  page.add(tag("p",
               "Two inputs, three hidden units and one output y, which should be 1. Click a layer to see its sums "
               "written out. Then "
               "move the slider: the same feedback can teach the weights, or change what the network sees."));
  View& view = page.add_view("Loss ½ (y − 1)²",
                             {{"At each step, the feedback changes",
                               {"the weights, by −0.05 × their gradient", "the input, by −0.25 × its error"}}});
  for (const Index to_input : {0, 1}) {
    const nn::SkipInitialization given_below;
    nn::Sequential network;
    network.add("hidden", nn::Linear(2, 3, {.bias = false}))
        .add("gate", nn::ReLU())
        .add("output", nn::Linear(3, 1, {.bias = false}));
    network.load_state_dict(
        {{"hidden.weight", tensor({3, 2}, {1, 0.5, -1, 1, 1, -1})}, {"output.weight", tensor({1, 3}, {0.5, 1, 2})}});
    const auto loss_of = [&](const Tensor& input) { return 0.5 * sum(square(network(input) - 1)); };
    optim::SGD optimizer(network.parameters(), {.learning_rate = 0.05});
    Tensor x = tensor({1, 2}, {1, 2});
    for (Index step = 0; step <= 8; ++step) {
      const Trace pass = trace(network, x, loss_of);
      view.add({{to_input}}, step, pass);
      if (to_input == 1) {
        x = x - 0.25 * pass.stations[0].error;
      } else {
        optimizer.zero_grad();
        loss_of(x).backward();
        optimizer.step();
      }
    }
  }
}

inline pages::Html how_to_read_maps() {
  return pages::tag(
      "p",
      "Of each layer's four maps, the first is the strength over all channels, and the others are its three channels "
      "with the most error at the start. Orange is positive and blue negative. Each map is scaled to its own strongest "
      "value, so compare "
      "strengths by the length below it: the root of the sum of all its layer's squares.");
}

}  // namespace gestalt::explanation
