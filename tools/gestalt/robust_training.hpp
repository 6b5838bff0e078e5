#pragma once

// Robust training as the commands run it: with progress, and with a checkpoint on Ctrl-C.

#include "command.hpp"
#include "device.hpp"
#include "interrupt.hpp"
#include "progress.hpp"

#include <gestalt/models/resnet/robust.hpp>

#include <format>

namespace gestalt::command {

inline ImageFolder read_pictures(const std::filesystem::path& folder, ImageFolderOptions options) {
  require(is_directory(folder), folder.string(),
          ": no such folder; give one with a sub-folder of pictures for each class, or get a data set with `gestalt "
          "data fetch`");
  ProgressBar bar("reading pictures");
  options.progress = [&](Index done, Index total) { bar.update(done, total); };
  options.device = chosen_device;
  return load_image_folder(folder, options);
}

/// Leaves checkpoint.safetensors in the folder as it goes, and model.safetensors at the end.
inline resnet::Classifier train_into(const std::filesystem::path& out, const ImageFolder& folder,
                                     const resnet::Recipe& recipe) {
  const std::filesystem::path checkpoint = out / "checkpoint.safetensors";
  ProgressBar bar("training");
  const auto first_classes = std::span(folder.classes).first(std::min<std::size_t>(folder.classes.size(), 5));
  bar.say(std::format("{} classes ({}{}); {} pictures to train on, {} to validate, {} to test{}", folder.classes.size(),
                      joined(first_classes), folder.classes.size() > 5 ? ", ..." : "", folder.train.size,
                      folder.validation.size, folder.test.size, exists(checkpoint) ? "; found a checkpoint" : ""));
  const Interrupt interrupt;
  const auto classifier = resnet::train_robust(
      folder, recipe, checkpoint,
      [&](const Progress& progress) {
        require_no_model(out);  // a finished run takes no step, so it would be another run's
        const History& history = progress.history;
        bar.update(history.steps, progress.total_steps, std::format("loss {:.3f}", progress.loss));
        if (progress.epoch_ended) {
          const std::string score =
              std::format(", validation accuracy at the training radius {:.1f}%", 100 * history.epochs.back().score);
          bar.say(std::format("epoch {}/{}: loss {:.3f}{}", history.epochs.size(), recipe.epochs,
                              history.epochs.back().loss, folder.validation.size > 0 ? score : ""));
        }
        return !Interrupt::came();
      },
      chosen_device);
  require(classifier.has_value(), "stopped, and saved ", checkpoint.string(), "; run the same command to go on");
  keep_model(out, classifier->network.state_dict(), [&](const auto& path) { save_classifier(path, *classifier); });
  return *classifier;
}

}  // namespace gestalt::command
