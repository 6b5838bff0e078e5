// Trains a small convolutional network on MNIST or Fashion-MNIST. Usage: mnist FOLDER

#include <gestalt/data/mnist.hpp>
#include <gestalt/train/train.hpp>

#include <iostream>

namespace gs = gestalt;
namespace nn = gestalt::nn;

int main(int argc, char** argv) try {
  gs::require(argc == 2, "usage: mnist FOLDER, where the folder holds the four IDX files");
  const gs::Batch seen = gs::load_mnist(argv[1]), unseen = gs::load_mnist(argv[1], gs::MnistPart::Test);
  const gs::Dataset all = gs::tensor_dataset(seen.inputs, seen.targets);
  const gs::Index cut = all.size * 11 / 12;
  const gs::Dataset validation = gs::subset(all, cut, all.size);

  const nn::Sequential network{nn::Conv2d(1, 16, 3, {.padding = 1}),
                               nn::ReLU(),
                               nn::MaxPool2d(2),  // 16 x 14 x 14
                               nn::Conv2d(16, 32, 3, {.padding = 1}),
                               nn::ReLU(),
                               nn::MaxPool2d(2),  // 32 x 7 x 7
                               nn::Flatten(),
                               nn::Linear(32 * 7 * 7, 10)};
  gs::optim::AdamW optimizer(network.parameters(), {.learning_rate = 0.01});

  const gs::Task task{
      .data = gs::subset(all, 0, cut),
      .loss = [&](const gs::Batch& batch, double) { return gs::cross_entropy(network(batch.inputs), batch.targets); },
      .validate = [&] { return gs::accuracy(network, validation); }};
  const auto report = [](const gs::Progress& progress) {
    if (progress.epoch_ended) std::cout << "validation accuracy " << progress.history.epochs.back().score << '\n';
    return true;
  };
  gs::train(network, optimizer, task, {.epochs = 3, .schedule = gs::optim::one_cycle(), .on_progress = report});
  std::cout << "test accuracy " << gs::accuracy(network, gs::tensor_dataset(unseen.inputs, unseen.targets)) << '\n';
} catch (const gs::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
