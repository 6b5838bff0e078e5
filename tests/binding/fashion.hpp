#pragma once

#include <gestalt/data/folder.hpp>
#include <gestalt/data/mnist.hpp>

namespace gestalt::binding {

inline const Batch& fashion() {
  static const Batch first = load_mnist(fashion_mnist_folder(), MnistPart::Train, 30000);
  return first;
}

}  // namespace gestalt::binding
