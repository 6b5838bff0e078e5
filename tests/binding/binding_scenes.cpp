// The binding study's scenes, on the real Fashion-MNIST.

#include <gestalt/models/binding/answers.hpp>

#include "catch.hpp"
#include "fashion.hpp"

namespace gestalt::binding {
namespace {

Wardrobe wardrobe_of(const std::vector<Kind>& kinds) { return choose_objects(fashion(), kinds); }

std::vector<Scene> scenes_of_table(Index table) {
  const Design design = design_of_table(table);
  return make_scenes(design, wardrobe_of(design.kinds), 0);
}

}  // namespace

TEST_CASE("the objects have the paper's luminances") {
  struct Figures {
    Kind kind;
    double mean, deviation, tolerance;
  };
  // The paper chose its bags by eye, and we by a rule. With no rule they would give 88.1 and 29.4.
  for (const Figures& paper : {Figures{TShirt, 81.0, 28.6, 0.06},
                               {Trouser, 57.2, 13.7, 0.06},
                               {Sandal, 33.6, 14.9, 0.06},
                               {Pullover, 95.9, 33.2, 0.06},
                               {Coat, 100.9, 26.4, 0.06},
                               {Shirt, 86.9, 33.3, 0.06},
                               {Bag, 85.8, 26.2, 0.7}}) {
    CAPTURE(paper.kind);
    const Wardrobe wardrobe = wardrobe_of({paper.kind});
    double mean = 0, mean_square = 0;
    for (const Object& object : wardrobe[0]) {
      const double grey = 255 * object.luminance();
      mean += grey / 200, mean_square += grey * grey / 200;
      CHECK(object.level() == (grey >= 255 / 8.0) + (grey >= 510 / 8.0) + (grey >= 765 / 8.0));
    }
    CHECK(std::abs(mean - paper.mean) < paper.tolerance);
    CHECK(std::abs(std::sqrt(mean_square - mean * mean) - paper.deviation) < paper.tolerance);
  }
}

TEST_CASE("each table's scenes keep to its condition") {
  for (Index table = 1; table <= 6; ++table) {
    CAPTURE(table);
    const std::vector<Scene> scenes = scenes_of_table(table);
    CHECK(scenes.size() == (table == 4 ? 12000 : 6000));
    for (const Attribute attribute : all_attributes) {
      std::set<Index> met;
      std::size_t fewest = 3;
      for (const Scene& scene : scenes) {
        const std::set<Index> own{scene.at(0).values[attribute], scene.at(1).values[attribute],
                                  scene.at(2).values[attribute]};
        met.insert(own.begin(), own.end());
        fewest = std::min(fewest, own.size());
      }
      CHECK(fewest == (attribute == Location || table % 3 == 0 ? 3 : 1));
      if (attribute == Location && table % 3 == 2) CHECK(met == std::set<Index>{0, 2, 6, 8});
      CHECK(met.size() == (attribute == Location && table % 3 != 2 ? 9 : 4));
    }
  }
  CHECK_THROWS_WITH(make_scenes({.objects = 5, .no_shared_values = true, .scenes = 1}, wardrobe_of({Coat}), 0),
                    ContainsSubstring("differ in every attribute"));
  CHECK_THROWS_WITH(make_scenes({.objects = 5, .corners_only = true}, wardrobe_of({Coat}), 0),
                    ContainsSubstring("4 cells"));
}

TEST_CASE("an object is painted in its cell, with its top up, left, down or right") {
  Object marked{};
  marked.pixels[2 * 28 + 10] = 1;  // near the top, left of the middle
  const std::vector<Scene> scenes{{{{0, 0, 0, 0}, 0}, {{0, 0, 1, 1}, 0}, {{0, 0, 2, 5}, 0}, {{0, 0, 3, 6}, 0}}};
  const Tensor picture = paint({}, {{marked}}, scenes, std::vector<Index>{0});
  CHECK(picture.shape() == Shape{1, 1, 140, 140});
  CHECK(std::ranges::count(picture.values(), 0.0F) == 140 * 140 - 4);
  for (const Size2 place : {Size2{8 + 2, 8 + 10}, {8 + 17, 56 + 2}, {56 + 25, 104 + 17}, {104 + 10, 8 + 25}})
    CHECK(picture.at({0, 0, place.h, place.w}) == 1);
}

TEST_CASE("a map orders the answer, and ties are not broken by location") {
  const Scene scene{{{2, 1, 0, 7}, 0}, {{0, 1, 3, 4}, 0}, {{3, 0, 3, 5}, 0}};
  CHECK(Question{{Identity}, Location}.answer(scene) == Answer{0, 3, 2});
  CHECK(Question{{Identity}, Luminance}.answer(scene) == Answer{3, 2, 0});
  CHECK(Question{{Orientation, Identity}}.answer(scene) == Answer{0, 2, 3, 0, 3, 3});

  Index tied = 0, in_reading_order = 0;
  for (const Scene& each : scenes_of_table(1)) {
    const Answer answer = Question{{Identity, Location}, Identity}.answer(each);
    if (answer[0] == answer[2]) ++tied, in_reading_order += answer[1] < answer[3] ? 1 : 0;
  }
  CHECK(std::abs(static_cast<double>(in_reading_order) / static_cast<double>(tied) - 0.5) < 0.04);
}

TEST_CASE("the ceilings are those that counting gives") {
  const std::vector<Scene> scenes = scenes_of_table(4);
  const auto training = std::span(scenes).first(8000), test = std::span(scenes).last(2000);
  for (const Question& question :
       {Question{{Location}, Orientation}, {{Identity}, Luminance}, {{Identity}, Location}, {{Identity, Luminance}}}) {
    double right = 0;  // of the six orders in which each scene's objects might have been drawn
    for (const Scene& scene : test) {
      std::array order{0, 1, 2};
      do {
        right += question.answer({scene[order[0]], scene[order[1]], scene[order[2]]}) == question.answer(scene) ? 1 : 0;
      } while (std::ranges::next_permutation(order).found);
    }
    CHECK(std::abs(ceilings_of(question, training, test).ties - right / 6 / 2000) < 1e-9);
  }
  // 8,000 scenes fall evenly on 64 x 84 answers.
  CHECK(std::abs(ceilings_of({{Orientation, Location}}, training, test).coverage - (1 - std::exp(-8000 / 5376.0))) <
        0.03);
}

}  // namespace gestalt::binding
