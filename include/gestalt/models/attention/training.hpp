#pragma once

// Each model trains in two phases: the autoencoder and then the selector, or the first look and then the second.

#include <gestalt/models/attention/losses.hpp>
#include <gestalt/models/attention/model.hpp>
#include <gestalt/models/attention/scores.hpp>
#include <gestalt/train/train.hpp>

#include <zlib.h>

#include <array>
#include <memory>
#include <optional>

namespace gestalt::attention {

/// All that training may see. The test digits are not in it.
struct Corpus {
  Digits training, held_out;
  Letters letters;
};

/// From the sub-folders mnist and emnist.
inline Corpus load_corpus(const std::filesystem::path& data) {
  Digits training = load_digits(data / "mnist", MnistPart::Train);
  Digits held_out = hold_out(training);
  return {std::move(training), std::move(held_out), load_letters(data / "emnist")};
}

struct Recipe {
  std::string model;
  std::array<Index, 2> epochs;
  std::array<double, 2> learning_rates;
  Index batch_size;
  LessonPlan lessons{};
  Index validation_scenes = 1000;
  std::uint64_t seed = 0;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Recipe, model, epochs, learning_rates, batch_size, lessons, validation_scenes, seed)

/// The recipes of the shipped weights, and the paper's own.
inline Recipe recipe_for(const std::string& model) {
  if (model == "published") return {model, {6, 24}, {1e-3, 1e-3}, 256};
  if (model == "paper") {
    return {model,
            {6, 24},
            {5e-3, 4e-3},
            256,
            {.warped = 0.3, .wrong_goal = 0.25, .no_clutter = 0.03, .double_clutter = 0.1, .disguised = true}};
  }
  require_model_name(model);
  return {model,
          {42, 18},
          {8e-3, 5e-3},
          256,
          {.warped = 0.6,
           .resized = 0.15,
           .no_digit = 0.06,
           .wrong_goal = 0.08,
           .no_clutter = 0.02,
           .double_clutter = 0.04,
           .scribble = 0.75,
           .pixel_noise = 0.05,
           .disguised = true,
           .shifted = true}};
}

/// Called after each step, with the name of the phase. Returning false saves the checkpoint and stops.
using OnProgress = std::function<bool(const std::string& phase, const Progress& progress)>;

namespace detail {

inline const char* precision_name() { return active_precision() == Precision::BFloat16 ? "bf16" : "fp32"; }

class Course {
 public:
  Course(const Corpus& corpus, const Recipe& recipe, std::filesystem::path checkpoints, OnProgress on_progress,
         Device device)
      : corpus_(corpus),
        recipe_(recipe),
        checkpoints_(std::move(checkpoints)),
        on_progress_(std::move(on_progress)),
        device_(device) {
    for (const Digit& digit : corpus.training) of_class_.at(digit.label).push_back(&digit);
    for (Index goal = 0; goal < goal_count; ++goal)
      require(!of_class_.at(goal).empty(), "train attention: the training digits hold no ", goal);
  }

  const Json& histories() const { return histories_; }

  /// Returns whether both phases have finished.
  bool teach(const PaperNetwork& network) {
    const nn::Sequential autoencoder{network.encoder, network.decoder};
    const auto reconstruct = [&](const Batch& batch, double) { return autoencoder_loss(network, lessons(batch)); };
    const auto reconstruction_score = [&] {
      const Tensor pairs = make_scenes(corpus_.held_out, centred_pairs, 0, recipe_.validation_scenes, 0).pictures;
      return -l1_loss(network.draw(network.encoder(pairs)), pairs).item();
    };
    if (!run_phase(0, "autoencoder", autoencoder, reconstruct, reconstruction_score)) return false;

    const nn::Frozen frozen(autoencoder);
    const auto select = [&](const Batch& batch, double) {
      const Lessons some = lessons(batch);
      return selector_loss(network, some, digit_or_example(some), as_published() ? 1 : 0.1);
    };
    return run_phase(1, "selector", network.selector, select,
                     [&] { return validate([&](const Tensor& x) { return network.attend(x); }, centred_pairs); });
  }

  bool teach(const WideNetwork& network) {
    const auto first = [&](const Batch& batch, double done) {
      return first_look_loss(network, lessons(batch, choose_canvas(network.first, done)));
    };
    const auto first_score = [&] {
      return validate([&](const Tensor& x) { return network.attend_once(x); }, multi_mnist);
    };
    if (!run_phase(0, "first-look", network.first, first, first_score)) return false;

    // The second look starts as a copy of the first that reads mostly its second channel.
    StateDict start = network.first.state_dict();
    Tensor& entrance = start.at("up_fine.0.weight");
    entrance = concatenate({0.3 * entrance.detach(), 0.7 * entrance.detach()}, 1);
    network.second.load_state_dict(start);
    const nn::Frozen frozen(network.first);
    const auto second = [&](const Batch& batch, double done) {
      return second_look_loss(network, lessons(batch, choose_canvas(network.second, done)));
    };
    return run_phase(1, "second-look", network.second, second,
                     [&] { return validate([&](const Tensor& x) { return network.attend(x); }, multi_mnist); });
  }

 private:
  bool as_published() const { return recipe_.model == "published"; }

