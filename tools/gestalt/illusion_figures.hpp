#pragma once

// The pictures, plots and numbers of the illusion's docs. Each method makes one figure.

#include "command.hpp"
#include "film.hpp"
#include "illusion_report.hpp"
#include "networks.hpp"
#include "showing.hpp"

#include <gestalt/models/illusion/judge.hpp>
#include <gestalt/models/illusion/physiology.hpp>
#include <gestalt/models/illusion/stimuli.hpp>
#include <gestalt/models/illusion/survey.hpp>

#include <map>

namespace gestalt::command {

class IllusionFigures {
 public:
  IllusionFigures(std::filesystem::path out, std::uint64_t seed) : out_(std::move(out)), seeds_{seed} {}

  Json kanizsa() const {
    Film film(intact_, figure_);
    illusion::infer(intact_, stack({figure_}), ours_.settings, {seeds_.first + run(intact_).median_run()},
                    std::bind_front(&Film::see, &film));
    save_png(out_ / "kanizsa.png", enlarged(film.strip()));
    Json numbers;
    for (const auto& [name, figures] :
         {std::pair{"tuning", illusion::tuning_figures()}, {"held-out", illusion::held_out_figures()}}) {
      for (const auto& [network, classifier] : {std::pair{"objects", objects_}, {"objects-standard", standard_}}) {
        illusion::Numbers scores;
        for (const illusion::Figure& each : figures)
          scores.push_back(run(pathway_of(classifier), illusion::kanizsa(each)).score());
        numbers[name][network] = {{"mean", rounded(illusion::mean_of(scores))},
                                  {"least", rounded(std::ranges::min(scores))},
                                  {"most", rounded(std::ranges::max(scores))}};
      }
    }
    return numbers;
  }

  /// The state at each early stage, and the two objectives on the logits.
  Json variants() const {
    Json numbers;
    std::vector<Tensor> row;
    const auto add = [&](const std::string& name, const illusion::Pathway& pathway,
                         const illusion::Settings& settings) {
      const illusion::Outcome outcome = illusion::run(pathway, figure_, square_.measure, settings, seeds_);
      row.push_back(outcome.percepts[outcome.median_run()]);
      numbers[name] = summary_of(outcome.scores());
    };
    for (const char* state : {"pixels", "conv1", "relu", "layer1"})
      add(text("state ", state), illusion::pathway_of(objects_, ours_.stage, state),
          illusion::our_preset("kanizsa", state).settings);
    add("sensory at fc", illusion::pathway_of(objects_, "fc"), ours_.settings);
    add("confidence", illusion::pathway_of(objects_, "fc"), {.objective = illusion::Objective::Confidence});
    save_png(out_ / "variants.png", enlarged(contact_sheet({row})));
    return numbers;
  }

  Json other_stimuli() const {
    Json numbers;
    std::vector<std::vector<Tensor>> rows;
    for (const auto& [name, make, has_support, has_spacing] : illusion::drawn_stimuli) {
      if (name == "rubin") continue;
      const illusion::Experiment experiment = make({});
      Json& own = numbers[std::string(name)];
      rows.emplace_back();
      for (const illusion::Display& display : experiment.displays) {
        const illusion::Outcome outcome = run(intact_, experiment, display.name);
        own[display.name] = summary_of(outcome.scores());
        if (rows.back().size() < 6)
          rows.back().insert(rows.back().end(), {outcome.stimulus, outcome.percepts[outcome.median_run()]});
      }
      own["objects-standard"] = summary_of(run(pathway_of(standard_), experiment).scores());
    }
    save_png(out_ / "stimuli.png", enlarged(contact_sheet({rows.begin() + 1, rows.end()})));
    return numbers;
  }

