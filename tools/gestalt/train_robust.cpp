#include "command.hpp"
#include "robust_training.hpp"

#include <gestalt/data/folder.hpp>

#include <format>
#include <memory>

namespace gestalt::command {
namespace {

struct TrainRobust {
  Common common;
  std::string data;
  Index size = 64, per_class = 0, least_per_class = 1;
  resnet::Recipe recipe;

  void run() {
    recipe.seed = common.seed;
    if (data.empty()) data = (data_folder() / "tiny-imagenet-200").string();
    const std::filesystem::path model = common.out / "model.safetensors";
    common.protect_model("checkpoint.safetensors");
    common.start();
    const ImageFolder pictures =
        read_pictures(data, {.size = size, .per_class = per_class, .least_per_class = least_per_class});

    Json result = train_into(common.out, pictures, recipe).training;
    result.update({{"data", data}, {"size", size}, {"per_class", per_class}, {"least_per_class", least_per_class}});
    std::string summary;
    if (const Json& test = result["test"]; !test.is_null()) {
      summary =
          std::format("Accuracy on {} test pictures: {:.1f}% clean, {:.1f}% under {}-step PGD at radius {}\n",
                      test["pictures"].get<Index>(), 100 * test["clean"].get<double>(),
                      100 * test["attacked"].get<double>(), resnet::test_attack.steps, resnet::test_attack.radius);
    }
    common.finish("train robust", result, summary + std::format("Wrote {}\n", model.string()));
  }
};

}  // namespace

void add_train_robust(CLI::App& train) {
  CLI::App& robust = *train.add_subcommand("robust", "A small ResNet, trained on pictures under an L2 attack");
  robust.footer("Example: gestalt train robust photos/ --epochs 10 --out out/photos");
  const auto job = std::make_shared<TrainRobust>();
  resnet::Recipe& recipe = job->recipe;
  robust.add_option("folder,--data", job->data,
                    "One sub-folder of pictures for each class (default: Tiny ImageNet in the data folder)");
  robust.add_option("--size", job->size, "Side that pictures are scaled and cropped to")->check(CLI::Range(16, 1024));
  robust.add_option("--per-class", job->per_class, "Use only the first so many pictures of each class; 0 uses all");
  robust.add_option("--least-per-class", job->least_per_class, "Leave out the classes with fewer pictures");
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
  robust
      .add_option_function<std::string>(
          "--feedback", [job](const std::string& name) { job->recipe.feedback = nn::feedback_named(name); },
          "What error goes back through, in learning and in the attack")
      ->check(CLI::IsMember(nn::feedback_names))
      ->default_str("backprop");
  job->common.add_to(robust, "out/robust");
  robust.callback([job] { job->run(); });
}

}  // namespace gestalt::command
