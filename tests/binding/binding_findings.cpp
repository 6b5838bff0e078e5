// Statistics, verdicts, and the study's committed results.

#include <gestalt/models/binding/published.hpp>

#include "files.hpp"

namespace gestalt::binding {
namespace {

/// Three runs of a cell, half a point apart.
void invent(const std::filesystem::path& folder, Cell cell, double percent, const Settings& settings = {}) {
  create_directories(folder / "cells");
  for (cell.run = 1; cell.run <= 3; ++cell.run) {
    const Scores scores{.test_accuracy = (percent + 0.5 * static_cast<double>(cell.run - 2)) / 100};
    save_result(Study{folder}.file_of(cell), {cell, settings, scores, "none"});
  }
}

}  // namespace

TEST_CASE("Welch's test gives SciPy's p-values") {
  CHECK(welch({{0.75, 0.73, 0.79}}, {{0.47, 0.46, 0.485}}) == Approx(0.001218360020535248));
  CHECK(welch({{0.446, 0.44, 0.452}}, {{0.471, 0.46, 0.482}}) == Approx(0.03887396788506815));
  CHECK(welch({{1, 1, 1}}, {{0.994, 0.999, 0.997}}) == Approx(0.14874346924124623));
  CHECK(welch({{0.5, 0.6}}, {{0.52, 0.58, 0.4, 0.7}}) == 1);
  CHECK(welch({{1, 1, 1}}, {{1, 1, 1}}) == 1);
  CHECK(welch({{1, 1}, 0.001}, {{0.999, 0.999}, 0.001}) > 0.05);  // one scene apart
  CHECK(welch({{0.9}}, {{0.1, 0.2}}) == 1);
}

TEST_CASE("Holm's correction steps down, and never reorders") {
  CHECK(holm({0.125, 0.5, 0.03125, 0.140625}) == std::vector{0.375, 0.5, 0.125, 0.375});
  CHECK(holm({0.75, 0.625}) == std::vector{1.0, 1.0});
}

TEST_CASE("a claim holds only if all its comparisons do, and one reversal makes it fail") {
  const file_tests::ScratchFolder folder;
  const std::vector<Cell> rows = rows_of(3, Role::Pair);
  const auto verdict = [&] { return verdict_on(Findings({folder.path()}).compare(location_against_others(rows))); };
  for (const Cell& row : rows) {
    CHECK(verdict() == Verdict::Undecided);
    for (const Attribute map : all_attributes) invent(folder.path(), under(row, map), map == Location ? 60 : 50);
  }
  CHECK(verdict() == Verdict::Holds);
  invent(folder.path(), under(rows[2], Luminance), 61.5);  // p is 0.02, and 0.02 again after 17 smaller ones
  CHECK(verdict() == Verdict::Fails);
  invent(folder.path(), under(rows[2], Luminance), 60.2);
  CHECK(verdict() == Verdict::Undecided);
}

TEST_CASE("a pathway's loss under the location map refutes nothing before its own map has run") {
  const file_tests::ScratchFolder folder;
  invent(folder.path(), {.map = Location}, 40);
  invent(folder.path(), {.map = Luminance}, 60);
  const auto verdict = [&] {
    const Findings findings({folder.path()});
    return verdict_on(findings.compare(claims_of_paper(findings)[0].contests));
  };
  CHECK(verdict() == Verdict::Undecided);
  invent(folder.path(), {.map = Identity}, 45);
  CHECK(verdict() == Verdict::Fails);
  invent(folder.path(), {.map = Identity}, 9540);
  CHECK_THROWS_WITH(verdict(), ContainsSubstring("not from 0 to 1"));
}

TEST_CASE("the paper's claims cover each comparison of its pairs once") {
  const std::vector<Claim> claims = claims_of_paper(Findings({}));
  std::set<std::string> others;
  Index count = 0, turned = 0;
  for (const Claim& claim : std::span(claims).subspan(1)) {
    for (const auto& [better, worse, measure] : claim.contests) {
      others.insert((worse.map == Location ? better : worse).label());
      ++count, turned += worse.map == Location ? 1 : 0;
    }
  }
  CHECK(count == 6 * 18);
  CHECK(others.size() == 6 * 18);
  CHECK(turned == 5);
}

TEST_CASE("agreement with the paper counts differences and orders") {
  const file_tests::ScratchFolder folder;
  const PublishedRow paper = published_rows()[0];  // 83.1, 47.1, 42.1, 75.7
  CHECK_FALSE(agreement_with(paper, Findings({folder.path()})));
  for (const Attribute map : all_attributes)
    invent(folder.path(), under(paper.row, map), std::array{80.1, 47.1, 41.1, 83.7}[map]);
  const Agreement found = agreement_with(paper, Findings({folder.path()})).value_or(Agreement{});
  CHECK(found.mean_difference == Approx(3));
  CHECK(found.same_order == 5);
  CHECK_FALSE(found.same_best);
}

TEST_CASE("results of other settings are never merged") {
  const file_tests::ScratchFolder folder;
  invent(folder / "a", {}, 50);
  invent(folder / "b", {.table = 2}, 50, {.design = design_of_table(2)});
  CHECK(Findings({folder / "a", folder / "b", folder / "a"}).sample({}).count() == 3);
  invent(folder / "c", {.table = 3}, 50, {.network = {.dense = {256}}});
  CHECK_THROWS_WITH(Findings({folder / "a", folder / "c"}),
                    ContainsSubstring("network/dense = [256], but other cells have [256,256]"));
  invent(folder / "d", {.map = Identity}, 50, {.design = {.scenes = 60}});
  CHECK_THROWS_WITH(Findings({folder / "a", folder / "d"}), ContainsSubstring("design/scenes = 60"));
}

TEST_CASE("the committed results open, and have today's standard settings") {
  const Findings findings({std::filesystem::path(GESTALT_SOURCE_DIR) / "results/binding"});
  REQUIRE(findings.runs_of({1, Role::Pathway, Output::Joint, {Identity}, Identity}).size() == 3);
  for (const auto& [label, result] : findings.results()) {
    const Settings standard{.design = design_of_table(result.cell.table),
                            .objects_checksum = result.settings.objects_checksum};
    CHECK_NOTHROW(require_same_settings(label, result.settings, standard, "the standard is"));
  }
}

}  // namespace gestalt::binding
