#include <gestalt/models/illusion/score.hpp>
#include <gestalt/models/illusion/survey.hpp>
#include <gestalt/models/resnet/classifier.hpp>

#include <numbers>

#include "close.hpp"

namespace gestalt::tests {
namespace {

using illusion::Variant;

illusion::Encoder shipped(const std::string& name) {
  return resnet::load_classifier(std::filesystem::path(GESTALT_SOURCE_DIR) / "weights" / (name + ".safetensors"))
      .up_to("layer3");
}

}  // namespace

TEST_CASE("the figure has four three-quarter discs, and nothing along the gaps") {
  const illusion::Kanizsa figure{.side = 28, .right = 3, .down = -2};
  const double disc = 0.75 * std::numbers::pi * figure.radius() * figure.radius();
  const auto covered = [&](Variant variant) { return sum(0.75 - draw(figure, variant)).item() / 0.5 / 3; };
  for (const Variant variant : {Variant::Square, Variant::FacingOut, Variant::Turned, Variant::Misaligned}) {
    CHECK_THAT(covered(variant), WithinRel(4 * disc, 0.01));
  }
  CHECK_THAT(covered(Variant::Single), WithinRel(disc, 0.01));
  CHECK(covered(Variant::Outline) < 2 * disc);

  const Tensor square = draw(figure), out = draw(figure, Variant::FacingOut);
  const Index top = 16, left = 21;
  CHECK((square.at({0, top, left}) == 0.75 && square.at({0, top - 1, left}) == 0.25 &&
         square.at({0, top, left - 1}) == 0.25));
  CHECK((out.at({0, top, left}) == 0.25 && out.at({0, top - 1, left - 1}) == 0.75));
  CHECK(min(slice(square, 2, left + 12, left + 16)).item() == 0.75);
  CHECK_THROWS_WITH(draw(illusion::Kanizsa{.right = 20}), ContainsSubstring("at most 14 pixels"));
}

TEST_CASE("the contour score is the step at each side, signed by polarity") {
  illusion::Kanizsa figure{.side = 31, .right = -4, .down = 5};
  const Tensor stimulus = draw(figure);
  const auto brighter_within = [&](Index rows) {
    return stimulus + 0.3 + generate({64, 64}, float32, [&](Index i) {
             return kernels::Range{21, 21 + rows}.contains(i / 64) && kernels::Range{12, 43}.contains(i % 64) ? 0.125
                                                                                                              : 0;
           });
  };
  for (const double side : contour_score(figure, stimulus, brighter_within(31)))
    CHECK_THAT(side, WithinAbs(0.125, 1e-6));
  std::swap(figure.inducer, figure.background);
  const illusion::Sides only_top = contour_score(figure, stimulus, brighter_within(5));
  CHECK_THAT(only_top[0], WithinAbs(-0.125, 1e-6));
  CHECK_THAT(illusion::mean_of(only_top), WithinAbs(-0.125 / 4, 1e-6));
}

TEST_CASE("each picture of a batch takes a step of the set length, uphill") {
  const Tensor grey = full({2, 3, 32, 32}, 0.5), gains = tensor({2, 1, 1, 1}, {1, 100});
  const auto encode = [&](const Tensor& x) { return x * gains; };
  const Tensor change = illusion::infer(encode, grey, {.steps = 1, .step = 0.4, .diffusion = 0}, 7) - grey;
  Random random{7};
  const Tensor noise = randn({3, 32, 32}, float32, random);
  CHECK(relative_error(change, broadcast_to(-0.2 * noise / norm(noise), grey.shape())) < 1e-4);
}

TEST_CASE("the robust network sees the square, and not in the controls") {
  const illusion::Encoder objects = shipped("objects");
  const auto score = [&](Variant variant) { return measure(objects, illusion::Kanizsa{}, variant, {}).score(); };
  const illusion::Outcome square = measure(objects, illusion::Kanizsa{}, Variant::Square, {});
  CHECK(square.score() >= 0.3);
  for (const double side : square.sides()) CHECK(side >= 0.1);
  CHECK(std::abs(score(Variant::FacingOut)) <= 0.03);
  CHECK(std::abs(score(Variant::Turned)) <= 0.03);
  CHECK(std::abs(score(Variant::Single)) < square.score() / 2);
  CHECK(std::abs(score(Variant::Misaligned)) < square.score() / 2);
  CHECK(measure(shipped("objects-standard"), illusion::Kanizsa{}, Variant::Square, {}).score() < square.score() / 3);
}

TEST_CASE("no held-out figure has the size of a tuning figure") {
  for (const illusion::Kanizsa& held_out : illusion::held_out_figures()) {
    CHECK(std::ranges::count(illusion::tuning_figures(), held_out.side, &illusion::Kanizsa::side) == 0);
  }
}

}  // namespace gestalt::tests
