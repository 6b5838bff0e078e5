#pragma once

// Inference as a view of the `explain` page: every network on every stimulus, with its feedback and without.

#include <gestalt/explain/by_hand.hpp>
#include <gestalt/models/illusion/experiment.hpp>
#include <gestalt/pages/plot.hpp>

#include <map>
#include <set>
#include <string>
#include <vector>

namespace gestalt::illusion {

struct Demonstration {
  template <class Thing>
  struct Named {
    std::string name;
    Thing thing;
  };

  /// They need the same stages.
  std::vector<Named<resnet::Classifier>> networks;
  std::vector<Named<Tensor>> stimuli;
  Preset preset;
  std::uint64_t seed = 0;
  /// The contour score, if the stimuli have one.
  Measure measure{};
  /// The slider has about so many positions, which lie closer together at the start.
  Index positions = 14;

  /// Returns the last score of each run with feedback, by network and stimulus.
  Json add_to(explanation::Explorer& page) const {
    explanation::View& view =
        page.add_view("Objective", {{"Network", names_of(networks)}, {"Stimulus", names_of(stimuli)}});
    std::vector<pages::Panel> panels;
    Json scores;
    for (Index n = 0; n < std::ssize(networks); ++n) {
      require(stages_of(networks[n].thing) == stages_of(networks[0].thing), "explain: '", networks[n].name,
              "' has other stages than '", networks[0].name, "', so they cannot be compared");
      pages::Panel& panel = panels.emplace_back(pages::Panel{networks[n].name, "Step"});
      for (Index s = 0; s < std::ssize(stimuli); ++s) {
        panel.curves.push_back(add_run(view, {{n, s}, false}));
        if (is_scored()) scores[networks[n].name][stimuli[s].name] = panel.curves.back().samples.back().y;
        add_run(view, {{n, s}, true});
      }
    }
    if (is_scored())
      page.add(pages::tag("p",
                          "The contour score is the edge that has appeared at the middle of each side: the change of "
                          "luminance just inside, minus the same just outside, where black to white is 1.") +
               pages::Html{pages::Plot("Contour score", panels).svg()});
    return scores;
  }

 private:
  bool is_scored() const { return !measure.places.empty(); }

  template <class Thing>
  static std::vector<std::string> names_of(const std::vector<Named<Thing>>& all) {
    std::vector<std::string> names;
    std::ranges::transform(all, std::back_inserter(names), &Named<Thing>::name);
    return names;
  }

  std::vector<std::string> stages_of(const resnet::Classifier& classifier) const {
    return explanation::layers_to_show(classifier.network.up_to(preset.stage));
  }

  std::set<Index> shown_steps() const {
    std::set<Index> steps;
    for (Index i = 0; i <= positions; ++i)
      steps.insert(ceil_div(preset.settings.steps * i * (i + positions), 2 * positions * positions));
    return steps;
  }

  /// Wherever the feedback is cut, none reaches the pixels. So only noise moves them, and no network has to run.
  std::map<Index, Tensor> states_of(const Pathway& pathway, const Tensor& stimulus, bool cut) const {
    Settings settings = preset.settings;
    if (cut) settings.step = 0, settings.objective = Objective::Sensory;
    std::map<Index, Tensor> states{{0, stimulus}};
    infer(cut ? Pathway{[](const Tensor& x) { return x; }} : pathway, stimulus, settings, {seed},
          [&, steps = shown_steps()](Index step, const Tensor& state, const Tensor& /*feedback*/) {
            if (steps.contains(step)) states[step] = state;
          });
    return states;
  }

  pages::Curve add_run(explanation::View& view, const explanation::Choice& choice) const {
    const resnet::Classifier& classifier = networks[choice.options[0]].thing;
    const auto& [name, picture] = stimuli[choice.options[1]];
    const Pathway pathway =
        pathway_of(preset.normalize ? classifier : classifier.without_normalization(), preset.stage);
    const Tensor stimulus = stack({picture}), noise = Noise({seed}).like(stimulus);  // the first draw, as in `infer`
    const Height objective = objective_for(
        preset.settings, [&](double deviation) { return pathway.above(stimulus + deviation * noise).detach(); });
    pages::Curve scores{name};
    for (const auto& [step, state] : states_of(pathway, stimulus, choice.cut)) {
      Json notes = Json::object();
      if (is_scored()) {
        scores.samples.push_back(
            {static_cast<double>(step), mean_of(measure.at_places(picture, entry_of(state, 0))), 0});
        notes["Contour score"] = scores.samples.back().y;
      }
      view.add(choice, step,
               explanation::trace(classifier.network, state,
                                  [&](const Tensor& x) { return sum(objective(pathway.above(x))); }),
               notes);
    }
    return scores;
  }
};

}  // namespace gestalt::illusion
