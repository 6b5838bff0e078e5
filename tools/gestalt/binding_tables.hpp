#pragma once

// The tables of the binding report, as text for a page or for the docs.

#include "binding.hpp"
#include "report.hpp"
#include "showing.hpp"

#include <gestalt/models/binding/published.hpp>

#include <format>

namespace gestalt::command {

/// One table of accuracies: a row for each attribute or pair, and a column for each map.
struct AccuracyTable {
  std::string title;
  std::vector<binding::Cell> rows;
  binding::Measure measure = &binding::Scores::test_accuracy;
};

inline std::vector<AccuracyTable> accuracy_tables() {
  using binding::Output, binding::Role, binding::rows_of;
  constexpr std::array objects{"t-shirts, trousers, sandals and bags", "four kinds of tops"};
  constexpr std::array conditions{"nine locations", "four corners", "no shared values"};
  std::vector<AccuracyTable> all;
  for (Index table = 1; table <= 6; ++table) {
    const std::string about = text(objects.at((table - 1) / 3), "; ", conditions.at((table - 1) % 3));
    all.push_back({text(table, "A. Pathways: ", about), rows_of(table, Role::Pathway)});
    all.push_back({text(table, "B. Pairs: ", about), rows_of(table, Role::Pair)});
  }
  all.push_back({"1B with lists in the map's order as targets", rows_of(1, Role::Listed)});
  all.push_back({"4A with a softmax for each object", rows_of(4, Role::Pathway, Output::PerObject)});
  all.push_back({"4B with a softmax for each object", rows_of(4, Role::Pair, Output::PerObject)});
  all.push_back({"4B on objects that training never saw", rows_of(4, Role::Pair), &binding::Scores::novel_accuracy});
  return all;
}

inline constexpr const char* accuracy_legend =
    "Each cell has the percentage of test scenes with every object right, as mean ± standard deviation over the runs. "
    "▼ is below the location map and ▲ above it, by Welch's t-test at p < 0.05; a doubled mark also passes Holm's "
    "correction over its table. Two ceilings follow where they are under 100%: what random ties allow, and the share "
    "of test scenes whose answer occurs in training.";

class BindingTables {
 public:
  explicit BindingTables(const binding::Findings& findings) : findings_(findings) {}

  bool has_any(const AccuracyTable& table) const {
    return std::ranges::any_of(table.rows, [&](const binding::Cell& row) {
      return std::ranges::any_of(binding::all_attributes,
                                 [&](binding::Attribute map) { return !findings_.runs_of(under(row, map)).empty(); });
    });
  }

  std::vector<TextRow> accuracies(const AccuracyTable& table) const {
    const auto comparisons = findings_.compare(location_against_others(table.rows, table.measure));
    std::vector<TextRow> rows{{"", "Identity map", "Luminance map", "Orientation map", "Location map"}};
    for (auto next = comparisons.begin(); const binding::Cell& row : table.rows) {
      rows.push_back({attribute_words(row.attributes)});
      for (const binding::Attribute map : binding::all_attributes)
        rows.back().push_back(entry(under(row, map), table.measure, map == binding::Location ? "" : mark(*next++)));
    }
    return rows;
  }

  std::vector<TextRow> against_single() const {
    const auto comparisons = findings_.compare(binding::claims_beyond_paper().back().contests);
    std::vector<TextRow> rows{{"", "One pathway", "Two, under the location map"}};
    for (const binding::Comparison& one : comparisons) {
      const auto& [pair, single, measure] = one.contest;
      rows.push_back({attribute_words(pair.attributes), entry(single, measure, mark(one)), entry(pair, measure, "")});
    }
    return rows;
  }

  std::vector<TextRow> verdicts(const std::vector<binding::Claim>& claims) const {
    constexpr std::array words{"holds", "fails", "undecided"};
    std::vector<TextRow> rows{{"Claim", "Verdict", "For", "Against", "Open", "Not yet run"}};
    for (const binding::Claim& claim : claims) {
      const auto all = findings_.compare(claim.contests);
      const auto good = std::ranges::count_if(all, &binding::Comparison::confirmed),
                 bad = std::ranges::count_if(all, &binding::Comparison::refuted),
                 measured = std::ranges::count_if(all, &binding::Comparison::measured);
      rows.push_back({claim.words, words.at(static_cast<std::size_t>(verdict_on(all))), text(good), text(bad),
                      text(measured - good - bad), text(std::ssize(all) - measured)});
    }
    return rows;
  }

  /// Also leaves the totals in `result`.
  std::vector<TextRow> agreement(Json& result) const {
    std::vector<TextRow> rows{
        {"Row", "Mean absolute difference, points", "Pairs of maps in the same order", "Same best map"}};
    double difference = 0;
    Index count = 0, same_order = 0, same_best = 0;
    for (const binding::PublishedRow& paper : binding::published_rows()) {
      const auto found = agreement_with(paper, findings_);
      if (!found) continue;
      rows.push_back({row_name(paper.row), std::format("{:.1f}", found->mean_difference),
                      text(found->same_order, " of 6"), found->same_best ? "yes" : "no"});
      ++count, difference += found->mean_difference, same_order += found->same_order,
          same_best += found->same_best ? 1 : 0;
    }
    if (count == 0) return rows;
    difference /= static_cast<double>(count);
    rows.push_back({text("All ", 4 * count, " cells"), std::format("{:.1f}", difference),
                    text(same_order, " of ", 6 * count), text(same_best, " of ", count)});
    result["agreement"] = {{"cells", 4 * count},
                           {"mean_absolute_difference", difference},
                           {"same_order", same_order},
                           {"same_best", same_best}};
    return rows;
  }

