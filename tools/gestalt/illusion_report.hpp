#pragma once

// What a run of `illusion` or `demo` shows: the steps of one inference, and the scores beside their controls.

#include "page.hpp"

#include <gestalt/io/format.hpp>
#include <gestalt/models/illusion/score.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

namespace gestalt::command {

/// Keeps a few evenly spaced steps of an inference.
class Film {
 public:
  explicit Film(Index steps) : steps_(steps) {}

  illusion::Observer observer() {
    return [this](Index step, const Tensor& pictures, const Tensor& feedback) {
      if (step > 1 && step * kept / steps_ == (step - 1) * kept / steps_) return;
      const Shape shape{3, pictures.size(2), pictures.size(3)};
      const Tensor strongest = max(abs(feedback)) + 1e-30;
      frames_.push_back({step, reshape(pictures, shape), reshape(0.5 + 0.5 * feedback / strongest, shape)});
    };
  }

  void show(Page& page) const {
    if (frames_.empty()) return;
    std::vector<std::string> headings{"Step"};
    std::vector<Html> pictures{escaped("Percept")}, feedback{escaped("Feedback")};
    for (const Frame& frame : frames_) {
      headings.push_back(text(frame.step));
      pictures.push_back(page.picture(text("step-", frame.step), frame.picture, text("Step ", frame.step), 128));
      feedback.push_back(
          page.picture(text("feedback-", frame.step), frame.feedback, text("Feedback at step ", frame.step), 128));
    }
    page.add(tag("h2", "Step by step"));
    page.add(tag("p",
                 "The feedback is the error that backprop brings down to the pixels. Grey is none, and each picture is "
                 "scaled to its own strongest value."));
    page.add(table(headings, {pictures, feedback}));
  }

  /// The stimulus and the steps in a row, each above its feedback.
  Tensor strip(const Tensor& stimulus) const {
    const auto column = [&](const Tensor& above, const Tensor& below) {
      return concatenate({above, ones({3, 2, stimulus.size(2)}), below}, 1);
    };
    std::vector<Tensor> columns{column(stimulus, ones_like(stimulus))};
    for (const Frame& frame : frames_) {
      columns.push_back(ones({3, columns[0].size(1), 2}));
      columns.push_back(column(frame.picture, frame.feedback));
    }
    return concatenate(columns, 2);
  }

 private:
  static constexpr Index kept = 5;  // besides the first step

  struct Frame {
    Index step;
    Tensor picture, feedback;
  };

  Index steps_;
  std::vector<Frame> frames_;
};

struct Condition {
  std::string name;
  std::string description;
  illusion::Outcome outcome;
};

inline Json scores_json(const illusion::Outcome& outcome) {
  return {{"score", outcome.score()},
          {"deviation", outcome.deviation()},
          {"sides", outcome.sides()},
          {"sides_by_seed", outcome.runs}};
}

inline std::string scores_text(const std::vector<Condition>& conditions) {
  std::string lines = fmt::format("{:<34}{:>6}{:>7}  {:>6}{:>7}{:>7}{:>7}\n", "Contour score", "mean", "s.d.", "top",
                                  "right", "bottom", "left");
  for (const auto& [name, description, outcome] : conditions) {
    lines += fmt::format("{:<34}{:6.3f}{:7.3f} {:7.3f}\n", name, outcome.score(), outcome.deviation(),
                         fmt::join(outcome.sides(), ""));
  }
  return lines;
}

/// Without the sign of what rounds to zero.
inline std::string two_places(double value) { return fmt::format("{:.2f}", std::abs(value) < 0.005 ? 0 : value); }

inline void show_seeds(Page& page, const illusion::Outcome& outcome, std::uint64_t first_seed) {
  std::vector<std::string> headings{"Seed"};
  std::vector<Html> pictures{escaped("Percept")}, scores{escaped("Score")};
  for (std::size_t i = 0; i < std::min<std::size_t>(outcome.runs.size(), 8); ++i) {
    headings.push_back(text(first_seed + i));
    pictures.push_back(page.picture(text("run-", i), outcome.percepts[i], text("Seed ", first_seed + i), 96));
    scores.push_back(escaped(two_places(illusion::mean_of(outcome.runs[i]))));
  }
  page.add(tag("h2", "Other noise, other percepts"));
  page.add(table(headings, {pictures, scores}));
}

inline void show_scores(Page& page, const std::vector<Condition>& conditions, std::size_t run) {
  std::vector<std::vector<Html>> rows;
  for (const auto& [name, description, outcome] : conditions) {
    rows.push_back({escaped(description), page.picture(name + "-stimulus", outcome.stimulus, "Stimulus", 128),
                    page.picture(name + "-percept", outcome.percepts[run], "Percept", 128),
                    escaped(two_places(outcome.score()) + " ± " + two_places(outcome.deviation()))});
    for (const double side : outcome.sides()) rows.back().push_back(escaped(two_places(side)));
  }
  page.add(tag("h2", "The score beside its controls"));
  page.add(
      tag("p", text("The contour score is the edge that has appeared at the middle of each side of the square: "
                    "the change of luminance just inside, minus the same just outside, where black to white is 1. "
                    "These are means and standard deviations over ",
                    conditions[0].outcome.runs.size(), " seeds. The pictures share the seed of the one at the top.")));
  page.add(table({"Condition", "Stimulus", "Percept", "Score", "Top", "Right", "Bottom", "Left"}, rows));
  page.add(tag(
      "p",
      "A negative score is an edge too: one that crosses the gap beside the square's side, as when inducers are out "
      "of line. People see next to no square between outline inducers, so a high score there means that the network "
      "joins any lines that nearly meet."));
}

}  // namespace gestalt::command
