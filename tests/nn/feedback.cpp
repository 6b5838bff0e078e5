// Feedback rules, against the backward pass written out by hand.

#include <gestalt/gestalt.hpp>

#include "close.hpp"

namespace gestalt::tests {
namespace {

/// Fits a random teacher, and returns the first layer's angle before and after.
std::pair<double, double> angles_around_training(nn::Feedback rule, double weight_decay) {
  manual_seed(0);
  const nn::Sequential network{nn::Linear(20, 30), nn::Tanh(), nn::Linear(30, 10)};
  const Tensor x = randn({256, 20}), y = tanh(linear(x, randn({10, 20}) / 4));
  nn::use_feedback(network, rule);
  const auto loss = [&] { return mse_loss(network(x), y); };
  const double before = nn::angles_to_true_gradient(network, loss)[0].degrees, first_loss = loss().item();
  optim::AdamW optimizer(network.parameters(), {.learning_rate = 0.01, .weight_decay = weight_decay});
  for (int step = 0; step < 400; ++step) {
    optimizer.zero_grad();
    loss().backward();
    optimizer.step();
  }
  CHECK(loss().item() < first_loss / 4);
  const Tensor fresh = randn({256, 10});
  return {before, nn::angles_to_true_gradient(network, [&] { return mse_loss(network(x), fresh); })[0].degrees};
}

}  // namespace

TEST_CASE("each rule sends error back through its own weights, fused or not") {
  const nn::Feedback rule =
      GENERATE(nn::Feedback::Backprop, nn::Feedback::Alignment, nn::Feedback::SignSymmetry, nn::Feedback::KolenPollack);
  manual_seed(1);
  const nn::Conv2d conv(2, 3, 3);
  const nn::Linear dense(12, 4);
  const nn::Sequential network{conv, nn::MaxPool2d(2), nn::Flatten(), dense};
  nn::use_feedback(network, rule);
  const auto back = [&](const nn::Weighted& layer) {
    Tensor w = layer.weight().detach();
    if (rule == nn::Feedback::SignSymmetry) return sign(w) * (norm(w) / std::sqrt(w.elements()));
    return rule == nn::Feedback::Backprop ? w : layer.feedback().detach();
  };
  const Tensor x = randn({5, 2, 6, 6}).requires_grad(), error = randn({5, 4}), map = conv(x).detach().requires_grad();
  const Tensor at_map = grad(flatten(max_pool2d(map, {})), {map}, {.error = matmul(error, back(dense))})[0];
  backward(network(x), {.error = error});
  CHECK(relative_error(x.grad(), conv_transpose2d(at_map, back(conv))) < 1e-5);
  CHECK(relative_error(conv.weight().grad(), grad(conv(x), {conv.weight()}, {.error = at_map})[0]) < 1e-5);
  CHECK(network.parameters().size() == (rule == nn::Feedback::KolenPollack ? 6 : 4));
  if (rule == nn::Feedback::KolenPollack) {
    CHECK(same_bits(conv.feedback().grad(), conv.weight().grad()));
    CHECK(same_bits(dense.feedback().grad(), dense.weight().grad()));
  }
  if (rule == nn::Feedback::SignSymmetry) {
    const Tensor before = dense.feedback();
    dense.weight().assign(-3 * dense.weight().detach());
    CHECK(same_bits(dense.feedback(), -before));
  }
  nn::use_feedback(network, nn::Feedback::Backprop);
  CHECK(network.state_dict().size() == 4);
}

TEST_CASE("forward weights align with random feedback, and learned feedback meets them") {
  const auto [random_before, random_after] = angles_around_training(nn::Feedback::Alignment, 0);
  CHECK(random_before > 70);
  CHECK(random_after < 65);
  CHECK(angles_around_training(nn::Feedback::KolenPollack, 1).second < 5);
  CHECK(angles_around_training(nn::Feedback::Backprop, 0).second < 1e-3);
}

TEST_CASE("measuring angles changes nothing, and sees the same dropout twice") {
  manual_seed(0);
  const nn::Sequential network{nn::Linear(6, 8), nn::BatchNorm(8), nn::Dropout(0.5), nn::Linear(8, 3)};
  const nn::Linear& last = network.at<nn::Linear>("3");
  last.set_feedback(-last.weight().detach());
  const Tensor x = randn({16, 6});
  const StateDict before = clone(network.state_dict());
  const auto angles = nn::angles_to_true_gradient(network, [&] { return sum(square(network(x))); });
  REQUIRE(angles.size() == 2);
  CHECK(angles[0].degrees == Approx(180));
  CHECK(angles[1].layer == "3");
  CHECK(angles[1].degrees < 1e-3);
  CHECK(same_bits(network.state_dict(), before));
}

TEST_CASE("a graph goes to Graphviz with each op once, and names stay text") {
  const Tensor w = full({2}, 3).requires_grad(), y = tanh(w);
  CHECK(to_graphviz(sum(y * y), {{"a \"w\" \\", w}}) == R"(digraph {
  rankdir = BT
  0 [shape = box, label = "a \"w\" \\\n[2]"]
  1 [label = "tanh\n[2]"]
  0 -> 1
  2 [label = "multiply\n[2]"]
  1 -> 2
  1 -> 2
  3 [label = "sum\n[]"]
  2 -> 3
}
)");
  CHECK_THROWS_WITH(to_graphviz(ones({1})), ContainsSubstring("requires_grad"));
}

}  // namespace gestalt::tests
