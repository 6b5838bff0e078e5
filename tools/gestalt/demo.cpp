#include "attention.hpp"
#include "binding.hpp"
#include "illusion.hpp"

#include <gestalt/models/attention/drawn_digits.hpp>
#include <gestalt/models/attention/scores.hpp>

#include <format>
#include <memory>

namespace gestalt::command {
namespace {

/// Rubin's figure in both polarities, under two priors. Returns the scores.
Json show_rubin(Page& page, std::uint64_t seed) {
  const illusion::Preset preset = illusion::our_preset("rubin");
  Json scores;
  std::vector<std::vector<Html>> rows;
  for (const std::string polarity : {"dark", "light"}) {
    const illusion::Experiment rubin =
        illusion::rubin(polarity == "dark" ? illusion::Figure{} : illusion::Figure{}.swapped());
    const Tensor stimulus = rubin.draw();
    rows.push_back({escaped("A " + polarity + " vase"), page.picture("rubin-" + polarity, stimulus, "Stimulus", 256)});
    for (const std::string network : {"objects", "faces"}) {
      const illusion::Outcome outcome = illusion::run(illusion::pathway_of(load_network(network), preset.stage),
                                                      stimulus, rubin.measure, preset.settings, {seed});
      rows.back().push_back(
          page.picture(text("rubin-", polarity, '-', network), outcome.percepts[outcome.median_run()], "Percept", 256) +
          escaped(mean_and_deviation(outcome.scores())));
      scores[polarity][network] = scores_json(outcome);
    }
  }
  page.add(tag("h1", illusion::rubin().title));
  page.add(tag(
      "p", "Rubin's figure, with the same settings under two networks that differ only in what they were trained on. " +
               illusion::rubin().measure.description + " Each picture is the median of 8 runs."));
  page.add(table({"", "Stimulus", "Trained on objects", "Trained on faces"}, rows));
  return scores;
}

/// Both attention models, on digits from our own pen. Returns their scores.
Json show_attention(Page& page, std::uint64_t seed, std::string& summary) {
  constexpr Index scored = 200;
  const attention::Digits digits = attention::drawn_digits(scored, seed);
  page.add(tag("h1", "Attending to one digit at a time"));
  page.add(tag("p", text("Neither model has ever been trained on two digits in one picture, or on these digits. ",
                         selection_legend)));
  Json scores;
  const auto show = [&](const std::string& name, const std::string& about, const attention::ScenePlan& plan) {
    const attention::Model model = load_attention(name);
    const Tensor pictures = make_scenes(digits, plan, 2, 4, seed).pictures;
    const attention::Scores found = score(model, digits, plan, scored, seed);
    const std::string verdict =
        std::format("It names every digit rightly in {:.0f}% of {} such pictures.", 100 * found.accuracy, scored);
    page.add(tag("h2", about) + tag("p", verdict));
    page.add(selection_table(page, text("attention-", scores.size() + 1), pictures,
                             attend(model, pictures, {.count = plan.digits})));
    summary += text(about, ". ", verdict, '\n');
    scores.push_back({{"model", name}, {"digits", plan.digits}, {"shift", plan.shift}, {"scores", found}});
  };
  show("paper", "The paper's attention model, on two centred digits", attention::centred_pairs);
  show("wide", "The wide model, on two shifted digits", attention::multi_mnist);
  show("wide", "The wide model, on three digits", {.digits = 3, .side = 48, .shift = 10});
  return scores;
}

/// The shipped two-pathway network, on scenes of the few objects that come with it. Returns its accuracy.
double show_binding(Page& page, std::uint64_t seed, std::string& summary) {
  const binding::Model model = binding::load_model(weights_folder / "binding" / "pair.safetensors");
  for (const binding::Part& part : model.parts) part.network.whole().to(chosen_device);
  binding::Design design = model.settings.design;
  design.scenes = 200;
  const std::vector<binding::Scene> scenes = make_scenes(design, model.samples, seed);
  const std::vector<Index> numbers = counting(std::ssize(scenes));
  const std::vector<binding::Answer> answers = model.answers(paint(design, model.samples, scenes, numbers)).back();
  const binding::Part& pair = model.parts.back();
  const auto right =
      std::ranges::count_if(numbers, [&](Index i) { return pair.network.readout.is_right(answers[i], scenes[i]); });
  const double accuracy = static_cast<double>(right) / static_cast<double>(design.scenes);
  const std::string verdict = std::format("It binds the {} of all three objects rightly in {:.0f}% of {} scenes.",
                                          attribute_words(pair.cell.attributes), 100 * accuracy, design.scenes);
  page.add(tag("h1", "Binding what two pathways see"));
  page.add(
      tag("p", text("Two pathways look at each scene, and shared layers work out which attributes belong together. ",
                    about_answers(pair.cell), " The objects, from Fashion-MNIST, are new to the network. ", verdict)));
  page.add(scene_table(model, model.samples, scenes, 4));
  summary += text("The two-pathway network. ", verdict, '\n');
  return accuracy;
}

}  // namespace

void add_demo(CLI::App& app) {
  CLI::App& command =
      *app.add_subcommand("demo", "Write a page that shows Kanizsa's square, Rubin's vase, attention and binding");
  command.footer("Example: gestalt demo --out out/demo");
  const auto job = std::make_shared<Illusion>();
  job->common.add_to(command, "out/demo");
  command.callback([job] {
    Json result = Json::object();
    std::string summary;
    Page page = job->run(result, summary);
    result["rubin"] = show_rubin(page, job->common.seed);
    result["attention"] = show_attention(page, job->common.seed, summary);
    result["binding"] = {{"accuracy", show_binding(page, job->common.seed, summary)}};
    job->common.finish("demo", result, summary + std::format("Wrote {}\n", page.save().string()));
  });
}

}  // namespace gestalt::command
