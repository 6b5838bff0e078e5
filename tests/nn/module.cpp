#include <gestalt/models/resnet/resnet.hpp>

#include "close.hpp"

namespace gestalt::tests {

TEST_CASE("ResNets have torchvision's names and sizes") {
  const auto weights_in = [](const nn::Module& network) {
    Index count = 0;
    for (const Tensor& parameter : network.parameters()) count += parameter.elements();
    return count;
  };
  CHECK(weights_in(resnet::build(resnet::resnet18())) == 11'689'512);
  const nn::Sequential network = resnet::build(resnet::resnet50());
  CHECK(weights_in(network) == 25'557'032);
  CHECK(network.state_dict().size() == 320);
  CHECK(network.state_dict().at("layer2.0.downsample.0.weight").shape() == Shape{512, 256, 1, 1});
}

TEST_CASE("a state dict loads whole or not at all") {
  const nn::Sequential network{nn::Linear(2, 3), nn::Linear(3, 1)};
  const StateDict before = clone(network.state_dict());
  StateDict given = nn::Sequential{nn::Linear(2, 3), nn::Linear(3, 1)}.state_dict();
  std::string named = "1.weight";
  SECTION("missing") { given.erase(named); }
  SECTION("misshapen") { given[named] = ones({3, 1}); }
  SECTION("extra") { given[named = "2.bias"] = ones({1}); }
  CHECK_THROWS_WITH(network.load_state_dict(given), ContainsSubstring(named));
  CHECK(same_bits(network.state_dict(), before));
}

TEST_CASE("in evaluation an image gives the same output alone and in a batch, and no statistic moves") {
  const nn::Sequential network = resnet::build(resnet::small(10));
  const Tensor batch = rand({50, 3, 32, 32});
  network(batch);
  const nn::Frozen frozen(network);
  const StateDict before = clone(network.state_dict());
  CHECK(relative_error(network(slice(batch, 0, 7, 8)), slice(network(batch), 0, 7, 8)) < 1e-5);
  CHECK(same_bits(network.state_dict(), before));
}

TEST_CASE("a folded batch norm follows its statistics") {
  const nn::Sequential network{nn::Conv2d(1, 1, 1, {.bias = false}), nn::BatchNorm(1, {.epsilon = 0})};
  network.state_dict().at("0.weight").assign(ones({1, 1, 1, 1}));
  const nn::Frozen frozen(network);
  CHECK(network(ones({1, 1, 1, 1})).item() == 1);
  network.state_dict().at("1.running_var").assign(full({1}, 4));
  CHECK(network(ones({1, 1, 1, 1})).item() == 0.5);
}

TEST_CASE("Frozen puts modes and gradients back") {
  const nn::Sequential network{nn::Linear(2, 2), nn::Dropout(1), nn::Linear(2, 2)};
  network.at("0").requires_grad(false);
  {
    const nn::Frozen frozen(network);
    CHECK(!network(ones({1, 2})).tracks_grad());
    CHECK(sum(network.at("1")(ones({2}))).item() == 2);
  }
  CHECK(sum(network.at("1")(ones({2}))).item() == 0);
  CHECK(!network.at<nn::Linear>("0").weight().tracks_grad());
  CHECK(network.at<nn::Linear>("2").weight().tracks_grad());
}

TEST_CASE("a probe reads, scales and cuts by name, also inside a fused run") {
  const nn::Sequential network = resnet::build(resnet::small(4));
  const nn::Frozen frozen(network);
  const Tensor x = rand({1, 3, 16, 16}).requires_grad();
  const auto feedback = [&] { return grad(sum(square(network(x))), {x})[0]; };
  const Tensor intact = feedback();
  {
    nn::Probe before_relu(network, "bn1"), stage(network, "layer2");
    CHECK(relative_error(feedback(), intact) < 1e-5);
    CHECK(min(before_relu.activation()).item() < 0);
    CHECK(stage.error().shape() == Shape{1, 128, 2, 2});
    stage.scale_error(0.5);
    CHECK(relative_error(feedback(), 0.5 * intact) < 1e-5);
    stage.cut_error();
    CHECK(norm(feedback()).item() == 0);
  }
  CHECK(same_bits(feedback(), intact));
  CHECK_THROWS_WITH(nn::Probe(network, "layer9"), ContainsSubstring("layer3.0.conv1"));
}

TEST_CASE("a layer's feedback weight carries its error, also when fused") {
  const nn::Conv2d conv(2, 3, 3);
  const nn::Sequential network{conv, nn::MaxPool2d(2), nn::ReLU()};
  const Tensor x = randn({2, 2, 8, 8}).requires_grad();
  const Tensor backprop = grad(sum(network(x)), {x})[0];
  conv.set_feedback(-2 * conv.weight().detach());
  CHECK(relative_error(grad(sum(network(x)), {x})[0], -2 * backprop) < 1e-6);
  CHECK(network.state_dict().contains("0.feedback"));
  conv.set_feedback({});
  CHECK(same_bits(grad(sum(network(x)), {x})[0], backprop));
}

TEST_CASE("an error in a network names its layer") {
  const nn::Sequential network{nn::Linear(2, 3), nn::ReLU(), nn::Linear(4, 1)};
  CHECK_THROWS_WITH(network(ones({1, 2})), ContainsSubstring("layer 2: linear"));
}

TEST_CASE("schedules run from the full rate down") {
  CHECK(optim::cosine()(0) == 1);
  CHECK_THAT(optim::cosine()(0.5), WithinAbs(0.5, 1e-12));
  CHECK(optim::step_decay(0.25, 0.5)(0.6) == 0.25);
  CHECK(optim::one_cycle(0.2)(0) == 0.04);
  CHECK(optim::one_cycle(0.2)(0.2) == 1);
  CHECK_THAT(optim::warm_up(0.2, optim::linear_decay())(0.6), WithinAbs(0.5, 1e-12));
}

}  // namespace gestalt::tests
