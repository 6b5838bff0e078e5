// Usage: gestalt_logits NETWORK FOLDER
// Gestalt's side of compare.py. Reads pictures.npy, and writes logits.npy and gradient.npy: that of the sum of the
// squared logits, with respect to the pictures, in the pictures' type. Prints the seconds that loading the network
// took.

#include <gestalt/io/npy.hpp>
#include <gestalt/models/resnet/classifier.hpp>

#include <chrono>
#include <iostream>

namespace gs = gestalt;

int main(int argc, char** argv) {
  gs::require(argc == 3, "usage: gestalt_logits NETWORK FOLDER");
  const std::filesystem::path folder = argv[2];
  const auto start = std::chrono::steady_clock::now();
  const gs::resnet::Classifier classifier = gs::resnet::load_classifier(argv[1]);
  std::cout << std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() << '\n';

  const gs::Tensor pictures = gs::load_npy(folder / "pictures.npy").requires_grad();
  classifier.network.to(pictures.dtype());
  const gs::Tensor logits = classifier(pictures);
  gs::save_npy(folder / "logits.npy", logits);
  gs::save_npy(folder / "gradient.npy", gs::grad(gs::sum(logits * logits), {pictures})[0]);
}
