#pragma once

// The scores of a stimulus beside those of its controls: as JSON, as text and on a page.

#include "showing.hpp"

#include <gestalt/io/format.hpp>
#include <gestalt/models/illusion/experiment.hpp>

#include <algorithm>
#include <cmath>
#include <format>
#include <string>
#include <vector>

namespace gestalt::command {

struct Condition {
  std::string name;
  std::string description;
  illusion::Outcome outcome;
};

inline Json scores_json(const illusion::Outcome& outcome) {
  return {{"score", outcome.score()},
          {"deviation", illusion::deviation_of(outcome.scores())},
          {"places", outcome.places()},
          {"places_by_seed", outcome.runs}};
}

inline std::string scores_text(const std::vector<Condition>& conditions, const illusion::Measure& measure) {
  if (measure.places.empty()) return "";
  std::string lines = std::format("{:<34}{:>9}{:>9}", "Score", "mean", "s.d.");
  for (const std::string& place : measure.places) lines += std::format("{:>9}", place);
  for (const auto& [name, description, outcome] : conditions) {
    lines += std::format("\n{:<34}{:9.3f}{:9.3f}", name, outcome.score(), illusion::deviation_of(outcome.scores()));
    for (const double score : outcome.places()) lines += std::format("{:9.3f}", score);
  }
  return lines + '\n';
}

/// Without the sign of what rounds to zero.
inline std::string two_places(double value) { return std::format("{:.2f}", std::abs(value) < 0.005 ? 0 : value); }

inline std::string mean_and_deviation(const illusion::Numbers& values) {
  return two_places(illusion::mean_of(values)) +
         (values.size() > 1 ? " ± " + two_places(illusion::deviation_of(values)) : "");
}

inline void show_seeds(Page& page, const illusion::Outcome& outcome, std::uint64_t first_seed) {
  if (outcome.runs.size() < 2) return;
  std::vector<std::string> headings{"Seed"};
  std::vector<std::vector<Html>> rows{{escaped("Percept")}, {escaped("Score")}};
  for (std::size_t i = 0; i < std::min<std::size_t>(outcome.runs.size(), 8); ++i) {
    headings.push_back(text(first_seed + i));
    rows[0].push_back(page.picture(text("run-", i), outcome.percepts[i], text("Seed ", first_seed + i), 96));
    rows[1].push_back(escaped(two_places(illusion::mean_of(outcome.runs[i]))));
  }
  if (outcome.runs[0].empty()) rows.pop_back();
  page.add(tag("h2", "Other noise, other percepts"));
  page.add(table(headings, rows));
}

inline void show_conditions(Page& page, const std::vector<Condition>& conditions, const illusion::Measure& measure,
                            std::size_t run) {
  constexpr std::size_t most_rows = 64;
  const bool scored = !measure.places.empty(), several_places = measure.places.size() > 1;
  if (conditions.size() == 1 && !scored) return;
  std::vector<std::string> headings{"Condition", "Stimulus", "Percept"};
  if (scored) headings.emplace_back("Score");
  if (several_places) headings.insert(headings.end(), measure.places.begin(), measure.places.end());
  std::vector<std::vector<Html>> rows;
  for (const auto& [name, description, outcome] : std::span(conditions).first(std::min(conditions.size(), most_rows))) {
    rows.push_back({escaped(description),
                    page.picture(text("stimulus-", rows.size()), outcome.stimulus, "Stimulus", 128),
                    page.picture(text("percept-", rows.size()), outcome.percepts[run], "Percept", 128)});
    if (scored) rows.back().push_back(escaped(mean_and_deviation(outcome.scores())));
    for (const double place : several_places ? outcome.places() : illusion::Numbers())
      rows.back().push_back(escaped(two_places(place)));
  }
  page.add(tag("h2", scored ? "The scores" : "All stimuli"));
  if (scored) page.add(tag("p", measure.description));
  if (const std::size_t seeds = conditions[0].outcome.runs.size(); scored && seeds > 1) {
    page.add(tag("p", text("These are means and standard deviations over ", seeds,
                           " seeds. The pictures share the seed of the one at the top.")));
  }
  page.add(table(headings, rows));
  if (conditions.size() > most_rows)
    page.add(tag("p", text("These are the first ", most_rows, " of ", conditions.size(), ".")));
}

}  // namespace gestalt::command
