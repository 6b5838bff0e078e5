#pragma once

#include <gestalt/models/resnet/classifier.hpp>

namespace gestalt::tests {

inline resnet::Classifier shipped(const std::string& name) {
  return resnet::load_classifier(std::filesystem::path(GESTALT_SOURCE_DIR) / "weights" / (name + ".safetensors"));
}

}  // namespace gestalt::tests
