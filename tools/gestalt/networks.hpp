#pragma once

// The networks that users name on the command line.

#include "device.hpp"

#include <gestalt/models/resnet/classifier.hpp>

#include <CLI/CLI.hpp>

#include <filesystem>
#include <set>
#include <string>
#include <vector>

namespace gestalt::command {

/// Those that were installed with this program, or else those of the checkout that built it.
inline const std::filesystem::path weights_folder = [] {
  std::error_code failure;
  const std::filesystem::path installed =
      std::filesystem::read_symlink("/proc/self/exe", failure).parent_path() / GESTALT_INSTALLED_WEIGHTS;
  return !failure && exists(installed, failure) ? installed.lexically_normal() : GESTALT_WEIGHTS_DIR;
}();

/// One of the weights folder by its name, or any file.
inline resnet::Classifier load_network(const std::string& name) {
  std::set<std::string> shipped;
  std::error_code no_folder;  // a user's own file needs none
  for (const auto& file : std::filesystem::directory_iterator(weights_folder, no_folder)) {
    if (file.path().extension() == ".safetensors") shipped.insert(file.path().stem());
  }
  require(shipped.contains(name) || std::filesystem::exists(name), name, ": no such network; give ", joined(shipped),
          " or a file: a ResNet from PyTorch, or a model.safetensors from `gestalt train robust`");
  resnet::Classifier classifier = resnet::load_classifier(
      shipped.contains(name) ? weights_folder / (name + ".safetensors") : std::filesystem::path(name));
  classifier.network.to(chosen_device);
  return classifier;
}

inline std::vector<std::string> class_names(const resnet::Classifier& classifier) {
  return resnet::readable_classes(classifier.classes, resnet::load_labels(weights_folder / "imagenet-classes.txt"));
}

}  // namespace gestalt::command
