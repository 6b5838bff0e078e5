#pragma once

// One run of inference, from the options to the files. `illusion` and `demo` share it.

#include "command.hpp"
#include "film.hpp"
#include "illusion_report.hpp"
#include "inference_options.hpp"
#include "progress.hpp"
#include "stimulus_options.hpp"

#include <algorithm>
#include <map>
#include <optional>

namespace gestalt::command {

class Illusion {
 public:
  Common common;
  StimulusOptions stimulus;
  InferenceOptions inference;
  std::string network = "objects";
  std::optional<Index> seeds;
  std::optional<bool> controls;
  std::optional<std::uint64_t> shown_seed;
  std::vector<std::string> recorded;

  /// Writes the arrays and pictures, and returns the page.
  Page run(Json& result, std::string& summary) {
    const resnet::Classifier classifier = load_network(network);
    choose_defaults(classifier);
    result.update(inference.json());
    result.update({{"network", network}, {"seeds", *seeds}, {"controls", *controls}, {"record", recorded}});
    const Stimuli stimuli = stimulus.make(*controls, result);
    const std::vector<Trial> trials = plan(classifier, stimuli);
    const Trial& first = trials[0];
    std::map<std::string, std::vector<Tensor>> activities = start_recording(classifier, first);
    common.start();

    ProgressBar bar("inferring");
    Film film(first.pathway, first.shown.picture);
    const illusion::Observer watch = [&](Index step, const Tensor& state, const Tensor& feedback) {
      film.see(step, state, feedback);
      for (auto& [layer, steps] : activities) steps.push_back(activity(classifier, layer, state));
      if (*seeds == 1) bar.update(step, first.settings.steps * std::ssize(trials));
    };
    std::vector<Condition> conditions;
    for (const Trial& trial : trials) {
      const illusion::Observer observe = conditions.empty() && *seeds == 1 ? watch : nullptr;
      conditions.push_back({trial.shown.name, trial.shown.description,
                            illusion::run(trial.pathway, trial.shown.picture, stimuli.measure, trial.settings,
                                          {common.seed, *seeds}, observe)});
      bar.update(first.settings.steps * std::ssize(conditions), first.settings.steps * std::ssize(trials));
    }
    // Of several runs, the one to show is known only now, so it runs once more.
    const illusion::Outcome& outcome = conditions[0].outcome;
    const std::size_t shown = shown_seed ? *shown_seed - common.seed : outcome.median_run();
    if (*seeds > 1)
      illusion::infer(first.pathway, stack({outcome.stimulus}), first.settings, {common.seed + shown}, watch);

    std::map<std::string, Tensor> arrays = arrays_of(conditions, shown);
    for (const auto& [layer, steps] : activities) arrays["activity-" + layer + ".npy"] = concatenate(steps);
    result["arrays"] = common.replace_arrays(arrays);
    save_png(common.out / "strip.png", film.strip());
    result["shown_seed"] = common.seed + shown;
    for (const Condition& condition : conditions) {
      result["order"].push_back(condition.name);
      result["steps_taken"].push_back(condition.outcome.steps);
    }
    if (!stimuli.measure.places.empty()) {
      result.update({{"score", outcome.score()}, {"places", stimuli.measure.places}});
      for (const Condition& condition : conditions)
        result["conditions"][condition.name] = scores_json(condition.outcome);
    }
    summary = scores_text(conditions, stimuli.measure);
    return make_page(stimuli, conditions, shown, film);
  }

 private:
  struct Trial {
    Shown shown;
    illusion::Pathway pathway;
    illusion::Settings settings;
  };

  void choose_defaults(const resnet::Classifier& classifier) {
    inference.resolve(classifier, stimulus.drawn() != nullptr ? stimulus.names[0] : "");
    stimulus.size = stimulus.size.value_or(classifier.picture_size);
    // At 224 pixels, all controls under eight seeds would take minutes.
    const bool quick = stimulus.drawn() != nullptr && *stimulus.size <= 128 && classifier.picture_size <= 128;
    controls = controls.value_or(quick);
    seeds = seeds.value_or(quick ? 8 : 1);
    // Whoever names a seed sees that run. Others see a typical one.
    if (!shown_seed && (common.seed_option->count() > 0 || *seeds == 1 || stimulus.drawn() == nullptr))
      shown_seed = common.seed;
    require(shown_seed.value_or(common.seed) - common.seed < static_cast<std::uint64_t>(*seeds),
            "--shown-seed needs one of the ", *seeds, " seeds from ", common.seed, " on");
  }