  /// The paper's cells that are more than five points from ours, with what the results themselves say about why.
  std::vector<TextRow> disagreements() const {
    std::vector<TextRow> rows{{"Cell", "Paper", "Ours", "What the results show"}};
    for (const auto& [row, percent] : binding::published_rows()) {
      for (const binding::Attribute map : binding::all_attributes) {
        const binding::Cell cell = under(row, map);
        if (findings_.runs_of(cell).empty() || std::abs(percent_of(cell) - percent.at(map)) <= near) continue;
        rows.push_back({text(row_name(row), ", ", name(map), " map"), std::format("{:.1f}", percent.at(map)),
                        std::format("{:.1f}", percent_of(cell)), explanation(cell, percent.at(map))});
      }
    }
    return rows;
  }

  /// The paper's Figure 4: what the location map gains, as a percentage of the other map's accuracy.
  std::vector<Panel> gains() const {
    constexpr std::array letters{"I", "Lu", "O", "Lo"};
    std::vector<Panel> panels;
    for (const binding::Attribute map : {binding::Identity, binding::Luminance, binding::Orientation}) {
      Panel panel{text("Over the ", name(map), " map"), "Attributes", {{"Ours"}, {"The paper's"}}};
      for (const binding::Cell& row : rows_of(4, binding::Role::Pair)) {
        const binding::Cell other = under(row, map);
        if (!(percent_of(other) > 0) || findings_.runs_of(row).empty()) continue;
        const auto place = static_cast<double>(panel.categories.size());
        panel.categories.push_back(text(letters.at(row.attributes[0]), '+', letters.at(row.attributes[1])));
        panel.curves[0].samples.push_back({place, 100 * (percent_of(row) / percent_of(other) - 1), 0});
        panel.curves[1].samples.push_back(
            {place, 100 * (published_percent(row).value_or(0) / published_percent(other).value_or(1) - 1), 0});
      }
      if (!panel.categories.empty()) panels.push_back(panel);
    }
    return panels;
  }

 private:
  static constexpr double near = 5;

  static std::string row_name(const binding::Cell& row) {
    return text(row.table, row.role == binding::Role::Pathway ? "A " : "B ", attribute_words(row.attributes));
  }

  static std::string mark(const binding::Comparison& one) {
    const std::string arrow = one.difference > 0 ? "▼" : "▲";
    if (one.p >= binding::Comparison::level) return "";
    return text(' ', arrow, one.corrected_p < binding::Comparison::level ? arrow : "");
  }

  double percent_of(const binding::Cell& cell) const { return 100 * findings_.sample(cell).mean(); }

  std::string entry(const binding::Cell& cell, binding::Measure measure, const std::string& marks) const {
    const binding::Sample runs = findings_.sample(cell, measure);
    std::string words = runs.values.empty() ? "not yet run" : std::format("{:.1f}", 100 * runs.mean());
    if (runs.count() > 1) words += std::format(" ± {:.1f}{}", 100 * runs.deviation(), marks);
    if (runs.count() > 0 && runs.count() < 3) words += runs.count() == 1 ? " (1 run)" : " (2 runs)";
    if (measure != &binding::Scores::test_accuracy) return words;
    if (const auto paper = published_percent(cell)) words += std::format("\npaper {:.1f}", *paper);
    if (runs.values.empty()) return words;
    const binding::Ceilings& ceilings = findings_.runs_of(cell)[0].ceilings;
    if (ceilings.ties < 1) words += std::format("\nties {:.1f}", 100 * ceilings.ties);
    if (ceilings.coverage < 1) words += std::format("\ncoverage {:.1f}", 100 * ceilings.coverage);
    return words;
  }

  std::string explanation(const binding::Cell& cell, double paper) const {
    const binding::Scores& first = findings_.runs_of(cell)[0];
    const double ceiling = 100 * std::min(first.ceilings.ties, first.ceilings.coverage);
    if (paper > ceiling)
      return std::format("The paper's is above this target's ceiling of {:.1f}, so it had another target or output.",
                         ceiling);
    binding::Cell listed = cell;
    listed.role = binding::Role::Listed;
    if (cell.role == binding::Role::Pair && std::abs(percent_of(listed) - paper) <= near)
      return std::format("With the list as its target, ours gets {:.1f}.", percent_of(listed));
    if (cell.role == binding::Role::Pathway) return "Unexplained. The paper's architecture is not known.";
    return std::format(
        "Unexplained. Its pathways get {:.1f} and {:.1f}, and its ceiling is {:.1f}. The paper's pathways are not "
        "known.",
        percent_of(cell.pathway_for(cell.attributes[0])), percent_of(cell.pathway_for(cell.attributes[1])), ceiling);
  }

  const binding::Findings& findings_;
};

}  // namespace gestalt::command
