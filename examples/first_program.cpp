#include <gestalt/gestalt.hpp>  // needs Eigen and OpenMP; CMake target gestalt::gestalt
#include <iostream>

int main() {
  using namespace gestalt;
  nn::Sequential network{nn::Conv2d(1, 8, 3), nn::ReLU(), nn::Flatten(), nn::Linear(8 * 6 * 6, 10)};
  optim::Adam optimizer(network.parameters());
  nn::Probe probe(network, "0");  // an electrode on the first layer
  const Tensor pictures = rand({4, 1, 8, 8}), labels = randint(10, {4});
  cross_entropy(network(pictures), labels).backward();
  optimizer.step();
  std::cout << norm(probe.error());  // the feedback that reached it
}
