// The pictures that attention is trained and scored on, and the scores.

#include <gestalt/models/attention/absent.hpp>
#include <gestalt/models/attention/backgrounds.hpp>
#include <gestalt/models/attention/templates.hpp>

#include <numeric>

#include "close.hpp"
#include "handwriting.hpp"

namespace gestalt::tests {

namespace at = attention;

TEST_CASE("a stamp moves, turns, mirrors and scales a glyph") {
  const at::Glyph glyph = at::drawn_digits(8)[7].glyph;
  const auto stamped = [&](const at::Pose& pose) {
    Tensor canvas = zeros({1, 1, 48, 48});
    at::stamp(glyph, pose, {canvas, 0});
    return canvas;
  };
  const Tensor moved = stamped({.right = 3, .down = -4}), mirrored = stamped({.stretch = -1});
  const Tensor turned = stamped({.angle = std::numbers::pi / 2});
  double worst = 0;
  for (Index y = 0; y < 28; ++y) {
    for (Index x = 0; x < 28; ++x) {
      for (const double found :
           {moved.at({0, 0, y + 6, x + 13}), mirrored.at({0, 0, y + 10, 37 - x}), turned.at({0, 0, x + 10, 37 - y})})
        worst = std::max(worst, std::abs(found - glyph[y * 28 + x]));
    }
  }
  CHECK(worst < 1e-5);
  CHECK(std::abs(sum(stamped({.scale = 1.5})).item() / sum(moved).item() - 2.25) < 0.03);
}

TEST_CASE("a rescanned glyph keeps its shape and its place, and not its pixels") {
  const at::Digits digits = at::drawn_digits(10);
  for (Index i = 0; i < 10; ++i) {
    at::Dice dice(RandomStream(0), i);
    const Tensor scanned = zeros({1, 1, 32, 32}), moved = zeros({1, 1, 32, 32});
    at::stamp(rescan(digits[i].glyph, {.right = 2}, dice), {}, {scanned, 0});
    at::stamp(digits[i].glyph, {.right = 2}, {moved, 0});
    CHECK(relative_error(scanned, moved) > 0.02);
    CHECK(relative_error(scanned, moved) < 0.3);
  }
}

TEST_CASE("only the 18 capitals are read from EMNIST, and they come upright") {
  const file_tests::ScratchFolder folder;
  std::vector<std::int64_t> classes(62);
  std::iota(classes.begin(), classes.end(), 0);
  std::string images(62 * 784, 0);
  for (const Index label : classes) images[label * 784 + 2 * 28 + 5] = static_cast<char>(label);
  put_idx(folder, GENERATE("emnist-byclass-train", "emnist-capitals18", "EMNIST/raw/emnist-byclass-train"), images,
          classes);
  const at::Letters letters = at::load_letters(folder.path());
  std::string kept;
  for (Index i = 0; i < letters.size(); ++i)
    kept += static_cast<char>('A' - 10 + std::lround(255 * letters[i][5 * 28 + 2]));
  CHECK(kept == "ACDEFGHJKMNPQRUVWX");
  CHECK_THROWS_WITH(at::Letters(images.substr(0, 7840), std::span(classes).first(10)),
                    ContainsSubstring("none of the capitals"));
  CHECK_THROWS_WITH(at::load_letters(folder / "nowhere"), ContainsSubstring("gestalt data fetch emnist"));
}

TEST_CASE("no training picture holds two digits") {
  at::LessonPlan plan = at::recipe_for(GENERATE(from_range(at::model_names))).lessons;
  const at::Corpus corpus = drawn_corpus(200);
  std::vector<std::int64_t> examples(200);
  std::iota(examples.begin(), examples.end(), 0);
  const auto lessons_of = [&](const at::Digits& digits) {
    Random random{5};
    return make_lessons(digits, examples, corpus.letters, plan, 40, random);
  };
  const at::Lessons whole = lessons_of(corpus.training);
  at::Digits blanks = corpus.training;
  for (at::Digit& digit : blanks) digit.glyph = {};
  const at::Lessons without = lessons_of(blanks);
  CHECK(same_bits(without.clutter, whole.clutter));
  CHECK(sum(without.digit).item() == 0);

  // Any two examples differ in one of these bits. So a picture that used another's digit would change.
  for (const Index bit : {1, 2, 4, 8, 16, 32, 64, 128}) {
    for (const Index kept : {Index{0}, bit}) {
      at::Digits half = blanks;
      for (const Index i : examples) half[i] = (i & bit) == kept ? corpus.training[i] : blanks[i];
      const Tensor own = generate({200, 1, 1, 1}, float32, [&](Index i) { return (i & bit) == kept; });
      CHECK(same_bits(lessons_of(half).mixture(), where(own, whole.mixture(), without.mixture())));
    }
  }
  // Nor is its own digit there twice: in a plan that resizes nothing, a picture has about one digit's ink.
  plan.resized = 0;
  const at::Lessons plain = lessons_of(corpus.training);
  const Tensor ink = sum(plain.digit, {1, 2, 3});
  for (const Index i : examples) {
    const at::Glyph& glyph = corpus.training[i].glyph;
    const double digits = ink.at({i}) / std::accumulate(glyph.begin(), glyph.end(), 0.0);
    CHECK(std::abs(digits - plain.present.at({i, i % 10})) < 0.55);
  }
  CHECK(max(sum(whole.present, {1})).item() == 1);
}

TEST_CASE("scenes are digits of different classes, added and clipped, however they are batched") {
  const at::Digits digits = at::drawn_digits(30);
  const at::ScenePlan plan{.digits = 3, .side = 36, .shift = 4};
  const at::Scenes scenes = make_scenes(digits, plan, 0, 60, 1);
  CHECK(relative_error(scenes.pictures, clamp(scenes.parts[0] + scenes.parts[1] + scenes.parts[2], 0, 1)) < 1e-7);
  CHECK(max(sum(reshape(one_hot(reshape(scenes.labels, {-1}), 10), {60, 3, 10}), {1})).item() == 1);
  CHECK(same_bits(make_scenes(digits, plan, 25, 5, 1).pictures, slice(scenes.pictures, 0, 25, 30)));
  CHECK_THROWS_WITH(make_scenes(at::drawn_digits(2), plan, 0, 1, 0), ContainsSubstring("3 classes"));
  for (const at::Background& background : at::unseen_backgrounds()) {
    const at::Scenes noisy = make_scenes(digits, {.digits = 1, .background = background.add}, 0, 10, 0);
    CHECK(min(noisy.pictures - noisy.parts[0]).item() >= 0);
    CHECK(mean(noisy.pictures - noisy.parts[0]).item() > 0.05);
  }
}

TEST_CASE("the scores are those of a perfect, a swapped and an idle selector") {
  const at::Digits digits = at::drawn_digits(40);
  const at::Scenes scenes = make_scenes(digits, at::centred_pairs, 0, 40, 0);
  const auto under_label = [&](Index part) {
    return reshape(one_hot(reshape(slice(scenes.labels, 1, part, part + 1), {-1}), 10), {40, 10, 1, 1});
  };
  const auto scores_of = [&](const Tensor& selected) {
    return score([&](const Tensor&) { return at::Selections{selected}; }, digits, at::centred_pairs, 40);
  };
  const Tensor &a = scenes.parts[0], &b = scenes.parts[1], perfect = under_label(0) * a + under_label(1) * b;
  CHECK(scores_of(perfect).selection_error == 0);
  CHECK(scores_of(perfect).accuracy == 1);
  CHECK(std::abs(scores_of(perfect).wrong_goal_error - mean(a + b).item() / 2) < 1e-6);
  CHECK(std::abs(scores_of(under_label(0) * b + under_label(1) * a).selection_error - l1_loss(a, b).item()) < 1e-6);
  const at::Scores idle = score(at::select_everything, digits, at::centred_pairs, 40);
  CHECK(std::abs(idle.selection_error - (l1_loss(scenes.pictures, a) + l1_loss(scenes.pictures, b)).item() / 2) < 1e-6);
  CHECK(idle.accuracy < 0.15);

  const at::NearestDigit reader(digits);
  const at::Sightings present = count_sightings(scenes, {perfect}, reader, true);
  CHECK(present.seen == 1);
  CHECK(std::abs(present.on_ink - 1) < 1e-5);
  CHECK(count_sightings(scenes, {perfect}, reader, false).seen == 0);

  // Where the selections say nothing, support decides, and it orders the names.
  const Tensor support = tensor({1, 10}, {0, 0, 5, 0, 0, 0, 0, 9, 0, 1});
  CHECK(at::name_digits(zeros({1, 1, 8, 8}), {zeros({1, 10, 8, 8}), support}, 3).to_vector<std::int64_t>() ==
        std::vector<std::int64_t>{7, 2, 9});
}

TEST_CASE("a sliding template finds a moved digit, and a fixed one does not") {
  const at::Digits digits = at::drawn_digits(10);  // each is its class's mean
  const at::Templates templates(digits);
  const at::ScenePlan moved{.digits = 1, .side = 36, .shift = 4};
  const auto error_of = [&](auto method, const at::ScenePlan& plan) {
    return score(std::bind_front(method, templates), digits, plan, 30).selection_error;
  };
  CHECK(error_of(&at::Templates::fixed, {.digits = 1}) == 0);
  CHECK(error_of(&at::Templates::masking, {.digits = 1}) < 0.005);
  CHECK(error_of(&at::Templates::fixed, moved) > 0.04);
  CHECK(error_of(&at::Templates::sliding, moved) < 0.002);

  at::Digits more = at::drawn_digits(40);
  more[23].glyph = more[0].glyph;  // a 3 that looks like a 0
  const at::Digits odd = at::Templates(more).least_typical(more, 0.25);
  CHECK(odd.size() == 10);
  CHECK(std::ranges::find(odd, 3, &at::Digit::label)->glyph == more[0].glyph);
}

}  // namespace gestalt::tests
