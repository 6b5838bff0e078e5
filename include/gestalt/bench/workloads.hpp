#pragma once

// The benchmark's workloads, through the public API. bench/torch_bench.py defines the same ones for PyTorch, with
// the same layers and the same distributions of weights and inputs.

#include <gestalt/data/folder.hpp>
#include <gestalt/data/mnist.hpp>
#include <gestalt/gestalt.hpp>
#include <gestalt/models/resnet/resnet.hpp>

#include <algorithm>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace gestalt::bench {

struct Step {
  nn::Sequential network;
  Tensor input;
  std::function<void()> run;

  /// As it is timed: replayed on a card, and waited for.
  std::function<void()> timed() const {
    return [device = input.device(), replay = std::make_shared<Replay>(input.device(), run)] {
      (*replay)();
      synchronize(device);
    };
  }
};

/// The learning rate is tiny, so that the share of zeros stays as it began.
inline Step training_step(const nn::Sequential& network, const Tensor& x, const std::function<Tensor()>& loss) {
  network.to(x.device());
  const auto step = [loss, adam = optim::Adam(network.parameters(), {.learning_rate = 1e-6})]() mutable {
    adam.zero_grad();
    loss().backward();
    adam.step();
  };
  return {network, x, step};
}

inline Step gpi_step(const resnet::Architecture& architecture, Index batch, Device device) {
  const nn::Sequential network = resnet::build(architecture);
  resnet::initialize_like_torchvision(network);
  network.eval();
  network.requires_grad(false);
  network.to(device);
  const Tensor x = rand({batch, 3, 224, 224}).to(device).requires_grad();
  return {network, x, [=] { grad(sum(square(network(x))), {x}); }};
}

inline Step robust_step(Index batch, Device device) {
  const nn::Sequential network = resnet::build(resnet::small(200));
  const Tensor x = rand({batch, 3, 64, 64}).to(device).requires_grad(), labels = randint(200, {batch}).to(device);
  return training_step(network, x, [=] {
    const Tensor g = grad(cross_entropy(network(x), labels), {x})[0];
    const Tensor attacked = x.detach() + g * (1.5 / (norm(g, {1, 2, 3}, keep_axes) + 1e-12));
    return cross_entropy(network(clamp(attacked, 0, 1)), labels);
  });
}

inline Step autoencoder_step(Index batch, Device device) {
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
  const Tensor x = rand({batch, 1, 32, 32}).to(device);
  return training_step(network, x, [=] { return l1_loss(network(x), x); });
}

inline Step dense_step(Index batch, Device device) {
  const nn::Sequential network{nn::Linear(138, 500), nn::ReLU(), nn::Linear(500, 500), nn::ReLU(),
                               nn::Linear(500, 128)};
  const Tensor x = randn({batch, 138}).to(device), y = randn({batch, 128}).to(device);
  return training_step(network, x, [=] { return l1_loss(network(x), y); });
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
  const Tensor labels = randint(64, {images.size(0)}).to(images.device());
  return training_step(network, images, [=] { return cross_entropy(network(images), labels); });
}

/// Black 140x140 scenes, each with three of Fashion-MNIST's training images on a 3x3 grid.
inline Tensor scenes(Index count, std::filesystem::path folder) {
  constexpr Index side = 140, object = 28;
  if (folder.empty()) folder = fashion_mnist_folder();
  require(is_directory(folder), "pathway-step needs Fashion-MNIST, and ", folder.string(),
          " is missing; install dataset-fashion-mnist, or name its folder with --fashion");
  const Tensor objects = load_mnist(folder, MnistPart::Train, 3 * count).inputs;
  require(objects.shape() == Shape{3 * count, 1, object, object}, "pathway-step: needs ", 3 * count,
          " objects of 28x28 pixels, got shape ", objects.shape());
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

inline std::vector<std::string> workload_names() {
  return {"gpi-resnet50", "gpi-resnet18",       "robust-step", "autoencoder-step",
          "dense-step",   "pathway-noise-step", "pathway-step"};
}

/// `factor` multiplies the batch.
inline Step prepare(const std::string& name, Index factor = 1, const std::filesystem::path& fashion = {},
                    Device device = Device::Cpu) {
  if (name == "gpi-resnet50") return gpi_step(resnet::resnet50(), factor, device);
  if (name == "gpi-resnet18") return gpi_step(resnet::resnet18(), factor, device);
  if (name == "robust-step") return robust_step(128 * factor, device);
  if (name == "autoencoder-step") return autoencoder_step(128 * factor, device);
  if (name == "dense-step") return dense_step(128 * factor, device);
  if (name == "pathway-noise-step") return pathway_step(rand({256 * factor, 1, 140, 140}).to(device));
  require(name == "pathway-step", "no workload is named '", name, "'");
  return pathway_step(scenes(256 * factor, fashion).to(device));
}

}  // namespace gestalt::bench
