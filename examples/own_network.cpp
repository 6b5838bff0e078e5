// A network with an op of your own, trained on your pictures and then explained. Usage: own_network FOLDER, where the
// folder has a sub-folder of pictures for each class. It writes explained.html.

#include <gestalt/data/image_folder.hpp>
#include <gestalt/explain/explain.hpp>
#include <gestalt/train/train.hpp>

#include <iostream>

namespace gs = gestalt;
namespace nn = gestalt::nn;

gs::Tensor leaky_relu(const gs::Tensor& x) {
  const gs::Tensor slope = 0.1 + 0.9 * gs::greater(x, gs::zeros_like(x));
  return gs::record("leaky_relu", x.detach() * slope,
                    {{x, [slope](const gs::Tensor& error) { return error * slope; }}});
}

int main(int argc, char** argv) try {
  gs::require(argc == 2, "usage: own_network FOLDER, where the folder has a sub-folder of pictures for each class");
  const gs::ImageFolder photos = gs::load_image_folder(argv[1], {.size = 32});
  const nn::Sequential network{nn::Conv2d(3, 16, 3, {.padding = 1}), nn::Function(leaky_relu), nn::MaxPool2d(4),
                               nn::Flatten(), nn::Linear(16 * 8 * 8, std::ssize(photos.classes))};
  gs::optim::Adam optimizer(network.parameters());
  const auto loss = [&](const gs::Batch& batch, double /*done*/) {
    return gs::cross_entropy(network(batch.inputs), batch.targets);
  };
  gs::train(network, optimizer, {photos.train, loss}, {.epochs = 10, .batch_size = 32});
  if (photos.test.size > 0) std::cout << "test accuracy " << gs::accuracy(network, photos.test) << '\n';

  const gs::Batch one = photos.train.fetch(gs::counting(1));
  gs::explain("explained.html", network, one.inputs,
              [&](const gs::Tensor& logits) { return gs::cross_entropy(logits, one.targets); });
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
