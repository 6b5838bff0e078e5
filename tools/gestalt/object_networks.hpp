#pragma once

// Variants of the object network that figures need and that are not shipped. Each is trained once, and kept.

#include "command.hpp"
#include "robust_training.hpp"

#include <gestalt/data/folder.hpp>

#include <optional>
#include <print>

namespace gestalt::command {

class ObjectNetworks {
 public:
  void add_to(CLI::App& command, const std::string& data_sets) {
    command.add_option("--data", data_, "The data folder, with " + data_sets);
    command.add_option("--networks", folder_, "Folder for the networks that are trained on the way");
  }

  std::filesystem::path data() const { return data_or_default(data_); }

  const ImageFolder& pictures() {
    if (!pictures_) pictures_ = read_pictures(data() / "tiny-imagenet-200", {.per_class = 320});
    return *pictures_;
  }

  resnet::Classifier trained(const std::string& name, const resnet::Recipe& recipe) {
    const std::filesystem::path folder = std::filesystem::path(folder_) / name, model = folder / "model.safetensors";
    if (!exists(model)) {
      std::println(stderr, "training {}", folder.string());
      const ImageFolder& all = pictures();
      create_directories(folder);
      train_into(folder, all, recipe);
    }
    resnet::Classifier classifier = resnet::load_classifier(model);
    require(classifier.training["recipe"] == Json(recipe), model.string(),
            ": was trained by another recipe; choose another folder with --networks");
    classifier.network.to(chosen_device);
    return classifier;
  }

 private:
  std::string data_, folder_ = "out/networks";
  std::optional<ImageFolder> pictures_;
};

}  // namespace gestalt::command
