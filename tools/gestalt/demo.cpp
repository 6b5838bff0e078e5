#include "illusion.hpp"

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

}  // namespace

void add_demo(CLI::App& app) {
  CLI::App& command = *app.add_subcommand("demo", "Write a page that shows Kanizsa's square and Rubin's vase");
  const auto job = std::make_shared<Illusion>();
  job->common.add_to(command, "out/demo");
  command.callback([job] {
    Json result = Json::object();
    std::string summary;
    Page page = job->run(result, summary);
    result["rubin"] = show_rubin(page, job->common.seed);
    job->common.finish("demo", result, summary + fmt::format("Wrote {}\n", page.save().string()));
  });
}

}  // namespace gestalt::command