  /// `twin` is the object network from another training seed.
  Json rubin(const resnet::Classifier& twin, const illusion::FaceJudge& judge) const {
    const illusion::Preset preset = illusion::our_preset("rubin");
    const std::vector<std::pair<std::string, resnet::Classifier>> networks{
        {"objects", objects_}, {"twin", twin}, {"faces", load_network("faces")}};
    Json numbers{{"judge's test accuracy", rounded(judge.test_accuracy)}};
    std::vector<std::vector<Tensor>> rows(networks.size() + 2);
    for (const std::string shape : {"figure", "rectangle", "oval"}) {
      for (const std::string polarity : {"dark", "light"}) {
        const illusion::Experiment vase =
            illusion::rubin(polarity == "dark" ? illusion::Figure{} : illusion::Figure{}.swapped());
        const Tensor stimulus = vase.draw(shape);
        Json& own = numbers[shape][polarity] = {{"judge on the stimulus", rounded(judge(stimulus))}};
        rows[0].push_back(stimulus);
        std::vector<Tensor> of_objects;
        for (std::size_t i = 0; i < networks.size(); ++i) {
          const illusion::Outcome outcome = illusion::run(illusion::pathway_of(networks[i].second, preset.stage),
                                                          stimulus, vase.measure, preset.settings, {seeds_.first, 32});
          illusion::Numbers odds;
          for (const Tensor& percept : outcome.percepts) odds.push_back(judge(percept));
          own[networks[i].first] = {{"flanks", summary_of(outcome.scores())}, {"judge", summary_of(odds)}};
          if (i == 0) of_objects = outcome.percepts;
          if (i > 0)
            own[networks[i].first]["grey distance from objects"] =
                summary_of(grey_distances(outcome.percepts, of_objects));
          rows[i + 1].push_back(outcome.percepts[outcome.median_run()]);
        }
        rows.back().push_back(broadcast_to(illusion::luminance(rows[networks.size()].back()), stimulus.shape()));
      }
    }
    save_png(out_ / "rubin.png", enlarged(contact_sheet(rows)));
    return numbers;
  }

  Json time_course() const {
    std::vector<std::uint64_t> seeds(seeds_.count);
    std::iota(seeds.begin(), seeds.end(), seeds_.first);
    const auto over_steps = [](const std::string& label, const std::vector<illusion::Numbers>& steps) {
      Curve curve{label};
      for (const illusion::Numbers& values : steps)
        curve.samples.push_back(sample_at(static_cast<double>(curve.samples.size()), values));
      return curve;
    };
    Panel contours{"The edge at the middle of a side", "Step"};
    std::vector<Panel> units;
    for (const auto& [name, stimulus] : {std::pair{"Illusory square", figure_},
                                         {"Real square", illusion::real_square({})},
                                         {"Inducers facing out", square_.draw("facing-out")}}) {
      const illusion::Recording recording = illusion::record_sides(objects_, ours_, {}, stimulus, seeds);
      contours.curves.push_back(over_steps(name, recording.contour));
      units.push_back(
          {name,
           "Step",
           {over_steps("Tuned along the side", recording.along), over_steps("Tuned across it", recording.across)}});
    }
    const illusion::TunedUnits tuned(objects_);
    return {{"contour", plot("contour", "Step in luminance", {contours})},
            {"units", plot("units", "Response above blank", units)},
            {"horizontal units", tuned.horizontal.size()},
            {"vertical units", tuned.vertical.size()}};
  }

  Json lesions() const {
    const auto graded = [&](const std::string& label, const std::string& top, const std::string& layer) {
      return sweep(label, {0, 0.2, 0.4, 0.6, 0.8, 1},
                   [&](double gain) { return lesioned(layer, full({}, gain), top); });
    };
    std::vector<Panel> panels{{"Feedback that starts at one stage", "Share left"},
                              {"Through one residual branch", "Share left"},
                              {"Through one shortcut", "Share left"}};
    for (const std::string stage : {"layer1", "layer2", "layer3"}) {
      panels[0].curves.push_back(graded(stage, stage, stage));
      panels[1].curves.push_back(graded(stage, ours_.stage, stage + ".0.bn2"));
      panels[2].curves.push_back(graded(stage, ours_.stage, stage + ".0.downsample"));
    }
    return plot("lesions", "Contour score", panels);
  }

  Json channel_lesions() const {
    std::vector<Tensor> tuning;
    for (const illusion::Figure& each : illusion::tuning_figures()) tuning.push_back(illusion::kanizsa(each).draw());
    const auto without = [&](const std::string& layer, const std::vector<Index>& channels) {
      return lesioned(layer, 1 - illusion::channel_mask(
                                     illusion::activity_of(objects_, layer, stack({figure_})).size(1), channels));
    };
    std::vector<Panel> panels;
    for (const std::string layer : {"relu", "layer1", "layer2", "layer3"}) {
      const std::vector<Index> busiest =
          illusion::channels_by_error(objects_, ours_, layer, stack(tuning), seeds_.first + 100);
      Random random{seeds_.first};
      const auto cutting = [&](const std::string& label, const std::vector<Index>& order) {
        return sweep(label, {0, 0.125, 0.25, 0.5, 0.75, 1}, [&](double share) {
          return without(layer,
                         {order.begin(), order.begin() + std::lround(share * static_cast<double>(order.size()))});
        });
      };
      panels.push_back(
          {text(layer, ": ", busiest.size(), " channels"),
           "Share of channels cut",
           {cutting("Busiest first", busiest), cutting("At random", permutation(std::ssize(busiest), random)),
            cutting("Idlest first", {busiest.rbegin(), busiest.rend()})}});
    }
    const illusion::TunedUnits tuned(objects_);
    Json numbers = plot("channels", "Contour score", panels);
    for (const auto& [name, channels] : {std::pair{"sides without horizontal units", tuned.horizontal},
                                         {"sides without vertical units", tuned.vertical}}) {
      for (const double side : without("relu", channels).places()) numbers[name].push_back(rounded(side));
    }
    return numbers;
  }