  Lessons lessons(const Batch& batch, Index side = 32) const {
    Lessons made =
        make_lessons(corpus_.training, batch.targets.values<std::int64_t>(), corpus_.letters, recipe_.lessons, side);
    for (Tensor* const layer : {&made.digit, &made.clutter, &made.noise}) *layer = layer->to(device_);
    return made;
  }

  /// Under a wrong goal the target is any digit of that class. So the goal matters even when the digit is plain.
  Tensor digit_or_example(const Lessons& some) const {
    const Tensor examples = zeros(some.digit.shape());
    const RandomStream stream = default_random().next();
    for (Index i = 0; const Index goal : some.goals.values<std::int64_t>()) {
      const std::vector<const Digit*>& choice = of_class_.at(goal);
      if (some.present.values()[i * goal_count + goal] == 0)
        stamp(choice[stream.below(i, std::ssize(choice))]->glyph, {}, {examples, i});
      ++i;
    }
    return where(some.goal_is_there(), some.digit, examples);
  }

  /// Small canvases are cheap, so larger ones come only near the end. Batch norm's statistics are fixed by then,
  /// since they would change with the amount of black.
  static Index choose_canvas(const Look& look, double done) {
    const bool late = done >= 0.85;
    look.train(!late);
    return late ? std::array{32, 32, 40, 48}.at(default_random().next().below(0, 4)) : 32;
  }

  /// 0.01 of selection error counts as much as a tenth of the pairs.
  double validate(const Attend& attend, const ScenePlan& plan) const {
    const auto in_pieces = [&](const Tensor& pictures) { return attend_in_pieces(attend, pictures, device_); };
    const Scores scores = score(in_pieces, corpus_.held_out, plan, recipe_.validation_scenes);
    return scores.accuracy - 10 * scores.selection_error;
  }

  /// Tells one corpus from another, so that a run is never resumed on other data.
  std::uint64_t checksum() const {
    uLong sum = 0;
    const auto add = [&](const Glyph& glyph) {
      sum = crc32(sum, reinterpret_cast<const Bytef*>(&glyph), sizeof glyph);
    };
    for (const Digit& digit : corpus_.training) add(digit.glyph);
    for (Index i = 0; i < corpus_.letters.size(); ++i) add(corpus_.letters[i]);
    return sum;
  }

  bool run_phase(int number, const std::string& name, const nn::Module& learner,
                 const std::function<Tensor(const Batch&, double)>& loss, const std::function<double()>& score_of) {
    const double rate = recipe_.learning_rates.at(number);
    const optim::AdamOptions ours{.learning_rate = rate, .beta2 = 0.99, .weight_decay = 0.03, .decay_vectors = false};
    const std::unique_ptr<optim::Optimizer> optimizer =
        as_published() ? std::make_unique<optim::Adam>(learner.parameters(), optim::AdamOptions{.learning_rate = rate})
                       : std::make_unique<optim::Muon>(learner.parameters(), ours);
    const Tensor numbers =
        arange(std::ssize(corpus_.training), int64);  // lessons are made from these, afresh each time
    const History history =
        train(learner, *optimizer, {tensor_dataset(numbers, numbers), loss, score_of},
              {.epochs = recipe_.epochs.at(number),
               .batch_size = recipe_.batch_size,
               .seed = RandomStream(recipe_.seed).bits(number),
               .schedule = optim::warm_up(0.02, optim::linear_decay()),
               .checkpoint = checkpoints_.empty() ? "" : checkpoints_ / text("checkpoint-", number + 1, ".safetensors"),
               .settings = {{"recipe", recipe_}, {"precision", precision_name()}, {"data's checksum", checksum()}},
               .on_progress = [&](const Progress& progress) { return !on_progress_ || on_progress_(name, progress); }});
    histories_[name] = {{"epochs", history.epochs}, {"best_epoch", history.best_epoch + 1}};
    return history.finished;
  }

  const Corpus& corpus_;
  const Recipe& recipe_;
  std::filesystem::path checkpoints_;
  OnProgress on_progress_;
  Device device_;
  std::array<std::vector<const Digit*>, goal_count> of_class_;
  Json histories_;
};

}  // namespace detail

/// Each phase keeps the epoch that scores best on pairs of held-out digits. Returns nothing if `on_progress` stops
/// the run; calling again goes on from the checkpoints in the folder.
inline std::optional<Model> train_model(const Corpus& corpus, const Recipe& recipe,
                                        const std::filesystem::path& checkpoints = {},
                                        const OnProgress& on_progress = {}, Device device = Device::Cpu) {
  const Seeded seeded(recipe.seed);
  Model model = Model::named(recipe.model);
  model.module().to(device);
  detail::Course course(corpus, recipe, checkpoints, on_progress, device);
  if (!std::visit([&](const auto& network) { return course.teach(network); }, model.network)) return std::nullopt;
  model.module().eval();
  model.module().requires_grad(false);
  model.training = {{"recipe", recipe},
                    {"precision", detail::precision_name()},
                    {"digits", corpus.training.size()},
                    {"letters", corpus.letters.size()},
                    {"phases", course.histories()}};
  return model;
}

}  // namespace gestalt::attention
