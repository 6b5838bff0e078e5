#pragma once

// The options that say how inference runs. Each overrides one part of a preset.

#include "command.hpp"
#include "networks.hpp"

#include <gestalt/models/illusion/pathway.hpp>
#include <gestalt/models/illusion/settings.hpp>

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <vector>

namespace gestalt::command {

class InferenceOptions {
 public:
  void add_to(CLI::App& command) {
    const auto add = [&](const std::string& name, auto& value, const std::string& help) {
      return command.add_option(name, value, help)->group("Inference (defaults come from the preset)");
    };
    std::vector<std::string> presets{"ours"};
    for (const illusion::Preset& each : illusion::authors_presets()) presets.push_back(each.name);
    add("--preset", preset_, "Ours, or one of the paper's authors', which their networks get by default")
        ->check(CLI::IsMember(presets));
    add("--objective", objective_, "What inference climbs")->check(CLI::IsMember(objectives));
    add("--target", target_, "The class to move towards, by number or name");
    add("--stage", stage_, "Where the feedback starts, such as layer3, or fc for the logits");
    add("--state", state, "What the feedback changes: pixels, or an early stage such as relu or layer1");
    add("--steps", steps_, "Steps of inference");
    add("--tolerance", tolerance_, "Stops early once 10 steps add less than this share to the objective's rise");
    add("--step", step_, "Length of each step, at 64x64 pixels");
    add("--diffusion", diffusion_, "Noise added at each step");
    add("--noise", noise_, "Noise in the reference");
    add("--radius", radius_, "How far any pixel, or unit of the state, may move");
    add("--distance", distance_, "Measure of the sensory error")->check(CLI::IsMember(distances));
    add("--normalize", normalize_, "Whether the network's input normalisation is on: true or false");
    add("--lesion", lesions_, "LAYER GAIN: scales the feedback through a layer; 0 cuts it. Repeatable")
        ->allow_extra_args(false)
        ->default_str("none");
  }

  /// Call once, before the others.
  void resolve(const resnet::Classifier& classifier, const std::string& stimulus) {
    const std::vector<illusion::Preset> authors = illusion::authors_presets();
    const auto found = std::ranges::find(authors, preset_.value_or(stimulus), &illusion::Preset::name);
    const bool ours = preset_ ? preset_ == "ours" : !classifier.from_robustness_library;
    preset = ours ? illusion::our_preset(stimulus, state) : (found != authors.end() ? *found : authors.front());

    illusion::Settings& settings = preset.settings;
    if (target_ && !objective_) objective_ = "target";
    require(target_.has_value() == (objective_ == "target"), "--objective target and --target CLASS go together");
    if (objective_) settings.objective = choice<illusion::Objective>(objectives, *objective_);
    require(settings.objective == illusion::Objective::Sensory || !(noise_ || distance_),
            "--noise and --distance apply only to the sensory objective; leave them out");
    if (target_) settings.target = class_number(classifier, *target_);
    if (distance_) settings.distance = choice<illusion::Distance>(distances, *distance_);
    preset.stage = stage_.value_or(settings.objective == illusion::Objective::Sensory ? preset.stage : "fc");
    preset.normalize = normalize_.value_or(preset.normalize);
    settings.steps = steps_.value_or(settings.steps);
    settings.tolerance = tolerance_.value_or(settings.tolerance);
    settings.step = step_.value_or(settings.step);
    settings.diffusion = diffusion_.value_or(settings.diffusion);
    settings.noise = noise_.value_or(settings.noise);
    settings.radius = radius_.value_or(settings.radius);
    settings.check();
  }

  resnet::Classifier as_used(const resnet::Classifier& classifier) const {
    return preset.normalize ? classifier : classifier.without_normalization();
  }

  illusion::Pathway pathway(const resnet::Classifier& classifier) const {
    illusion::Pathway way = illusion::pathway_of(as_used(classifier), preset.stage, state);
    for (const auto& [layer, number] : lesions_) {
      double gain = 0;
      require(CLI::detail::lexical_cast(number, gain) && std::abs(gain) <= 100,
              "--lesion needs a layer and a gain from -100 to 100, got '", number, "'");
      illusion::require_between(classifier.network, layer, state, preset.stage);
      way.lesions.push_back({classifier.network, layer, full({}, gain)});
    }
    return way;
  }

  Json json() const {
    const illusion::Settings& settings = preset.settings;
    return {{"preset", preset.name},
            {"objective", objectives[static_cast<std::size_t>(settings.objective)]},
            {"target", target_ ? Json(settings.target) : Json()},
            {"stage", preset.stage},
            {"state", state},
            {"steps", settings.steps},
            {"tolerance", settings.tolerance},
            {"step", settings.step},
            {"diffusion", settings.diffusion},
            {"noise", settings.noise},
            {"radius", settings.radius},
            {"distance", distances[static_cast<std::size_t>(settings.distance)]},
            {"normalize", preset.normalize},
            {"lesions", std::vector<Json>(lesions_.begin(), lesions_.end())}};
  }

  illusion::Preset preset;
  std::string state = "pixels";

 private:
  // In the order of their enums.
  static inline const std::vector<std::string> objectives{"sensory", "confidence", "target"},
      distances{"absolute", "squared"};

  template <class Enum>
  static Enum choice(const std::vector<std::string>& names, const std::string& name) {
    return static_cast<Enum>(std::ranges::find(names, name) - names.begin());
  }

  static Index class_number(const resnet::Classifier& classifier, const std::string& wanted) {
    for (const std::vector<std::string>& names : {classifier.classes, class_names(classifier)}) {
      const Index count = std::ranges::count(names, wanted);
      require(count < 2, "--target: ", count, " classes are named '", wanted,
              "'; give its number, as `classify` prints it");
      if (count == 1) return std::ranges::find(names, wanted) - names.begin();
    }
    Index number = 0;
    require(CLI::detail::lexical_cast(wanted, number), "--target: no class is named '", wanted,
            "'; give a name or a number, as `classify` prints them");
    return number;
  }

  std::optional<std::string> preset_, objective_, target_, stage_, distance_;
  std::optional<Index> steps_;
  std::optional<double> tolerance_, step_, diffusion_, noise_, radius_;
  std::optional<bool> normalize_;
  std::vector<std::pair<std::string, std::string>> lesions_;
};

}  // namespace gestalt::command
