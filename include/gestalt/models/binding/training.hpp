#pragma once

// Trains a pathway on pictures, or shared layers on the features of two frozen pathways.

#include <gestalt/models/binding/gallery.hpp>
#include <gestalt/models/binding/networks.hpp>
#include <gestalt/models/binding/readout.hpp>
#include <gestalt/train/train.hpp>

#include <ctime>
#include <functional>
#include <vector>

namespace gestalt::binding {

struct Recipe {
  double learning_rate = 0.001;
  Index batch_size = 256;
  /// The stopping rule: so many epochs without a better validation accuracy, or so many in all. The best epoch counts.
  Index patience = 20, most_epochs = 300;
};

struct Lesson {
  Question question;
  Output output = Output::Joint;
  Recipe recipe{};
  std::uint64_t seed = 0;
  Device device = Device::Cpu;
  /// Called after each step. It may throw, to stop.
  std::function<void(const Progress&)> on_progress{};
};

/// Accuracies run from 0 to 1, and a scene counts only if all its objects are right.
struct Scores {
  double validation_accuracy = 0, test_accuracy = 0;
  double novel_accuracy = 0;  // on objects that training never saw
  Ceilings ceilings{};        // on the test scenes
  Index outputs = 0, epochs = 0, best_epoch = 0;
  double seconds = 0;          // of the calling thread
  std::vector<Index> curve{};  // the validation scenes that it got right after each epoch
};

struct Trained {
  nn::Sequential body;
  nn::Linear output;
  Readout readout;
  Scores scores{};

  nn::Sequential whole() const { return nn::Sequential().add("body", body).add("output", output); }
};

namespace detail {

/// What a network's body makes of some scenes, by their numbers.
using Features = std::function<Tensor(std::span<const Index>)>;

/// Unlike the time of day, this stands still while other programs have the core.
inline double thread_seconds() {
  std::timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return static_cast<double>(now.tv_sec) + 1e-9 * static_cast<double>(now.tv_nsec);
}

inline double accuracy_on(const World& world, const Range& part, const Features& features, const Trained& network) {
  const NoGrad no_grad;
  Index right = 0;
  for_each_batch(part.first, part.end, scenes_at_once, [&](std::span<const Index> numbers) {
    for (Index i = 0; const Answer& said : network.readout.answers(network.output(features(numbers))))
      right += network.readout.is_right(said, world.scenes[numbers[i++]]) ? 1 : 0;
  });
  return static_cast<double>(right) / static_cast<double>(part.size());
}

inline Index width_of(const nn::Sequential& body, const Features& features) {
  const nn::Frozen frozen(body);
  const Shape shape = features(std::array<Index, 1>{0}).shape();
  require(shape.rank() == 2, "binding: a body must give one vector for each scene, got shape ", shape);
  return shape[1];
}

inline Trained fit(const World& world, const Features& features, const nn::Sequential& body, const Lesson& lesson) {
  const double start = thread_seconds();
  const Readout readout = Readout::for_scenes(lesson.question, lesson.output, world.scenes_of(world.training));
  Trained network{body, glorot(nn::Linear(width_of(body, features), readout.outputs())), readout};
  const nn::Sequential whole = network.whole();
  whole.to(lesson.device);

  // A batch is only its scenes' numbers: which outputs are right can depend on the logits.
  const auto fetch = [&](std::span<const Index> numbers) {
    return Batch{{}, generate({std::ssize(numbers)}, int64, [&](Index i) { return numbers[i]; })};
  };
  const auto loss = [&](const Batch& batch, double /*done*/) {
    const std::span<const Index> numbers = batch.targets.values<std::int64_t>();
    std::vector<Scene> scenes;
    for (const Index number : numbers) scenes.push_back(world.scenes[number]);
    return readout.loss(network.output(features(numbers)), scenes);
  };
  const auto accuracy = [&](const Range& part) { return accuracy_on(world, part, features, network); };
  const auto report = [&](const Progress& progress) {
    if (lesson.on_progress) lesson.on_progress(progress);
    return true;
  };
  optim::Adam adam(whole.parameters(), {.learning_rate = lesson.recipe.learning_rate});
  const History history =
      train(whole, adam, {{world.training.end, fetch}, loss, [&] { return accuracy(world.validation); }},
            {.epochs = lesson.recipe.most_epochs,
             .batch_size = lesson.recipe.batch_size,
             .seed = lesson.seed,
             .patience = lesson.recipe.patience,
             .perfect_score = 1,
             .on_progress = report});
  whole.requires_grad(false);
  network.scores = {history.epochs[history.best_epoch].score,
                    accuracy(world.test),
                    accuracy(world.novel),
                    readout.ceilings(world.scenes_of(world.training), world.scenes_of(world.test)),
                    readout.outputs(),
                    std::ssize(history.epochs),
                    history.best_epoch + 1,
                    thread_seconds() - start};
  for (const EpochRecord& epoch : history.epochs)
    network.scores.curve.push_back(std::lround(epoch.score * static_cast<double>(world.validation.size())));
  return network;
}

}  // namespace detail

/// `body` is any network from pictures to a vector, such as `pathway_layers`. It gets an output layer, and ends frozen.
inline Trained train_pathway(const Gallery& gallery, const nn::Sequential& body, const Lesson& lesson) {
  body.to(lesson.device);
  return detail::fit(
      gallery.world(), [&](std::span<const Index> numbers) { return gallery.show(body, numbers); }, body, lesson);
}

/// A trained pathway's last hidden layer, for every scene of the world.
inline Tensor features_of(const Gallery& gallery, const nn::Sequential& body) {
  const nn::Frozen frozen(body);
  std::vector<Tensor> parts;
  for_each_batch(0, std::ssize(gallery.world().scenes), scenes_at_once,
                 [&](std::span<const Index> numbers) { parts.push_back(gallery.show(body, numbers)); });
  return concatenate(parts);
}

/// `shared` reads both pathways' features, side by side.
inline Trained train_pair(const World& world, const Tensor& first, const Tensor& second, const nn::Sequential& shared,
                          const Lesson& lesson) {
  const Tensor both = concatenate({first, second}, 1).to(lesson.device);
  require(both.size(0) == std::ssize(world.scenes), "train_pair: needs features of all ", world.scenes.size(),
          " scenes, got shape ", both.shape());
  shared.to(lesson.device);
  return detail::fit(
      world, [&](std::span<const Index> numbers) { return shared(gather_rows(both, numbers)); }, shared, lesson);
}

}  // namespace gestalt::binding
