#pragma once

// The benchmark's workloads, through the public API. bench/torch_bench.py defines the same ones for PyTorch, with
// the same layers and the same distributions of weights and inputs.

#include <gestalt/gestalt.hpp>
#include <gestalt/models/resnet/resnet.hpp>

#include <algorithm>
#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace gestalt::bench {

using Step = std::function<void()>;

/// The learning rate is tiny, so that the share of zeros stays as it began.
inline Step training_step(const nn::Sequential& network, const std::function<Tensor()>& loss) {
  return [loss, adam = optim::Adam(network.parameters(), {.learning_rate = 1e-6})]() mutable {
    adam.zero_grad();
    loss().backward();
    adam.step();
  };
}

inline Step gpi_step(const resnet::Architecture& architecture) {
  const nn::Sequential network = resnet::build(architecture);
  resnet::initialize_like_torchvision(network);
  network.eval();
  network.requires_grad(false);
  return [network, x = rand({1, 3, 224, 224}).requires_grad()] { grad(sum(square(network(x))), {x}); };
}

inline Step robust_step() {
  const nn::Sequential network = resnet::build(resnet::small(200));
  return training_step(network, [network, x = rand({128, 3, 64, 64}), labels = randint(200, {128})] {
    const Tensor probe = x.detach().requires_grad();
    const Tensor g = grad(cross_entropy(network(probe), labels), {probe})[0];
    const Tensor attacked = x + g * (1.5 / (norm(g, {1, 2, 3}, keep_axes) + 1e-12));
    return cross_entropy(network(clamp(attacked, 0, 1)), labels);
  });
}

inline Step autoencoder_step() {
  nn::Sequential network;
  const auto down = [&](Index a, Index b) {
    network.add(nn::Conv2d(a, b, 4, {.stride = 2, .padding = 1})).add(nn::ReLU());
  };
  const auto up = [&](Index a, Index b) {
    network.add(nn::ReLU()).add(nn::ConvTranspose2d(a, b, 4, {.stride = 2, .padding = 1}));
  };
  down(1, 32);
  down(32, 64);
  down(64, 128);
  network.add(nn::Conv2d(128, 128, 4)).add(nn::ConvTranspose2d(128, 128, 4));
  up(128, 64);
  up(64, 32);
  up(32, 1);
  network.add(nn::Sigmoid());
  return training_step(network, [network, x = rand({128, 1, 32, 32})] { return l1_loss(network(x), x); });
}

inline Step dense_step() {
  const nn::Sequential network{nn::Linear(138, 500), nn::ReLU(), nn::Linear(500, 500), nn::ReLU(),
                               nn::Linear(500, 128)};
  return training_step(network,
                       [network, x = randn({128, 138}), y = randn({128, 128})] { return l1_loss(network(x), y); });
}

inline Step pathway_step(const Tensor& images) {
  nn::Sequential network;
  Index channels = 1;
  for (const Index outputs : {16, 16, 32, 32}) {
    network.add(nn::Conv2d(std::exchange(channels, outputs), outputs, 3, {.padding = 1}))
        .add(nn::MaxPool2d(2))
        .add(nn::ReLU());
  }
  network.add(nn::Conv2d(32, 32, 2, {.stride = 3})).add(nn::ReLU()).add(nn::Flatten());
  for (const Index inputs : {288, 256}) network.add(nn::Linear(inputs, 256)).add(nn::ReLU()).add(nn::Dropout(0.3));
  network.add(nn::Linear(256, 64));
  return training_step(
      network, [network, images, labels = randint(64, {256})] { return cross_entropy(network(images), labels); });
}

/// 256 black 140x140 scenes, each with the next three of `objects` ([768 or more, 1, 28, 28]) on a 3x3 grid.
inline Tensor scenes(const Tensor& objects) {
  constexpr Index count = 256, side = 140, object = 28;
  require(
      objects.rank() == 4 && objects.size(0) >= 3 * count && objects.elements() == objects.size(0) * object * object,
      "pathway-step: needs at least ", 3 * count, " objects of 28x28 pixels, got shape ", objects.shape());
  Tensor images = zeros({count, 1, side, side});
  images.edit([&](std::span<float> pixels) {
    const float* from = objects.values().data();
    for (Index scene = 0; scene < count; ++scene) {
      const std::vector<Index> cells = permutation(9);
      for (const Index cell : std::span(cells).first(3)) {
        const Index top = 8 + 48 * (cell / 3), left = 8 + 48 * (cell % 3);
        for (Index row = 0; row < object; ++row, from += object) {
          std::copy_n(from, object, &pixels[(scene * side + top + row) * side + left]);
        }
      }
    }
  });
  return images;
}

struct Workload {
  std::string name;
  std::function<Step()> prepare;
};

/// Only `pathway-step` uses `objects`, which are Fashion-MNIST's training images.
inline std::vector<Workload> workloads(const Tensor& objects) {
  return {{"gpi-resnet50", [] { return gpi_step(resnet::resnet50()); }},
          {"gpi-resnet18", [] { return gpi_step(resnet::resnet18()); }},
          {"robust-step", robust_step},
          {"autoencoder-step", autoencoder_step},
          {"dense-step", dense_step},
          {"pathway-noise-step",
           [] {
             return pathway_step(rand({256, 1, 140, 140}));
           }},
          {"pathway-step", [=] { return pathway_step(scenes(objects)); }}};
}

}  // namespace gestalt::bench
