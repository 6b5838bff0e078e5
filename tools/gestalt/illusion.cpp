#include "illusion.hpp"

#include <format>
#include <memory>

namespace gestalt::command {

void add_illusion(CLI::App& app) {
  CLI::App& command = *app.add_subcommand("illusion", "Let a network's feedback change a picture");
  command.footer("Example: gestalt illusion kanizsa --support 0.7 --polarity light");
  const auto job = std::make_shared<Illusion>();
  job->stimulus.add_to(command);
  command.add_option("--network", job->network, "objects, objects-standard, faces, or a file");
  command.add_option("--seeds", job->seeds, "Runs of each stimulus, from --seed on")
      ->check(CLI::Range(1, 1000))
      ->default_str("8 for a small drawn figure, else 1");
  command.add_option("--shown-seed", job->shown_seed, "The run to show and save")
      ->default_str("--seed if given, else the median");
  command.add_option("--controls", job->controls, "Whether to run the controls too: true or false")
      ->default_str("true for a small drawn figure");
  command.add_option("--record", job->recorded, "Saves a layer's activity at each step. Repeatable")
      ->allow_extra_args(false)
      ->default_str("none");
  job->inference.add_to(command);
  job->common.add_to(command, "out/illusion");
  command.callback([job, &command] {
    const bool drawn = job->stimulus.drawn() != nullptr;
    for (const CLI::Option* const option : command.get_options()) {
      require(option->empty() ||
                  option->get_group() != (drawn ? StimulusOptions::pictures_group : StimulusOptions::drawn_group),
              option->get_name(), " applies only to ", drawn ? "your own pictures" : "drawn figures", "; leave it out");
    }
    Json result = Json::object();
    std::string summary;
    const Page page = job->run(result, summary);
    job->common.finish("illusion", result, summary + std::format("Wrote {}\n", page.save().string()));
  });
}

}  // namespace gestalt::command
