#pragma once

// Everything that a training run needs to go on, bit for bit, from where it stopped.

#include <gestalt/io/format.hpp>
#include <gestalt/nn/module.hpp>
#include <gestalt/optim/optimizer.hpp>

#include <filesystem>
#include <string>
#include <vector>

namespace gestalt {

struct EpochRecord {
  double loss = 0;   // the mean over the epoch's examples
  double score = 0;  // on validation data; higher is better
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(EpochRecord, loss, score)

/// How far a run has come.
struct History {
  Index steps = 0;
  std::vector<EpochRecord> epochs{};
  Index best_epoch = -1;   // counted from 0
  double loss_so_far = 0;  // summed over the examples of the unfinished epoch
  bool finished = false;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(History, steps, epochs, best_epoch, loss_so_far, finished)

namespace detail {

struct Checkpoint {
  static constexpr Format format{"training checkpoint", 1};

  Json settings;
  StateDict tensors{};  // live: the model's, the best epoch's and the optimiser's

  void include(const std::string& prefix, const StateDict& state) {
    for (const auto& [name, tensor] : state) tensors[prefix + name] = tensor;
  }

  void save(const std::filesystem::path& path, const History& history) const {
    format.save(path, tensors, {{"settings", settings}, {"history", history}});
  }

  History load(const std::filesystem::path& path) const {
    return format.load(path, [&](const StateDict& stored, const Json& description) {
      require_same_settings(description.at("settings"));
      auto history = description.at("history").get<History>();
      require(history.steps >= 0 && history.best_epoch < std::ssize(history.epochs) &&
                  (history.best_epoch >= 0 || history.epochs.empty()),
              "has a damaged history");
      assign_state(tensors, stored);
      return history;
    });
  }

  void require_same_settings(const Json& stored) const {
    const Json then = stored.flatten(), now = Json::parse(json_text(settings)).flatten();
    for (const Json* const side : {&now, &then}) {
      for (const auto& entry : side->items()) {
        const Json was = then.value(entry.key(), Json()), is = now.value(entry.key(), Json());
        require(was == is, "belongs to a run with ", entry.key().substr(entry.key().rfind('/') + 1), " = ", was,
                ", not ", is,
                "; repeat that run's settings, write to another folder, or delete its files to start afresh");
      }
    }
  }
};

}  // namespace detail
}  // namespace gestalt