  /// `by_radius` holds networks that differ only in the radius that they were trained with.
  Json limits(const std::map<double, resnet::Classifier>& by_radius) const {
    std::vector<double> radii;
    Json numbers;
    for (const auto& [radius, classifier] : by_radius)
      radii.push_back(radius), numbers["test accuracy"][text(radius)] = classifier.training["test"];
    std::vector<Panel> panels{{"Support", "Share of a side that inducers cover"},
                              {"Robustness", "L2 radius in training"}};
    const auto by_support = [&](const std::string& label, const auto& make, const std::string& display) {
      return sweep(label, {0.3, 0.4, 0.5, 0.55, 0.6, 0.65, 0.7, 0.75, 0.8, 0.85},
                   [&](double support) { return run(intact_, make({.support = support}), display); });
    };
    for (const illusion::Display& display : {square_.displays[0], square_.displays[1], square_.displays[3]}) {
      panels[0].curves.push_back(by_support(display.description, illusion::kanizsa, display.name));
      panels[1].curves.push_back(sweep(display.description, radii, [&](double radius) {
        return run(pathway_of(by_radius.at(radius)), square_, display.name);
      }));
    }
    panels[0].curves.push_back(by_support("The triangle", illusion::triangle, "figure"));
    numbers.update(plot("limits", "Contour score", panels));
    return numbers;
  }

 private:
  static double rounded(double value) { return std::round(1000 * value) / 1000; }

  static Json summary_of(const illusion::Numbers& values) {
    return {{"mean", rounded(illusion::mean_of(values))},
            {"standard error", rounded(illusion::standard_error_of(values))}};
  }

  /// The deviation of each pair's difference in grey, so that neither colour nor an even brightness counts.
  static illusion::Numbers grey_distances(const std::vector<Tensor>& some, const std::vector<Tensor>& others) {
    illusion::Numbers distances(some.size());
    for (std::size_t i = 0; i < some.size(); ++i) {
      distances[i] =
          illusion::deviation_over(illusion::luminance(some[i] - others[i]), [](illusion::Point) { return true; });
    }
    return distances;
  }

  static Curve::Sample sample_at(double x, const illusion::Numbers& values) {
    return {x, illusion::mean_of(values), illusion::standard_error_of(values)};
  }

  static Curve sweep(const std::string& label, const std::vector<double>& values,
                     const std::function<illusion::Outcome(double)>& outcome_at) {
    Curve curve{label};
    for (const double value : values) curve.samples.push_back(sample_at(value, outcome_at(value).scores()));
    return curve;
  }

  Json plot(const std::string& name, const std::string& y_label, const std::vector<Panel>& panels) const {
    return save_plot(out_ / (name + ".svg"), y_label, panels);
  }

  illusion::Pathway pathway_of(const resnet::Classifier& classifier) const {
    return illusion::pathway_of(classifier, ours_.stage);
  }

  illusion::Outcome run(const illusion::Pathway& pathway) const { return run(pathway, square_); }
  illusion::Outcome run(const illusion::Pathway& pathway, const illusion::Experiment& experiment,
                        const std::string& display = "figure") const {
    return illusion::run(pathway, experiment.draw(display), experiment.measure, ours_.settings, seeds_);
  }

  illusion::Outcome lesioned(const std::string& layer, const Tensor& gain, const std::string& top = "layer3") const {
    illusion::Pathway pathway = illusion::pathway_of(objects_, top);
    pathway.lesions = {{objects_.network, layer, gain}};
    return run(pathway);
  }

  std::filesystem::path out_;
  illusion::Seeds seeds_;
  resnet::Classifier objects_ = load_network("objects"), standard_ = load_network("objects-standard");
  illusion::Preset ours_ = illusion::our_preset("kanizsa");
  illusion::Pathway intact_ = pathway_of(objects_);
  illusion::Experiment square_ = illusion::kanizsa();
  Tensor figure_ = square_.draw();
};

}  // namespace gestalt::command
