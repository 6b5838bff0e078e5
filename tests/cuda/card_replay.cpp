// A replayed step must do what calling its function would have done, or say why it cannot.

#include <gestalt/models/resnet/resnet.hpp>

#include "card.hpp"

namespace gestalt::tests {
namespace {

std::unique_ptr<optim::Optimizer> optimizer_named(const std::string& name, const nn::Module& network) {
  if (name == "SGD") return std::make_unique<optim::SGD>(network.parameters(), optim::SgdOptions{0.1, 0.9, 0.01, true});
  if (name == "Muon") return std::make_unique<optim::Muon>(network.parameters());
  return std::make_unique<optim::AdamW>(network.parameters());
}

struct Run {
  StateDict state;
  Index calls;
};

/// Five steps on fresh batches, with dropout, batch norm and a falling rate.
Run train_five_steps(const std::string& optimizer_name, Device device, bool replayed, DType dtype = float32) {
  manual_seed(4);
  const nn::Sequential network{nn::Conv2d(2, 16, 3), nn::ReLU(),    resnet::block(16, 16, 16, 1, false),
                               nn::MaxPool2d(2),     nn::Flatten(), nn::Dropout(0.3),
                               nn::Linear(64, 5)};
  network.to(dtype);
  const std::unique_ptr<optim::Optimizer> optimizer = optimizer_named(optimizer_name, network);
  network.to(device);
  const Tensor x = zeros({3, 2, 6, 6}, dtype, device), labels = zeros({3}, int64, device);
  Run run{{}, 0};
  Tensor loss;
  Replay step(replayed ? device : Device::Cpu, [&] {
    optimizer->zero_grad();
    loss = cross_entropy(network(x), labels);
    loss.backward();
    optimizer->step();
    ++run.calls;
  });
  for (int i = 0; i < 5; ++i) {
    x.assign(randn(x.shape())), labels.assign(randint(5, {3}));
    optimizer->set_learning_rate(0.01 / (i + 1));
    step();
    run.state[text("loss ", i)] = loss.to(Device::Cpu).detach();
  }
  run.state.merge(network.state_dict());
  run.state.merge(optimizer->state_dict());
  return run;
}

}  // namespace

TEST_CASE("each optimiser trains on the card as on the CPU, and to the same bits when replayed") {
  const std::string name = GENERATE("SGD", "AdamW", "Muon");
  CAPTURE(name);
  const Run expected = train_five_steps(name, Device::Cpu, false, float64),
            actual = train_five_steps(name, cuda, false, float64);
  for (const auto& [key, values] : expected.state) {
    CAPTURE(key);
    CHECK(relative_error(actual.state.at(key), values) < 1e-8);
  }
  const Run replayed = train_five_steps(name, cuda, true);
  CHECK(same_bits(replayed.state, train_five_steps(name, cuda, false).state));
  CHECK(replayed.calls == (name == "Muon" ? 5 : 2));  // Muon's graph holds for one rate
}

TEST_CASE("a replay notices when what it took for fixed has changed") {
  manual_seed(5);
  const nn::Sequential network{resnet::block(4, 4, 4, 1, false), resnet::block(4, 8, 8, 2, false)};
  network.to(cuda);
  const nn::Frozen frozen(network);
  Tensor x = rand({1, 4, 5, 5}).to(cuda).requires_grad(), feedback;
  const Tensor gain = full({}, 2), pattern = rand({8, 1, 1});  // on the CPU
  const auto step = [&] { feedback = grad(sum(square(network(x) * gain + (pattern + 1))), {x})[0]; };
  Replay replay(cuda, step);
  const std::vector<std::function<void()>> changes{
      [&] { x.assign(rand(x.shape())); },
      [&] { network.state_dict().at("0.conv1.weight").assign(randn({4, 4, 3, 3})); },
      [&] { network.state_dict().at("1.bn2.bias").assign(randn({8})); },
      [&] { gain.assign(full({}, 3)); },
      [&] { pattern.assign(rand({8, 1, 1})); },
      [&] { x = rand({2, 4, 5, 5}).to(cuda).requires_grad(); }};
  for (std::size_t i = 0; i < changes.size(); ++i) {
    CAPTURE(i);
    replay(), replay();
    REQUIRE(replay.recorded());
    const Tensor before = feedback.to(Device::Cpu);
    changes[i]();
    CHECK(replay.recorded() == (i == 0));
    replay();
    const Tensor replayed = feedback.to(Device::Cpu);
    step();
    CHECK((same_bits(replayed, feedback) && !same_bits(replayed, before)));
  }
}

TEST_CASE("a step that replaces its own input is never replayed") {
  Tensor x = zeros({2}, float32, cuda);
  Replay replay(cuda, [&] { x = x + 1; });
  for (int i = 0; i < 5; ++i) replay();
  CHECK(sum(x).item() == 10);
}

TEST_CASE("gradients add up over replays until they are cleared") {
  const Tensor w = ones({3}, float32, cuda).requires_grad();
  Replay replay(cuda, [&] { sum(w * 2).backward(); });
  for (int round = 0; round < 2; ++round) {
    w.zero_grad();
    for (int i = 0; i < 5; ++i) replay();
    CHECK(w.grad().to_vector() == std::vector<float>(3, 10));
  }
}

TEST_CASE("a weight that is frozen after the recording stops learning") {
  const Tensor w = zeros({1}, float32, cuda).requires_grad(), other = zeros({1}, float32, cuda).requires_grad();
  optim::SGD optimizer({w, other}, {.learning_rate = 1});
  Replay replay(cuda, [&] { optimizer.zero_grad(), sum(w + other).backward(), optimizer.step(); });
  for (int i = 0; i < 6; ++i) w.requires_grad(i < 3), replay();
  CHECK((w.item() == -3 && other.item() == -6));
}

TEST_CASE("a step that needs the host is refused, and the card goes on working") {
  const Tensor x = ones({3}, float32, cuda), host = ones({3});
  const auto refusal = [](const std::function<void()>& step, const std::string& words) {
    Replay replay(cuda, step);
    replay();
    CHECK_THROWS_WITH(replay(), ContainsSubstring(words));
  };
  refusal([&] { sum(x).item(); }, "reads a value on the card");
  refusal([&] { x.assign(randn({3})); }, "draws random numbers on the host");
  refusal([&] { host.assign(host + 1); }, "changes a tensor on the cpu");
  const Tensor left_behind = ones({3}).requires_grad();
  optim::SGD optimizer({left_behind});
  refusal([&] { optimizer.zero_grad(), sum(left_behind).backward(), optimizer.step(); }, "changes a tensor on the cpu");
  CHECK(sum(x * 0 + 1).item() == 3);
}

}  // namespace gestalt::tests
