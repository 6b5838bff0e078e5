#include "binding.hpp"
#include "binding_options.hpp"
#include "interrupt.hpp"
#include "progress.hpp"

#include <gestalt/models/binding/study.hpp>

#include <format>
#include <memory>

namespace gestalt::command {
namespace {

/// `bind pathway` and `bind pair`: one cell of the study.
struct BindCell {
  BindingOptions options;
  binding::Cell cell;
  bool listed = false;

  void add_to(CLI::App& command) {
    add_name(command, "--map", cell.map, "The attribute that puts the objects in order");
    command.add_option("--table", cell.table, "The paper's table whose scenes to use")->check(CLI::Range(1, 6));
    add_name(command, "--output", cell.output, "One softmax over whole answers, or one for each object");
    command.add_option("--run", cell.run, "Which of the study's runs; each starts from other weights")
        ->check(CLI::Range(1, 1000));
    options.add_to(command, "");
    command.get_option("--out")->default_str("out/bind-CELL");
  }

  static binding::Part train(const binding::Table& table, const binding::Cell& one,
                             const std::vector<Tensor>& features) {
    ProgressBar bar(attribute_words(one.attributes));
    const Interrupt interrupt;
    return table.train(one, features, chosen_device, [&](const Progress& progress) {
      require(!Interrupt::came(), "stopped; a single cell starts again from the beginning");
      const auto& epochs = progress.history.epochs;
      if (!epochs.empty()) {
        bar.update(progress.history.steps, progress.total_steps,
                   std::format("at most; epoch {}, validation {:.1f}%", epochs.size(), 100 * epochs.back().score));
      }
    });
  }

  binding::Model train(const binding::Table& table) const {
    constexpr Index samples = 12;
    binding::Model model{table.settings(), {}};
    std::vector<Tensor> features;
    if (cell.role != binding::Role::Pathway) {
      for (const binding::Attribute attribute : cell.attributes) {
        model.parts.push_back(train(table, cell.pathway_for(attribute), {}));
        features.push_back(features_of(table.gallery(), model.parts.back().network.body));
      }
    }
    model.parts.push_back(train(table, cell, features));
    for (const std::vector<binding::Object>& kind : table.world().wardrobe)
      model.samples.emplace_back(kind.end() - samples, kind.end());
    return model;
  }

  /// A model that is already there is shown again if it is this very one, and never replaced.
  binding::Model model_at(const std::filesystem::path& path, const binding::Table& table) const {
    if (!exists(path)) save_model(path, train(table));
    binding::Model model = binding::load_model(path);
    require(model.parts.back().cell.label() == cell.label(), path.string(), ": already holds ",
            model.parts.back().cell.label(), "; choose another --out, or delete it");
    require_same_settings(path, model.settings, table.settings(), "this run has");
    return model;
  }

  void run(const std::string& command) {
    if (listed) cell.role = binding::Role::Listed;
    std::ranges::sort(cell.attributes);
    cell.check();
    Common& common = options.common;
    if (common.out.empty()) common.out = "out/bind-" + cell.label();
    const binding::Settings settings = options.settings_of(cell.table);
    const binding::Table table(settings, options.fashion());
    common.start();
    const binding::Model model = model_at(common.out / "model.safetensors", table);

    std::string summary;
    Json pathways = Json::array();
    for (const auto& [part, network] : model.parts) {
      const binding::Scores& scores = network.scores;
      summary += std::format(
          "{} under the {} map: {:.1f}% of the test scenes, {:.1f}% with new objects (ceilings: ties {:.0f}%, coverage "
          "{:.0f}%; epoch {} of {}, {:.0f} s)\n",
          attribute_words(part.attributes), name(part.map), 100 * scores.test_accuracy, 100 * scores.novel_accuracy,
          100 * scores.ceilings.ties, 100 * scores.ceilings.coverage, scores.best_epoch, scores.epochs, scores.seconds);
      if (part.role != cell.role) pathways.push_back({{"cell", part}, {"scores", scores}});
    }
    Page page(common.out, text("Table ", cell.table, ": ", attribute_words(cell.attributes), " under the ",
                               name(cell.map), " map"));
    page.add(tag("p", lines(summary)) + tag("p", about_answers(cell)));
    page.add(scene_table(model, table.world().wardrobe, table.world().scenes_of(table.world().test), 8));
    Json result = model.parts.back().network.scores;
    result.update({{"cell", cell}, {"settings", model.settings}, {"pathways", pathways}, {"data", options.data}});
    common.finish(command, result, summary + std::format("Wrote {}\n", page.save().string()));
  }
};

}  // namespace

void add_bind_cells(CLI::App& bind) {
  CLI::App& pathway = *bind.add_subcommand("pathway", "Train one pathway, and show its answers");
  pathway.footer("Example: gestalt bind pathway --attribute identity --map location");
  const auto one = std::make_shared<BindCell>();
  add_name(pathway, "--attribute", one->cell.attributes[0], "What it reports of each object");
  one->add_to(pathway);
  pathway.callback([one] { one->run("bind pathway"); });

  CLI::App& pair =
      *bind.add_subcommand("pair", "Train two pathways and the layers that bind them, and show their answers");
  pair.footer("Example: gestalt bind pair --attributes identity luminance --map location");
  const auto two = std::make_shared<BindCell>();
  two->cell = {.role = binding::Role::Pair, .attributes = {binding::Identity, binding::Luminance}};
  add_names(pair, "--attributes", two->cell.attributes, "The two to bind")->default_str("identity luminance");
  pair.add_flag("--listed", two->listed, "Report the bound pairs in the map's order, not as a set");
  two->add_to(pair);
  pair.callback([two] { two->run("bind pair"); });
}

}  // namespace gestalt::command
