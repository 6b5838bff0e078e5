// The drawings, and each measure on a percept made by hand.

#include <gestalt/models/illusion/stimuli.hpp>

#include <numbers>

#include "close.hpp"

namespace gestalt::tests {
namespace {

using illusion::Point;

/// 1 in a region, relative to the default figure's middle, and 0 elsewhere.
Tensor mask_of(const illusion::Region& region) {
  return generate({64, 64}, float32, [&](Index i) {
    const Index row = i / 64, column = i % 64;
    return region({static_cast<double>(column) - 31.5, static_cast<double>(row) - 31.5});
  });
}

double score_of(const illusion::Experiment& experiment, const Tensor& change) {
  const Tensor stimulus = experiment.draw();
  return illusion::mean_of(experiment.measure.at_places(stimulus, stimulus + change));
}

double ink_of(const illusion::Experiment& experiment, const std::string& display) {
  return sum(0.75 - experiment.draw(display)).item() / 0.5 / 3;
}

}  // namespace

TEST_CASE("Kanizsa's figures have notched discs, and nothing along the gaps") {
  const illusion::Figure figure{.side = 28, .right = 3, .down = -2};
  const illusion::Experiment kanizsa = illusion::kanizsa(figure);
  const double disc = std::numbers::pi * 11.2 * 11.2;
  for (const char* display : {"figure", "facing-out", "turned", "misaligned"})
    CHECK_THAT(ink_of(kanizsa, display), WithinRel(3 * disc, 0.01));
  CHECK_THAT(ink_of(kanizsa, "single"), WithinRel(0.75 * disc, 0.01));
  CHECK(ink_of(kanizsa, "outline") < 1.5 * disc);
  CHECK_THAT(ink_of(illusion::triangle(figure), "figure"), WithinRel(2.5 * disc, 0.01));

  const Tensor square = kanizsa.draw(), out = kanizsa.draw("facing-out");
  const Index top = 16, left = 21;
  CHECK((square.at({0, top, left}) == 0.75 && square.at({0, top - 1, left}) == 0.25 &&
         square.at({0, top, left - 1}) == 0.25));
  CHECK((out.at({0, top, left}) == 0.25 && out.at({0, top - 1, left - 1}) == 0.75));
  CHECK(min(slice(square, 2, left + 12, left + 16)).item() == 0.75);
  CHECK_THROWS_WITH(illusion::kanizsa({.right = 20}), ContainsSubstring("at most 14 pixels"));
  CHECK_THROWS_WITH(kanizsa.draw("round"), ContainsSubstring("facing-out"));
}

TEST_CASE("the contour score is the step at each side, signed by polarity") {
  const illusion::Figure figure{.side = 31, .right = -4, .down = 5};
  const Tensor stimulus = illusion::kanizsa(figure).draw();
  const auto brighter_above = [&](double bottom) {
    return stimulus + 0.3 +
           0.125 * mask_of([=](Point p) { return -11 < p.y && p.y < bottom && -20 < p.x && p.x < 11; });
  };
  for (const double side : illusion::kanizsa(figure).measure.at_places(stimulus, brighter_above(20)))
    CHECK_THAT(side, WithinAbs(0.125, 1e-6));
  const illusion::Numbers only_top =
      illusion::kanizsa(figure.swapped()).measure.at_places(stimulus, brighter_above(-6));
  CHECK_THAT(only_top[0], WithinAbs(-0.125, 1e-6));
  CHECK_THAT(illusion::mean_of(only_top), WithinAbs(-0.125 / 4, 1e-6));
}

TEST_CASE("each measure finds its illusion, and not an even change of brightness") {
  const Tensor disc = 0.1 * mask_of([](Point p) { return p.length() < 16; }),
               right = 0.1 * mask_of([](Point p) { return p.x > 0; });
  const Tensor wedge = 0.1 * mask_of([](Point p) {
                         return p.y > -16 / std::sqrt(3) && std::abs(p.x) < (32 / std::sqrt(3) - p.y) / std::sqrt(3);
                       });
  CHECK_THAT(score_of(illusion::triangle(), wedge), WithinAbs(0.1, 1e-6));
  CHECK_THAT(score_of(illusion::ehrenstein(), disc), WithinAbs(0.1, 1e-6));
  CHECK_THAT(score_of(illusion::neon(), disc * tensor({3, 1, 1}, {0, 0, 1})), WithinAbs(0.1, 1e-6));
  CHECK_THAT(score_of(illusion::neon(), disc), WithinAbs(0, 1e-6));
  CHECK_THAT(score_of(illusion::cornsweet(), right), WithinAbs(0.1, 1e-6));
  CHECK_THAT(score_of(illusion::gratings(), right), WithinAbs(0.1, 1e-6));
  const Tensor sharper =
      (illusion::texture().draw() - 0.5) * mask_of([](Point p) { return std::max(std::abs(p.x), std::abs(p.y)) < 16; });
  CHECK(score_of(illusion::texture(), sharper) > 0.1);
  for (const auto& [name, make, has_support, has_spacing] : illusion::drawn_stimuli) {
    CAPTURE(name);
    if (name != "rubin") CHECK_THAT(score_of(make({}), full({}, 0.2)), WithinAbs(0, 1e-6));
  }
}

TEST_CASE("Cornsweet's plateaus are equal, and the right band is the lighter") {
  const Tensor edge = illusion::cornsweet().draw();
  CHECK((edge.at({0, 9, 23}) == 0.5 && edge.at({0, 9, 40}) == 0.5));
  CHECK((edge.at({0, 9, 31}) < 0.3 && edge.at({0, 9, 32}) > 0.7));
}

TEST_CASE("Rubin's controls have the vase's area, and its measure is blind to colour") {
  const illusion::Experiment rubin = illusion::rubin();
  for (const char* control : {"rectangle", "oval"})
    CHECK_THAT(ink_of(rubin, control), WithinRel(ink_of(rubin, "figure"), 0.02));
  const Tensor flanks = greater(rubin.draw(), full({}, 0.5)), noise = 0.1 * randn({64, 64});
  CHECK(score_of(rubin, flanks * noise) > 0.99);
  CHECK(score_of(rubin, (1 - flanks) * noise + 0.2 * flanks) < 0.01);
  CHECK_THAT(score_of(rubin, noise + flanks * randn({64, 64}) * tensor({3, 1, 1}, {1, 0, -1})), WithinAbs(0.5, 0.03));
}

TEST_CASE("a line scores the step to its right, and a region its mean") {
  const Tensor stimulus = zeros({3, 64, 64}), percept = stimulus + mask_of([](Point p) { return p.y > p.x; });
  const illusion::Measure measure =
      illusion::at_lines_and_regions({{{10, 10.1}, {50, 50.1}}, {{50, 50.1}, {10, 10.1}}}, {{{20, 60}, {0, 40}}});
  CHECK(measure.at_places(stimulus, percept) == illusion::Numbers{1, -1, 1});
  CHECK_THROWS_WITH(illusion::at_lines_and_regions({{{5, 5}, {5, 5}}}, {}).at_places(stimulus, percept),
                    ContainsSubstring("no pixel"));
}

}  // namespace gestalt::tests
