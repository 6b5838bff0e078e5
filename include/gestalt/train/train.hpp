#pragma once

// The training loop that all models share.

#include <gestalt/data/dataset.hpp>
#include <gestalt/gestalt.hpp>
#include <gestalt/train/checkpoint.hpp>

#include <chrono>
#include <cmath>
#include <filesystem>
#include <functional>
#include <limits>
#include <utility>
#include <vector>

namespace gestalt {

struct Task {
  Dataset data;
  /// The loss of one batch. `done` is the share of training behind us, for ramps.
  std::function<Tensor(const Batch& batch, double done)> loss;
  /// Scores the model after each epoch, frozen; higher is better. Without it, the last epoch counts as the best.
  std::function<double()> validate{};
};

struct Progress {
  const History& history;
  Index total_steps;
  double loss;       // of the last batch
  bool epoch_ended;  // with this step
};

struct TrainOptions {
  Index epochs = 1;
  Index batch_size = 128;
  std::uint64_t seed = 0;
  optim::Schedule schedule = optim::constant();
  /// Ends the run after this many epochs without a better score; 0 never does.
  Index patience = 0;
  /// A score that no later epoch could beat, such as an accuracy of 1, ends the run too.
  double perfect_score = std::numeric_limits<double>::infinity();
  /// Written after each epoch and every `checkpoint_seconds`. If it exists, the run goes on from it.
  std::filesystem::path checkpoint{};
  double checkpoint_seconds = 60;
  /// Whatever else defines the run. A checkpoint with other settings is refused.
  Json settings = Json::object();
  /// Called after each step. Returning false saves the checkpoint and stops.
  std::function<bool(const Progress&)> on_progress{};
};

namespace detail {

class Trainer {
 public:
  Trainer(const nn::Module& model, optim::Optimizer& optimizer, const Task& task, const TrainOptions& options)
      : model_(model), optimizer_(optimizer), task_(task), options_(options) {
    checkpoint_.settings = {{"epochs", options.epochs},   {"batch_size", options.batch_size},
                            {"seed", options.seed},       {"patience", options.patience},
                            {"examples", task.data.size}, {"learning_rate", base_rate_},
                            {"task", options.settings}};
    checkpoint_.include("model.", model.state_dict());
    checkpoint_.include("best.", best_);
    checkpoint_.include("optimizer.", optimizer.state_dict());
  }

  // NOLINTNEXTLINE(bugprone-exception-escape): the optimiser had this rate before
  ~Trainer() { optimizer_.set_learning_rate(base_rate_); }

  Trainer(const Trainer&) = delete;
  Trainer& operator=(const Trainer&) = delete;

  History run() {
    if (std::error_code ignored; exists(options_.checkpoint, ignored)) history_ = checkpoint_.load(options_.checkpoint);
    model_.train();
    bool go_on = true;
    while (go_on && !history_.finished) {
      const double loss = step();
      const bool epoch_ended = history_.steps % steps_per_epoch() == 0;
      if (epoch_ended) end_epoch();
      go_on = !options_.on_progress || options_.on_progress({history_, total_steps(), loss, epoch_ended});
      const std::chrono::duration<double> unsaved = Clock::now() - last_saved_;
      if (epoch_ended || !go_on || unsaved.count() >= options_.checkpoint_seconds) save();
    }
    if (history_.finished) {
      model_.load_state_dict(best_);
      model_.eval();
    }
    return history_;
  }

 private:
  using Clock = std::chrono::steady_clock;
  enum Purpose : std::uint64_t { Shuffling, Stepping, Validating };

  /// Each epoch and step has a seed of its own, so a resumed run needs no stored generator.
  Random random_for(Purpose purpose, Index number) const {
    return {RandomStream(RandomStream(options_.seed).bits(purpose)).bits(number)};
  }

  /// A last batch of one example, which batch norm could not take, joins the batch before it.
  Index steps_per_epoch() const {
    const Index size = task_.data.size, batch = options_.batch_size;
    return size > batch && size % batch == 1 ? size / batch : ceil_div(size, batch);
  }
  Index total_steps() const { return options_.epochs * steps_per_epoch(); }

  /// Those of a step of this epoch.
  std::span<const Index> examples_at(Index place) const {
    const std::span<const Index> rest = std::span(order_).subspan(place * options_.batch_size);
    return place + 1 == steps_per_epoch() ? rest : rest.first(options_.batch_size);
  }

