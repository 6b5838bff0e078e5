#include "command.hpp"
#include "inference_options.hpp"
#include "pictures.hpp"
#include "showing.hpp"

#include <gestalt/io/resize.hpp>
#include <gestalt/models/illusion/explained.hpp>
#include <gestalt/models/illusion/stimuli/kanizsa.hpp>

#include <format>
#include <memory>

namespace gestalt::command {
namespace {

struct Explain {
  Common common;
  std::vector<std::string> pictures;
  std::string network = "objects";
  std::optional<std::string> other, stage;
  std::optional<Index> steps;

  illusion::Preset preset_for(const resnet::Classifier& classifier) const {
    InferenceOptions inference;
    inference.resolve(classifier, pictures.empty() ? "kanizsa" : "");
    illusion::Preset preset = inference.preset;
    preset.stage = stage.value_or(preset.stage);
    preset.settings.steps = steps.value_or(preset.settings.steps);
    return preset;
  }

  /// A large network gets one control and one seed, to keep the page quick and small.
  void add_kanizsa(illusion::Demonstration& show, bool large) const {
    const resnet::Classifier& classifier = show.networks[0].thing;
    const illusion::Experiment kanizsa =
        illusion::kanizsa(illusion::Figure::of_size(std::max<Index>(classifier.picture_size, 64)));
    for (const illusion::Display& display : std::span(kanizsa.displays).first(large ? 2 : 4))
      show.stimuli.push_back({display.description, kanizsa.draw(display.name)});
    show.measure = kanizsa.measure;
    if (large || common.seed_option->count() > 0) return;
    const illusion::Pathway pathway = illusion::pathway_of(
        show.preset.normalize ? classifier : classifier.without_normalization(), show.preset.stage);
    show.seed = illusion::run(pathway, kanizsa.draw(), kanizsa.measure, show.preset.settings).median_run();
  }

  void add_pictures(illusion::Demonstration& show) const {
    for (const std::string& path : pictures) {
      const std::vector<Tensor> loaded = load_pictures(path);
      require(loaded.size() == 1, path, ": holds ", loaded.size(), " pictures; give one in each file");
      show.stimuli.push_back({path, fit_picture(loaded[0], show.networks[0].thing.picture_size)});
    }
  }

  void run() {
    if (!other && network == "objects") other = "objects-standard";
    const resnet::Classifier classifier = load_network(network);
    const bool large = classifier.picture_size > 96;
    illusion::Demonstration show{.networks = {{network, classifier}},
                                 .stimuli = {},
                                 .preset = preset_for(classifier),
                                 .seed = common.seed,
                                 .positions = large ? 6 : 14};
    if (other) show.networks.push_back({*other, load_network(*other)});
    add_pictures(show);
    common.start();
    if (pictures.empty()) add_kanizsa(show, large);

    explanation::Explorer page;
    explanation::add_network_by_hand(page);
    page.add(tag("h2", pictures.empty() ? "Feedback draws a square that is not there" : "Feedback changes a picture"));
    page.add(tag("p", text("The weights are frozen. The objective is how far the activity at ", show.preset.stage,
                           " is from that for a noisy copy of the stimulus. Each step adds the feedback to the "
                           "picture, which raises the objective, and a little noise (seed ",
                           show.seed, show.seed == common.seed ? "" : ", the median of 8", "). ",
                           network == "objects" && other == "objects-standard"
                               ? "Both networks learnt the same objects. The first is robust: its training pictures "
                                 "were attacked. The second is standard."
                               : "")));
    page.add(explanation::how_to_read_maps());
    const Json scores = show.add_to(page);
    page.save(common.out / "index.html");
    common.seed = show.seed;
    common.finish("explain",
                  {{"network", network},
                   {"compare", other ? Json(*other) : Json()},
                   {"pictures", pictures},
                   {"stage", show.preset.stage},
                   {"steps", show.preset.settings.steps},
                   {"scores", scores}},
                  std::format("Wrote {}\n", (common.out / "index.html").string()));
  }
};

}  // namespace

void add_explain(CLI::App& app) {
  CLI::App& command = *app.add_subcommand("explain", "Write a page on which to explore a network's feedback");
  command.footer("Example: gestalt explain photo.jpg --network out/robust/model.safetensors");
  const auto job = std::make_shared<Explain>();
  command.add_option("pictures", job->pictures, "Up to four, which are scaled and cropped to the network's size")
      ->expected(0, 4)
      ->default_str("Kanizsa's square and its controls");
  command.add_option("--network", job->network, "objects, objects-standard, faces, or a file");
  command.add_option("--compare", job->other, "A second network with the same stages")
      ->default_str("objects-standard for objects");
  command.add_option("--stage", job->stage, "Where the feedback starts, such as layer3, or fc for the logits");
  command.add_option("--steps", job->steps, "Steps of inference")->check(CLI::Range(1, 10000));
  job->common.add_to(command, "out/explain");
  command.callback([job] { job->run(); });
}

}  // namespace gestalt::command
