// What the shipped networks see.

#include <gestalt/models/illusion/physiology.hpp>
#include <gestalt/models/illusion/stimuli.hpp>
#include <gestalt/models/illusion/survey.hpp>

#include "close.hpp"
#include "shipped.hpp"

namespace gestalt::tests {

TEST_CASE("the robust network sees the square, and not in the controls") {
  const illusion::Experiment kanizsa = illusion::kanizsa();
  const auto outcome = [&](const resnet::Classifier& classifier, const std::string& display) {
    return run(illusion::pathway_of(classifier, "layer3"), kanizsa.draw(display), kanizsa.measure, {});
  };
  const resnet::Classifier objects = shipped("objects");
  const illusion::Outcome square = outcome(objects, "figure");
  CHECK(square.score() >= 0.3);
  for (const double side : square.places()) CHECK(side >= 0.1);
  CHECK(std::abs(outcome(objects, "facing-out").score()) <= 0.03);
  CHECK(std::abs(outcome(objects, "turned").score()) <= 0.03);
  CHECK(std::abs(outcome(objects, "single").score()) < square.score() / 2);
  CHECK(std::abs(outcome(objects, "misaligned").score()) < square.score() / 2);
  CHECK(outcome(shipped("objects-standard"), "figure").score() < square.score() / 3);
}

TEST_CASE("units are sorted by their weights' orientation, and those along the contour come to respond") {
  const resnet::Classifier objects = shipped("objects");
  const illusion::TunedUnits units(objects);
  // A unit for horizontal stripes has weights that change down its kernel more than across.
  const Tensor weights = sum(objects.network.at<nn::Conv2d>("conv1").weight(), {1});
  const auto change_along = [&](Index axis) {
    return norm(slice(weights, axis, 1, 5) - slice(weights, axis, 0, 4), {1, 2});
  };
  for (const Index unit : units.horizontal) CHECK(change_along(1).at({unit}) > change_along(2).at({unit}));
  for (const Index unit : units.vertical) CHECK(change_along(1).at({unit}) < change_along(2).at({unit}));

  const illusion::Recording recording = illusion::record_sides(objects, {}, {}, illusion::kanizsa().draw(), {1, 2, 3});
  REQUIRE(recording.along.size() == 41);
  CHECK(std::abs(illusion::mean_of(recording.along.front())) < 0.05);
  CHECK(illusion::mean_of(recording.along.back()) > 3 * std::abs(illusion::mean_of(recording.across.back())));
}

TEST_CASE("no held-out figure has the size of a tuning figure") {
  for (const illusion::Figure& held_out : illusion::held_out_figures()) {
    CHECK(std::ranges::count(illusion::tuning_figures(), held_out.side, &illusion::Figure::side) == 0);
  }
}

}  // namespace gestalt::tests