  double step() {
    const Index place = history_.steps % steps_per_epoch();
    if (place == 0 || order_.empty()) {
      Random random = random_for(Shuffling, history_.steps / steps_per_epoch());
      order_ = permutation(task_.data.size, random);
    }
    const std::span<const Index> examples = examples_at(place);
    const double done = static_cast<double>(history_.steps) / static_cast<double>(total_steps());
    default_random() = random_for(Stepping, history_.steps);
    optimizer_.set_learning_rate(base_rate_ * options_.schedule(done));
    optimizer_.zero_grad();
    const Batch batch = task_.data.fetch(examples);
    if (place + 1 < steps_per_epoch()) task_.data.expect(examples_at(place + 1));
    const Tensor loss = task_.loss(batch, done);
    loss.backward();
    const double value = loss.item();  // waits for a card, so it comes as late as it can
    require(std::isfinite(value), "train: the loss became ", value, " at step ", history_.steps,
            "; try a lower learning rate");
    optimizer_.step();
    ++history_.steps;
    history_.loss_so_far += value * static_cast<double>(examples.size());
    return value;
  }

  void end_epoch() {
    const Index epoch = std::ssize(history_.epochs);
    EpochRecord record{std::exchange(history_.loss_so_far, 0) / static_cast<double>(task_.data.size)};
    if (task_.validate) {
      const nn::Frozen frozen(model_);
      default_random() = random_for(Validating, 0);  // the same for every epoch, so that scores compare
      record.score = task_.validate();
      require(std::isfinite(record.score), "train: the validation score became ", record.score, " in epoch ",
              epoch + 1);
    }
    if (epoch == 0 || !task_.validate || record.score > history_.epochs[history_.best_epoch].score) {
      history_.best_epoch = epoch;
      assign_state(best_, model_.state_dict());
    }
    history_.epochs.push_back(record);
    history_.finished = epoch + 1 >= options_.epochs || record.score >= options_.perfect_score ||
                        (options_.patience > 0 && epoch - history_.best_epoch >= options_.patience);
  }

  void save() {
    if (options_.checkpoint.empty()) return;
    // A step can ruin the weights while its own loss is still finite. That must not replace a good checkpoint.
    for (const auto& [name, tensor] : model_.state_dict()) {
      require(tensor.dtype() == int64 || std::isfinite(sum(tensor.detach()).item()), "train: ", name,
              " is no longer finite at step ", history_.steps, "; try a lower learning rate");
    }
    checkpoint_.save(options_.checkpoint, history_);
    last_saved_ = Clock::now();
  }

  const nn::Module& model_;
  optim::Optimizer& optimizer_;
  const Task& task_;
  const TrainOptions& options_;
  double base_rate_ = optimizer_.learning_rate();
  Seeded seeded_{options_.seed};
  StateDict best_ = clone(model_.state_dict());
  Checkpoint checkpoint_;
  History history_;
  std::vector<Index> order_;
  Clock::time_point last_saved_ = Clock::now();
};

}  // namespace detail

/// Trains, or goes on training. A finished run leaves the model in evaluation mode with its best epoch's weights.
inline History train(const nn::Module& model, optim::Optimizer& optimizer, const Task& task,
                     const TrainOptions& options = {}) {
  require(task.data.size > 0 && task.loss != nullptr, "train: needs a loss and at least one example");
  require(options.epochs > 0 && options.batch_size > 0, "train: needs at least one epoch and one example a batch, got ",
          options.epochs, " and ", options.batch_size);
  return detail::Trainer(model, optimizer, task, options).run();
}

/// The share of a data set's labels that logits_of(batch) gets right.
inline double accuracy(const Dataset& data, const std::function<Tensor(const Batch&)>& logits_of,
                       Index batch_size = 128) {
  require(data.size > 0 && batch_size > 0, "accuracy: needs at least one example");
  Index correct = 0;
  for_each_batch(0, data.size, batch_size, [&](std::span<const Index> examples) {
    const Batch batch = data.fetch(examples);
    if (const Index next = examples.back() + 1; next < data.size)
      data.expect(counting(std::min(batch_size, data.size - next), next));
    correct += count_correct(logits_of(batch), batch.targets);
  });
  return static_cast<double>(correct) / static_cast<double>(data.size);
}

/// The same for a model, which is in evaluation mode meanwhile.
inline double accuracy(const nn::Module& model, const Dataset& data) {
  const nn::Frozen frozen(model);
  return accuracy(data, [&](const Batch& batch) { return model(batch.inputs); });
}

}  // namespace gestalt
