#pragma once

// Adversarial training: every batch is attacked before the network learns from it.

#include <gestalt/data/augment.hpp>
#include <gestalt/data/image_folder.hpp>
#include <gestalt/models/resnet/attack.hpp>
#include <gestalt/models/resnet/classifier.hpp>
#include <gestalt/train/train.hpp>

#include <algorithm>
#include <filesystem>
#include <functional>
#include <optional>

namespace gestalt::resnet {

/// The defaults are the recipe of the shipped `objects` network.
struct Recipe {
  double radius = 1.5;  // 0 trains normally
  Index attack_steps = 1;
  Index epochs = 20;
  Index batch_size = 128;
  double learning_rate = 0.004;
  double weight_decay = 0.1;
  double label_smoothing = 0.1;
  /// The share of training over which the learning rate and the radius rise.
  double warm_up = 0.2;
  /// Pictures are mirrored at random, and moved by up to this many pixels.
  Index shift = 2;
  std::uint64_t seed = 0;
  /// What error goes back through, in learning and in the attack alike.
  nn::Feedback feedback = nn::Feedback::Backprop;
};

/// Backprop goes without saying.
inline void to_json(Json& json, const Recipe& recipe) {
  json = {{"radius", recipe.radius},
          {"attack_steps", recipe.attack_steps},
          {"epochs", recipe.epochs},
          {"batch_size", recipe.batch_size},
          {"learning_rate", recipe.learning_rate},
          {"weight_decay", recipe.weight_decay},
          {"label_smoothing", recipe.label_smoothing},
          {"warm_up", recipe.warm_up},
          {"shift", recipe.shift},
          {"seed", recipe.seed}};
  if (recipe.feedback != nn::Feedback::Backprop) json["feedback"] = name_of(recipe.feedback);
}

/// The attack that accuracy is reported under.
inline constexpr Attack test_attack{.radius = 1, .steps = 10};

/// The attacker has the true gradient, whatever the network's own feedback is.
inline double accuracy_under(const Attack& settings, const Classifier& classifier, const Dataset& data) {
  const nn::Frozen frozen(classifier.network);
  const nn::TrueGradients backprop;
  return accuracy(data, [&](const Batch& batch) {
    return classifier(
        attack(std::cref(classifier), batch.inputs.to(classifier.network.device()), batch.targets, settings));
  });
}

/// Clean and attacked accuracy; null if there are no such pictures.
inline Json evaluate(const Classifier& classifier, const Dataset& data) {
  if (data.size == 0) return nullptr;
  return {{"pictures", data.size},
          {"clean", accuracy_under({.radius = 0}, classifier, data)},
          {"attacked", accuracy_under(test_attack, classifier, data)},
          {"attack", {{"radius", test_attack.radius}, {"steps", test_attack.steps}}}};
}

/// Keeps the epoch that does best on the validation pictures under the training attack, and only then looks at the
/// test pictures. Returns nothing if `on_progress` stops the run; calling again goes on from the checkpoint.
inline std::optional<Classifier> train_robust(const ImageFolder& folder, const Recipe& recipe,
                                              const std::filesystem::path& checkpoint = {},
                                              const std::function<bool(const Progress&)>& on_progress = {},
                                              Device device = Device::Cpu) {
  require(folder.train.size > 0, "train_robust: needs training pictures");
  const Index first = 0, picture_size = folder.train.fetch({&first, 1}).inputs.size(2);
  const Seeded seeded(recipe.seed);
  Classifier classifier{small(std::ssize(folder.classes)), folder.classes, picture_size};
  use_feedback(classifier.network, recipe.feedback);
  classifier.network.to(device);
  optim::AdamW optimizer(
      classifier.network.parameters(),
      {.learning_rate = recipe.learning_rate, .weight_decay = recipe.weight_decay, .decay_vectors = false});

  const auto loss = [&](const Batch& batch, double done) {
    const double ramp = done < recipe.warm_up ? done / recipe.warm_up : 1;
    const Tensor pictures = attack(std::cref(classifier), flip_and_shift(batch.inputs.to(device), recipe.shift),
                                   batch.targets, {recipe.radius * ramp, recipe.attack_steps});
    return cross_entropy(classifier(pictures), batch.targets, {.label_smoothing = recipe.label_smoothing});
  };
  Task task{folder.train, loss};
  if (folder.validation.size > 0) {
    task.validate = [&] { return accuracy_under({recipe.radius, recipe.attack_steps}, classifier, folder.validation); };
  }
  const History history = train(classifier.network, optimizer, task,
                                {.epochs = recipe.epochs,
                                 .batch_size = recipe.batch_size,
                                 .seed = recipe.seed,
                                 .schedule = optim::warm_up(recipe.warm_up, optim::linear_decay()),
                                 .checkpoint = checkpoint,
                                 .settings = {{"recipe", recipe},
                                              {"size", picture_size},
                                              {"classes", folder.classes},
                                              {"pictures' checksum", folder.checksum}},
                                 .on_progress = on_progress});
  if (!history.finished) return std::nullopt;

  classifier.training = {{"recipe", recipe},
                         {"pictures", folder.train.size},
                         {"checksum", folder.checksum},
                         {"epochs", history.epochs},
                         {"best_epoch", history.best_epoch + 1},
                         {"validation", evaluate(classifier, folder.validation)},
                         {"test", evaluate(classifier, folder.test)}};
  return classifier;
}

}  // namespace gestalt::resnet
