#include "command.hpp"
#include "progress.hpp"

#include <gestalt/data/folder.hpp>
#include <gestalt/models/resnet/robust.hpp>

#include <csignal>
#include <memory>

namespace gestalt::command {
namespace {

volatile std::sig_atomic_t interrupted = 0;

/// The first Ctrl-C lets the step end and the checkpoint be written. A second one ends the program at once.
void on_interrupt(int signal) {
  interrupted = 1;
  std::signal(signal, SIG_DFL);
}

struct TrainRobust {
  Common common;
  std::string data;
  Index size = 64, per_class = 0;
  resnet::Recipe recipe;

  ImageFolder load_pictures() const {
    require(
        std::filesystem::is_directory(data), data,
        ": no such folder; give a folder with one sub-folder of pictures for each class, such as tiny-imagenet-200");
    ProgressBar bar("reading pictures");
    return load_image_folder(data, {.size = size, .per_class = per_class, .progress = [&](Index done, Index total) {
                                      bar.update(done, total);
                                    }});
  }

  std::optional<resnet::Classifier> train(const ImageFolder& folder, const std::filesystem::path& checkpoint) const {
    ProgressBar bar("training");
    const auto first_classes = std::span(folder.classes).first(std::min<std::size_t>(folder.classes.size(), 5));
    bar.say(fmt::format("{} classes ({}{}); {} pictures to train on, {} to validate, {} to test{}",
                        folder.classes.size(), fmt::join(first_classes, ", "), folder.classes.size() > 5 ? ", ..." : "",
                        folder.train.size, folder.validation.size, folder.test.size,
                        exists(checkpoint) ? "; found a checkpoint" : ""));
    for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, on_interrupt);
    return resnet::train_robust(folder, recipe, checkpoint, [&](const Progress& progress) {
      const History& history = progress.history;
      bar.update(history.steps, progress.total_steps, fmt::format("loss {:.3f}", progress.loss));
      if (progress.epoch_ended) {
        const std::string score =
            fmt::format(", validation accuracy at the training radius {:.1f}%", 100 * history.epochs.back().score);
        bar.say(fmt::format("epoch {}/{}: loss {:.3f}{}", history.epochs.size(), recipe.epochs,
                            history.epochs.back().loss, folder.validation.size > 0 ? score : ""));
      }
      return interrupted == 0;
    });
  }

  void run() {
    recipe.seed = common.seed;
    if (data.empty()) data = (data_folder() / "tiny-imagenet-200").string();
    const std::filesystem::path model = common.out / "model.safetensors",
                                checkpoint = common.out / "checkpoint.safetensors";
    // With its checkpoint beside it, only the same settings are let through, and they give the same model.
    require(!exists(model) || exists(checkpoint), model.string(),
            ": already holds a model; choose another --out, or delete it");
    common.start();
    const std::optional<resnet::Classifier> classifier = train(load_pictures(), checkpoint);
    require(classifier.has_value(), "stopped, and saved ", checkpoint.string(), "; run the same command to go on");
    resnet::save_classifier(model, *classifier);

    Json result = classifier->training;
    result.update({{"data", data}, {"size", size}, {"per_class", per_class}});
    std::string summary;
    if (const Json& test = result["test"]; !test.is_null()) {
      summary =
          fmt::format("Accuracy on {} test pictures: {:.1f}% clean, {:.1f}% under {}-step PGD at radius {}\n",
                      test["pictures"].get<Index>(), 100 * test["clean"].get<double>(),
                      100 * test["attacked"].get<double>(), resnet::test_attack.steps, resnet::test_attack.radius);
    }
    common.finish("train robust", result, summary + fmt::format("Wrote {}\n", model.string()));
  }
};

}  // namespace

void add_train(CLI::App& app) {
  CLI::App& train = *app.add_subcommand("train", "Train a network, or go on training one")->require_subcommand(1);
  CLI::App& robust = *train.add_subcommand("robust", "A small ResNet, trained on pictures under an L2 attack");
  robust.footer("Example: gestalt train robust photos/ --epochs 10 --out out/photos");
  const auto job = std::make_shared<TrainRobust>();
  resnet::Recipe& recipe = job->recipe;
  robust.add_option("folder,--data", job->data,
                    "One sub-folder of pictures for each class (default: Tiny ImageNet in the data folder)");
  robust.add_option("--size", job->size, "Side that pictures are scaled and cropped to")->check(CLI::Range(16, 1024));
  robust.add_option("--per-class", job->per_class, "Use only the first so many pictures of each class; 0 uses all");
  robust.add_option("--radius", recipe.radius, "L2 radius of the attack; 0 trains normally")
      ->check(CLI::Range(0.0, 1000.0));
  robust.add_option("--attack-steps", recipe.attack_steps, "1 for a one-step attack, more for PGD")
      ->check(CLI::Range(1, 1000));
  robust.add_option("--epochs", recipe.epochs, "Passes over the training pictures")->check(CLI::Range(1, 100000));
  robust.add_option("--batch-size", recipe.batch_size, "Pictures in each step")->check(CLI::Range(2, 65536));
  robust.add_option("--learning-rate", recipe.learning_rate, "AdamW's highest rate")->check(CLI::Range(0.0, 1000.0));
  robust.add_option("--weight-decay", recipe.weight_decay, "AdamW's decay")->check(CLI::Range(0.0, 1000.0));
  robust.add_option("--label-smoothing", recipe.label_smoothing, "Share of each label spread over all classes")
      ->check(CLI::Range(0.0, 1.0));
  robust.add_option("--warm-up", recipe.warm_up, "Share of training over which rate and radius rise")
      ->check(CLI::Range(0.0, 0.99));
  robust.add_option("--shift", recipe.shift, "Largest random shift, in pixels")->check(CLI::Range(0, 1024));
  job->common.add_to(robust, "out/robust");
  robust.callback([job] { job->run(); });
}

}  // namespace gestalt::command
