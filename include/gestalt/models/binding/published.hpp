#pragma once

// What Han and Sereno (2024) report and claim, and three questions that go beyond it.

#include <gestalt/models/binding/findings.hpp>

#include <array>
#include <optional>
#include <string>
#include <vector>

namespace gestalt::binding {

struct PublishedRow {
  Cell row;
  std::array<double, 4> percent;  // under each map
};

/// The nine rows that survive in our copy of the paper, whose tables were pictures.
inline std::vector<PublishedRow> published_rows() {
  const auto pair = [](Index table, Attribute a, Attribute b) {
    return Cell{table, Role::Pair, Output::Joint, {a, b}};
  };
  return {{{1, Role::Pathway, Output::Joint, {Identity}}, {83.1, 47.1, 42.1, 75.7}},
          {pair(1, Identity, Luminance), {44.6, 42.6, 36.2, 47.1}},
          {pair(2, Orientation, Location), {32.0, 32.5, 96.3, 99.4}},
          {pair(4, Identity, Luminance), {15.3, 12.3, 11.4, 22.8}},
          {pair(4, Orientation, Location), {29.1, 28.8, 70.9, 74.8}},
          {pair(4, Identity, Orientation), {18.6, 11.4, 14.0, 24.8}},
          {pair(4, Identity, Location), {15.7, 7.2, 6.6, 23.7}},
          {pair(4, Luminance, Orientation), {40.6, 59.9, 52.5, 75.6}},
          {pair(4, Luminance, Location), {29.5, 62.8, 29.4, 75.5}}};
}

inline std::optional<double> published_percent(const Cell& cell) {
  for (const auto& [row, percent] : published_rows()) {
    if (std::tie(row.table, row.role, row.output, row.attributes) ==
        std::tie(cell.table, cell.role, cell.output, cell.attributes))
      return percent.at(cell.map);
  }
  return std::nullopt;
}

/// How one of our rows compares with the paper's.
struct Agreement {
  double mean_difference = 0;  // absolute, in points
  Index same_order = 0;        // of the six pairs of maps
  bool same_best = false;
};

/// None until the row has results under every map.
inline std::optional<Agreement> agreement_with(const PublishedRow& paper, const Findings& findings) {
  std::array<double, 4> ours{};
  for (const Attribute map : all_attributes) {
    if (findings.runs_of(under(paper.row, map)).empty()) return std::nullopt;
    ours[map] = 100 * findings.sample(under(paper.row, map)).mean();
  }
  Agreement agreement{.same_best = ours[std::ranges::max_element(paper.percent) - paper.percent.begin()] ==
                                   std::ranges::max(ours)};
  for (std::size_t a = 0; a < ours.size(); ++a) {
    agreement.mean_difference += std::abs(ours[a] - paper.percent[a]) / 4;
    for (std::size_t b = 0; b < a; ++b)
      agreement.same_order += (ours[a] - ours[b]) * (paper.percent[a] - paper.percent[b]) > 0 ? 1 : 0;
  }
  return agreement;
}

struct Claim {
  std::string words;
  std::vector<Contest> contests;
};

namespace detail {

/// Takes the contests in which these maps should beat the location map out of a claim, and turns them round.
inline std::vector<Contest> take_exceptions(std::vector<Contest>& contests, const std::vector<Attribute>& pair,
                                            const std::vector<Attribute>& maps) {
  std::vector<Contest> turned;
  std::erase_if(contests, [&](const Contest& contest) {
    const bool excepted = contest.worse.attributes == pair && std::ranges::count(maps, contest.worse.map) > 0;
    if (excepted) turned.push_back({contest.worse, contest.better});
    return excepted;
  });
  return turned;
}

inline std::vector<Contest> own_or_location_is_best(const Findings& findings) {
  std::vector<Contest> all;
  for (Index table = 1; table <= 6; ++table) {
    for (const Cell& row : rows_of(table, Role::Pathway)) {
      const Cell own = under(row, row.attributes[0]), placed = under(row, Location);
      // While one of the two has no results, it stands in, which leaves the contests open.
      const bool own_leads =
          findings.runs_of(own).empty() || findings.sample(own).mean() > findings.sample(placed).mean();
      const Cell& best = own_leads ? own : placed;
      for (const Attribute map : all_attributes) {
        if (map != own.map && map != Location) all.push_back({best, under(row, map)});
      }
    }
  }
  return all;
}

}  // namespace detail

inline std::vector<Claim> claims_of_paper(const Findings& findings) {
  const auto pairs_of = [](Index table) { return location_against_others(rows_of(table, Role::Pair)); };
  std::vector<Contest> first = pairs_of(1), second = pairs_of(2);
  const std::vector<Attribute> entangled{Identity, Orientation};
  const std::vector<Contest> first_exception = detail::take_exceptions(first, entangled, entangled),
                             second_exception = detail::take_exceptions(second, entangled, entangled),
                             third_exception = detail::take_exceptions(second, {Luminance, Orientation}, {Luminance});
  return {{"1A to 6A: a pathway does best under its own map or the location map",
           detail::own_or_location_is_best(findings)},
          {"1B: the location map binds best, apart from the next claim", first},
          {"1B: for identity and orientation, their own maps beat the location map", first_exception},
          {"2B: the location map binds best with only four locations too, apart from the next two claims", second},
          {"2B: for identity and orientation, their own maps beat the location map", second_exception},
          {"2B: for luminance and orientation, the luminance map beats the location map", third_exception},
          {"3B: the location map always binds best when objects share no value", pairs_of(3)},
          {"4B: the location map always binds best when the attributes are independent", pairs_of(4)},
          {"5B: the same with only four locations", pairs_of(5)},
          {"6B: the same when objects share no value", pairs_of(6)}};
}

inline std::vector<Claim> claims_beyond_paper() {
  std::vector<Contest> listed = location_against_others(rows_of(1, Role::Listed)), against_single;
  const std::vector<Contest> exception =
      detail::take_exceptions(listed, {Identity, Orientation}, {Identity, Orientation});
  for (const auto& pair : attribute_pairs)
    against_single.push_back({{4, Role::Pair, Output::Joint, pair}, {4, Role::Single, Output::Joint, pair}});
  return {{"1B with lists as targets: the location map binds best, apart from the next claim", listed},
          {"1B with lists as targets: for identity and orientation, their own maps beat the location map", exception},
          {"4B with a softmax for each object: the location map always binds best",
           location_against_others(rows_of(4, Role::Pair, Output::PerObject))},
          {"4B on objects that training never saw: the location map always binds best",
           location_against_others(rows_of(4, Role::Pair), &Scores::novel_accuracy)},
          {"4B: two pathways under the location map beat one pathway with as many units", against_single}};
}

}  // namespace gestalt::binding
