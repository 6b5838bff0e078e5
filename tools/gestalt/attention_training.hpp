#pragma once

// Attention training as the commands run it: with progress, and with a checkpoint on Ctrl-C.

#include "command.hpp"
#include "device.hpp"
#include "interrupt.hpp"
#include "progress.hpp"

#include <gestalt/models/attention/training.hpp>

#include <format>

namespace gestalt::command {

/// Leaves a checkpoint for each phase in the folder as it goes, and model.safetensors at the end.
inline attention::Model train_into(const std::filesystem::path& out, const attention::Corpus& corpus,
                                   const attention::Recipe& recipe) {
  std::optional<ProgressBar> bar(std::in_place, "training");
  bar->say(std::format("{} digits to train on, {} to validate; {} letters{}", corpus.training.size(),
                       corpus.held_out.size(), corpus.letters.size(),
                       exists(out / "checkpoint-1.safetensors") ? "; found a checkpoint" : ""));
  std::string shown_phase;
  const Interrupt interrupt;
  const auto model = attention::train_model(
      corpus, recipe, out,
      [&](const std::string& phase, const Progress& progress) {
        require_no_model(out);  // a finished run takes no step, so it would be another run's
        if (std::exchange(shown_phase, phase) != phase) bar.emplace(phase);
        const History& history = progress.history;
        bar->update(history.steps, progress.total_steps, std::format("loss {:.3f}", progress.loss));
        if (progress.epoch_ended) {
          bar->say(std::format("{}, epoch {}: loss {:.3f}, validation score {:.3f}", phase, history.epochs.size(),
                               history.epochs.back().loss, history.epochs.back().score));
        }
        return !Interrupt::came();
      },
      chosen_device);
  require(model.has_value(), "stopped, and saved a checkpoint in ", out.string(), "; run the same command to go on");
  keep_model(out, model->module().state_dict(), [&](const auto& path) { save_model(path, *model); });
  return *model;
}

}  // namespace gestalt::command
