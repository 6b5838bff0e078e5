#pragma once

// The options that all the training commands of `gestalt bind` share.

#include "command.hpp"

#include <gestalt/data/folder.hpp>
#include <gestalt/models/binding/cell.hpp>

#include <optional>

namespace gestalt::command {

template <binding::Named Enum>
CLI::Validator is_name_of() {
  const auto& names = names_of(Enum{});
  return CLI::IsMember(std::vector<std::string>(names.begin(), names.end()));
}

/// An option that takes some of an enumeration's names, apart or with commas.
template <binding::Named Enum>
CLI::Option* add_names(CLI::App& command, const std::string& option, std::vector<Enum>& values,
                       const std::string& help) {
  const auto set = [&values](const std::vector<std::string>& words) {
    values.clear();
    for (const std::string& word : words) values.push_back(binding::named<Enum>(word));
  };
  return command.add_option_function<std::vector<std::string>>(option, set, help)
      ->delimiter(',')
      ->check(is_name_of<Enum>());
}

template <binding::Named Enum>
CLI::Option* add_name(CLI::App& command, const std::string& option, Enum& value, const std::string& help) {
  const auto set = [&value](const std::string& word) { value = binding::named<Enum>(word); };
  return command.add_option_function<std::string>(option, set, help)
      ->check(is_name_of<Enum>())
      ->default_str(name(value));
}

struct BindingOptions {
  Common common;
  std::string data;
  std::vector<binding::Kind> kinds;
  std::optional<Index> objects, grid, scenes;
  binding::Architecture network;
  binding::Recipe recipe;

  void add_to(CLI::App& command, const std::string& default_out) {
    const std::string of_scenes = "Scenes (by default, the table's)", of_network = "Network", of_training = "Training";
    add_names(command, "--classes", kinds, "The kinds of objects")->group(of_scenes);
    command.add_option("--objects", objects, "Objects in a scene")->check(CLI::Range(1, 256))->group(of_scenes);
    command.add_option("--grid", grid, "Cells on a side")->check(CLI::Range(1, 16))->group(of_scenes);
    command.add_option("--scenes", scenes, "Scenes, to split 4:1:1")->check(CLI::Range(6, 1000000))->group(of_scenes);
    command.add_option("--data", data, "The data folder, or Fashion-MNIST's own")->group(of_scenes);
    command.add_option("--channels", network.channels, "Of the five convolutions")->delimiter(',')->group(of_network);
    command.add_option("--dense", network.dense, "A pathway's dense layers")->delimiter(',')->group(of_network);
    command.add_option("--shared", network.shared, "Those that two pathways feed")->delimiter(',')->group(of_network);
    command.add_option("--dropout", network.dropout, "On dense layers")
        ->check(CLI::Range(0.0, 0.99))
        ->group(of_network);
    command.add_option("--epochs", recipe.most_epochs, "Stop after so many epochs")
        ->check(CLI::Range(1, 100000))
        ->group(of_training);
    command
        .add_option("--patience", recipe.patience, "Or after so many without a better validation accuracy; 0: never")
        ->check(CLI::Range(0, 100000))
        ->group(of_training);
    command.add_option("--learning-rate", recipe.learning_rate, "Adam's")
        ->check(CLI::Range(0.0, 1000.0))
        ->group(of_training);
    command.add_option("--batch-size", recipe.batch_size, "Scenes in each step")
        ->check(CLI::Range(1, 8192))
        ->group(of_training);
    common.add_to(command, default_out);
  }

  binding::Settings settings_of(Index table) const {
    binding::Design design = binding::design_of_table(table);
    if (!kinds.empty()) design.kinds = kinds;
    require(std::set(kinds.begin(), kinds.end()).size() == kinds.size(), "--classes names a class twice");
    design.objects = objects.value_or(design.objects);
    design.grid = grid.value_or(design.grid);
    design.scenes = scenes.value_or(design.scenes);
    design.check(), network.check();
    return {design, network, recipe, common.seed};
  }

  Batch fashion() const {
    constexpr Index enough = 30000;  // for 400 of each kind, even of bags with handles
    const std::filesystem::path below = std::filesystem::path(data) / "fashion-mnist";
    return load_mnist(data.empty() ? fashion_mnist_folder() : (exists(below) ? below : std::filesystem::path(data)),
                      MnistPart::Train, enough);
  }
};

}  // namespace gestalt::command
