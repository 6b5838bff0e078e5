#include "attention_figures.hpp"
#include "attention_training.hpp"
#include "command.hpp"

#include <gestalt/data/folder.hpp>

#include <format>
#include <memory>
#include <print>

namespace gestalt::command {
namespace {

struct FiguresOfAttention {
  static inline const std::map<std::string, Json (AttentionFigures::*)()> makers{
      {"pairs", &AttentionFigures::pairs},       {"absent", &AttentionFigures::absent},
      {"deformed", &AttentionFigures::deformed}, {"backgrounds", &AttentionFigures::backgrounds},
      {"beyond", &AttentionFigures::beyond},     {"plots", &AttentionFigures::plots}};

  Common common;
  std::vector<std::string> parts{"pairs", "absent", "backgrounds", "deformed", "beyond", "plots"};
  std::string data, page, published = "out/attention-published";
  std::optional<Index> epochs;
  AttentionFigures::Sizes sizes{20000, 2000};

  /// It is not shipped. It is trained once, and kept.
  attention::Model published_model(const attention::Corpus& corpus) const {
    const std::filesystem::path file = std::filesystem::path(published) / "model.safetensors";
    attention::Recipe recipe = attention::recipe_for("published");
    if (epochs) recipe.epochs = {*epochs, *epochs};
    if (!exists(file)) {
      std::filesystem::create_directories(published);
      train_into(published, corpus, recipe);
    }
    attention::Model model = attention::load_model(file);
    require(model.training.value("recipe", Json()) == Json(recipe), file.string(),
            ": was trained by another recipe; choose another folder with --published");
    model.module().to(chosen_device);
    return model;
  }

  void run() {
    data = data_or_default(data);
    const attention::Corpus corpus = attention::load_corpus(data);
    common.start();
    const attention::Model model = published_model(corpus);
    AttentionFigures figures(common.out, corpus.training,
                             attention::load_digits(std::filesystem::path(data) / "mnist", MnistPart::Test), model,
                             sizes, common.seed);
    Json result{{"parts", parts},
                {"pairs_scenes", sizes.headline},
                {"scenes", sizes.others},
                {"published_recipe", model.training.value("recipe", Json())}};
    for (const std::string& part : parts) {
      std::println(stderr, "making {}", part);
      result[part] = (figures.*makers.at(part))();
    }
    std::string summary;
    for (const auto& [name, table] : figures.tables()) summary += text(name, "\n\n", table, '\n');
    common.finish("figures attention", result, summary + std::format("Wrote {}\n", common.out.string()));
    if (!page.empty()) refresh_tables(page, figures.tables());
  }
};

}  // namespace

void add_figures_attention(CLI::App& figures) {
  CLI::App& command = *figures.add_subcommand("attention", "Those of attention. They need mnist and emnist");
  command.footer("Example: gestalt figures attention --out docs/figures/attention --page docs/attention-results.md");
  const auto job = std::make_shared<FiguresOfAttention>();
  command.add_option("--parts", job->parts, "Which to make")
      ->check(CLI::IsMember(FiguresOfAttention::makers))
      ->default_str("all");
  command.add_option("--data", job->data, "The data folder");
  command.add_option("--published", job->published,
                     "Folder of the model by the paper's recipe; trained if it is not there");
  command.add_option("--published-epochs", job->epochs, "Its epochs in each phase")
      ->check(CLI::Range(1, 100000))
      ->default_str("the recipe's");
  command.add_option("--page", job->page, "A Markdown page whose marked tables are rewritten")
      ->check(CLI::ExistingFile);
  command.add_option("--pairs-scenes", job->sizes.headline, "Scenes behind each number of the part `pairs`")
      ->check(CLI::Range(1, 10'000'000));
  command.add_option("--scenes", job->sizes.others, "Scenes behind each other number")->check(CLI::Range(1, 10'000));
  job->common.add_to(command, "out/figures-attention");
  command.callback([job] { job->run(); });
}

}  // namespace gestalt::command
