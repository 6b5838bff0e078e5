#pragma once

// A study's results, gathered over runs and compared.

#include <gestalt/models/binding/statistics.hpp>
#include <gestalt/models/binding/study.hpp>

#include <map>
#include <string>
#include <vector>

namespace gestalt::binding {

/// Which of a cell's accuracies.
using Measure = double Scores::*;

/// That one cell does better than another. Their runs do not matter.
struct Contest {
  Cell better, worse;
  Measure measure = &Scores::test_accuracy;
};

struct Comparison {
  static constexpr double level = 0.05;

  Contest contest;
  bool measured = false;  // both have results
  double difference = 0, p = 1, corrected_p = 1;

  bool confirmed() const { return difference > 0 && p < level; }
  bool refuted() const { return difference < 0 && corrected_p < level; }
};

enum class Verdict { Holds, Fails, Undecided };

/// To hold, every comparison must come out right, so none needs a correction. One is enough to fail, so it does.
inline Verdict verdict_on(const std::vector<Comparison>& all) {
  if (std::ranges::any_of(all, &Comparison::refuted)) return Verdict::Fails;
  return !all.empty() && std::ranges::all_of(all, &Comparison::confirmed) ? Verdict::Holds : Verdict::Undecided;
}

inline Cell under(Cell cell, Attribute map) {
  cell.map = map;
  return cell;
}

/// That the location map beats each other map, in these rows.
inline std::vector<Contest> location_against_others(const std::vector<Cell>& rows,
                                                    Measure measure = &Scores::test_accuracy) {
  std::vector<Contest> all;
  for (const Cell& row : rows) {
    for (const Attribute map : {Identity, Luminance, Orientation})
      all.push_back({under(row, Location), under(row, map), measure});
  }
  return all;
}

/// One cell for each attribute, or each pair of them.
inline std::vector<Cell> rows_of(Index table, Role role, Output output = Output::Joint) {
  const std::vector<std::vector<Attribute>> singly{{Identity}, {Luminance}, {Orientation}, {Location}};
  std::vector<Cell> rows;
  for (const auto& attributes : role == Role::Pathway ? singly : attribute_pairs)
    rows.push_back({table, role, output, attributes});
  return rows;
}

class Findings {
 public:
  /// Merges the folders of several shards. All must have the same settings; of a cell found twice, the first counts.
  explicit Findings(const std::vector<std::filesystem::path>& folders) {
    for (const std::filesystem::path& folder : folders) {
      for (const auto& [path, result] : Study::load_results(folder)) {
        const Settings& wanted = of_table_.try_emplace(result.cell.table, result.settings).first->second;
        require_same_settings(path, result.settings, wanted, "others of its table have");
        if (!results_.empty())
          require_same_settings(path, result.settings,
                                with_scenes_of(results_.begin()->second.settings, result.settings), "other cells have");
        if (results_.try_emplace(result.cell.label(), result).second)
          runs_[key_of(result.cell)].push_back(result.scores);
      }
    }
  }

  /// By table.
  const std::map<Index, Settings>& settings() const { return of_table_; }

  /// By their labels.
  const std::map<std::string, Result>& results() const { return results_; }

  std::span<const Scores> runs_of(const Cell& cell) const {
    const auto found = runs_.find(key_of(cell));
    return found == runs_.end() ? std::span<const Scores>() : found->second;
  }

  Sample sample(const Cell& cell, Measure measure = &Scores::test_accuracy) const {
    Sample all;
    for (const Scores& scores : runs_of(cell)) all.values.push_back(scores.*measure);
    if (!all.values.empty()) all.step = 1 / static_cast<double>(held_out(of_table_.at(cell.table).design));
    std::ranges::sort(all.values);  // so that the sums do not depend on the order of the folders
    return all;
  }

  /// The contests are one family for Holm's correction.
  std::vector<Comparison> compare(const std::vector<Contest>& contests) const {
    std::vector<Comparison> all;
    std::vector<double> p;
    for (const Contest& contest : contests) {
      const Sample a = sample(contest.better, contest.measure), b = sample(contest.worse, contest.measure);
      const bool measured = a.count() > 0 && b.count() > 0;
      all.push_back({contest, measured, measured ? a.mean() - b.mean() : 0, welch(a, b)});
      p.push_back(all.back().p);
    }
    for (std::size_t i = 0; const double corrected : holm(p)) all[i++].corrected_p = corrected;
    return all;
  }

 private:
  static std::string key_of(Cell cell) {
    cell.run = 0;
    return cell.label();
  }

  std::map<Index, Settings> of_table_;
  std::map<std::string, Result> results_;
  std::map<std::string, std::vector<Scores>> runs_;
};

}  // namespace gestalt::binding
