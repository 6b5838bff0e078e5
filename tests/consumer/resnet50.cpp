// A network of 50 layers takes no longer to compile than a small one.
#include <gestalt/gestalt.hpp>
#include <gestalt/models/resnet/resnet.hpp>

int main() {
  const gestalt::nn::Sequential network = gestalt::resnet::build(gestalt::resnet::resnet50());
  gestalt::sum(network(gestalt::rand({2, 3, 32, 32}))).backward();
  return network.parameters()[0].grad().defined() ? 0 : 1;
}
