#include "attention_training.hpp"
#include "command.hpp"

#include <gestalt/data/folder.hpp>

#include <format>
#include <memory>

namespace gestalt::command {
namespace {

struct TrainAttention {
  Common common;
  std::string data, model = "wide", precision = "fp32";
  std::vector<Index> epochs;
  std::vector<double> learning_rates;
  std::optional<Index> batch_size;

  attention::Recipe recipe() const {
    attention::Recipe chosen = attention::recipe_for(model);
    if (!epochs.empty()) chosen.epochs = {epochs.front(), epochs.back()};
    if (!learning_rates.empty()) chosen.learning_rates = {learning_rates.front(), learning_rates.back()};
    chosen.batch_size = batch_size.value_or(chosen.batch_size);
    chosen.seed = common.seed;
    return chosen;
  }

  void run() {
    data = data_or_default(data);
    if (common.out.empty()) common.out = "out/attention-" + model;
    common.protect_model("checkpoint-2.safetensors");
    if (precision == "bf16") set_precision(Precision::BFloat16);
    const attention::Corpus corpus = attention::load_corpus(data);
    const attention::Digits test = attention::load_digits(std::filesystem::path(data) / "mnist", MnistPart::Test);
    common.start();
    const attention::Model trained = train_into(common.out, corpus, recipe());

    set_precision(Precision::Float32);
    const attention::Scores centred = score(trained, test, attention::centred_pairs, std::ssize(test));
    const attention::Scores shifted = score(trained, test, attention::multi_mnist, std::ssize(test));
    Json result = trained.training;
    result.update({{"data", data}, {"test", {{"centred_pairs", centred}, {"multi_mnist", shifted}}}});
    common.finish(
        "train attention", result,
        std::format("On {} pairs of test digits: selection error {:.4f}, pair accuracy {:.1f}%, MultiMNIST error "
                    "{:.1f}%\nWrote {}\n",
                    test.size(), centred.selection_error, 100 * centred.accuracy, 100 - 100 * shifted.accuracy,
                    (common.out / "model.safetensors").string()));
  }
};

}  // namespace

void add_train_attention(CLI::App& train) {
  CLI::App& command = *train.add_subcommand("attention", "A model that selects digits, from one digit at a time");
  command.footer("Example: gestalt train attention --model paper --out out/paper");
  const auto job = std::make_shared<TrainAttention>();
  command.add_option("--model", job->model, "The paper's network by our recipe or as published, or the wide one")
      ->check(CLI::IsMember(attention::model_names));
  command.add_option("--data", job->data, "The data folder, with mnist and emnist");
  command.add_option("--epochs", job->epochs, "Passes over the digits: one number for both phases, or one for each")
      ->expected(1, 2)
      ->check(CLI::Range(1, 100000))
      ->default_str("the model's");
  command.add_option("--learning-rate", job->learning_rates, "The highest rate, likewise")
      ->expected(1, 2)
      ->check(CLI::Range(0.0, 1000.0))
      ->default_str("the model's");
  command.add_option("--batch-size", job->batch_size, "Pictures in each step")
      ->check(CLI::Range(2, 8192))
      ->default_str("the model's");
  command.add_option("--precision", job->precision, "What factors may be rounded to; bf16 is faster")
      ->check(CLI::IsMember({"fp32", "bf16"}));
  job->common.add_to(command, "");
  command.get_option("--out")->default_str("out/attention-MODEL");
  command.callback([job] { job->run(); });
}

}  // namespace gestalt::command