  /// Every stimulus under this network, and the first one under the networks that it is compared with.
  std::vector<Trial> plan(const resnet::Classifier& classifier, const Stimuli& stimuli) const {
    const illusion::Pathway pathway = inference.pathway(classifier);
    const illusion::Settings& settings = inference.preset.settings;
    std::vector<Trial> trials;
    Index values = 0;
    for (const Shown& shown : stimuli.all)
      trials.push_back({shown, pathway, settings}), values += *seeds * shown.picture.elements();
    require(values < most_values,
            "the percepts would take more than 4 GiB; give fewer stimuli or seeds, or lower --size");
    const auto compare_with = [&](const std::string& name, const std::string& description,
                                  const resnet::Classifier& other) {
      trials.push_back({{name, description, stimuli.all[0].picture}, inference.pathway(other), settings});
    };
    if (!*controls) return trials;
    if (stimulus.names[0] == "rubin" && (network == "objects" || network == "faces")) {
      const std::string other = network == "faces" ? "objects" : "faces";
      compare_with(other, "The same network, trained on " + other, load_network(other));
    }
    compare_with("no-feedback", "No feedback, only noise", classifier);
    trials.back().settings.step = 0;
    if (network == "objects")
      compare_with("objects-standard", "The same network, trained without the attack",
                   load_network("objects-standard"));
    compare_with("untrained", "The same network, untrained", untrained(classifier));
    return trials;
  }

  resnet::Classifier untrained(resnet::Classifier classifier) const {
    manual_seed(common.seed);
    classifier.network = resnet::build(classifier.architecture);
    classifier.network.to(chosen_device);
    classifier.network.eval();
    classifier.network.requires_grad(false);
    return classifier;
  }

  Tensor activity(const resnet::Classifier& classifier, const std::string& layer, const Tensor& state) const {
    return illusion::activity_of(inference.as_used(classifier), layer, state, inference.state);
  }

  /// With step 0 of each recorded layer.
  std::map<std::string, std::vector<Tensor>> start_recording(const resnet::Classifier& classifier,
                                                             const Trial& trial) const {
    std::map<std::string, std::vector<Tensor>> activities;
    Index values = 0;
    for (const std::string& layer : recorded) {
      activities[layer] = {activity(classifier, layer, trial.pathway.state_of(stack({trial.shown.picture})))};
      values += activities[layer][0].elements() * (trial.settings.steps + 1);
    }
    require(values < most_values, "--record would take more than 4 GiB; take fewer steps or layers, or lower --size");
    return activities;
  }

  static std::map<std::string, Tensor> arrays_of(const std::vector<Condition>& conditions, std::size_t shown) {
    std::map<std::string, Tensor> arrays{{"stimulus.npy", conditions[0].outcome.stimulus},
                                         {"percept.npy", conditions[0].outcome.percepts[shown]}};
    std::vector<Tensor> all;
    all.reserve(conditions.size());
    for (const Condition& condition : conditions) all.push_back(stack(condition.outcome.percepts));
    if (std::ranges::all_of(all, [&](const Tensor& each) { return each.shape() == all[0].shape(); })) {
      arrays["percepts.npy"] = stack(all);
    } else {
      for (std::size_t i = 0; i < all.size(); ++i) arrays[text("percepts-", i, ".npy")] = all[i];
    }
    return arrays;
  }

  Page make_page(const Stimuli& stimuli, const std::vector<Condition>& conditions, std::size_t shown,
                 const Film& film) const {
    const bool at_pixels = inference.state == "pixels";
    Page page(common.out, stimuli.title);
    page.add(tag("p", text("The network “", network, "” looks at the stimulus. The error at its stage ",
                           inference.preset.stage, " flows back through the pathway that trained it, and changes ",
                           at_pixels ? "the picture" : "the activity at " + inference.state,
                           " instead of the weights. The percept is ",
                           at_pixels ? "the picture" : "the picture that would cause that activity", " after ",
                           conditions[0].outcome.steps[shown], " such steps.")));
    const auto other = std::ranges::find(conditions, network == "faces" ? "objects" : "faces", &Condition::name);
    const bool two_priors = stimulus.drawn() != nullptr && other != conditions.end();
    const auto show = [&](const std::string& name, const Tensor& picture, const std::string& caption) {
      page.add(
          tag("figure", page.picture(name, picture, caption, two_priors ? 256 : 384) + tag("figcaption", caption)));
    };
    const illusion::Outcome& outcome = conditions[0].outcome;
    const std::string seed =
        text("seed ", common.seed + shown, shown_seed ? "" : text(", the median of ", *seeds, " runs"));
    show("stimulus", outcome.stimulus, "Stimulus");
    show("percept", outcome.percepts[shown], two_priors ? "Trained on " + network : "Percept: " + seed);
    if (two_priors) show("other-percept", other->outcome.percepts[shown], "Trained on " + other->name);
    film.show(page);
    show_seeds(page, outcome, common.seed);
    show_conditions(page, conditions, stimuli.measure, shown);
    return page;
  }
};

}  // namespace gestalt::command
