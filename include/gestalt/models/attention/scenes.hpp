#pragma once

// Pictures to score on, which may hold several digits. Training sees them only as the score of an epoch.

#include <gestalt/gestalt.hpp>
#include <gestalt/models/attention/handwriting.hpp>

#include <functional>
#include <vector>

namespace gestalt::attention {

struct ScenePlan {
  Index digits = 2;  // all of different classes
  Index side = 32;
  Index shift = 0;  // of each digit, by up to so many whole pixels each way
  /// Changes each digit's pose, and adds to each finished picture.
  std::function<void(Pose&, Dice&)> deform{};
  std::function<void(Dice&, const Canvas&)> background{};
};

inline const ScenePlan centred_pairs{};
/// As Sabour, Frosst and Hinton (2017) made it.
inline const ScenePlan multi_mnist{.side = 36, .shift = 4};

struct Scenes {
  Tensor pictures;            // N x 1 x side x side
  std::vector<Tensor> parts;  // each digit alone, shaped like the pictures
  Tensor labels;              // N x digits, int64
};

/// Scenes `first` to `first + count - 1` of an endless series, in which each digit in turn is the first part.
inline Scenes make_scenes(const Digits& digits, const ScenePlan& plan, Index first, Index count, std::uint64_t seed) {
  std::array<bool, goal_count> occurs{};
  for (const Digit& digit : digits) occurs.at(digit.label) = true;
  require(plan.digits > 0 && std::ranges::count(occurs, true) >= plan.digits, "make_scenes: needs digits of ",
          plan.digits, " classes, and at least one");
  const Shape shape{count, 1, plan.side, plan.side};
  Scenes scenes{zeros(shape), {}, zeros({count, plan.digits}, int64)};
  for (Index part = 0; part < plan.digits; ++part) scenes.parts.push_back(zeros(shape));
  parallel_for(count, [&, stream = RandomStream(seed)](Index i) {
    Dice dice(stream, first + i);
    std::array<bool, goal_count> taken{};
    const Digit* digit = &digits[(first + i) % std::ssize(digits)];
    for (Index part = 0; part < plan.digits; ++part) {
      while (taken.at(digit->label)) digit = &digits[dice.below(std::ssize(digits))];
      taken.at(digit->label) = true;
      scenes.labels.raw<std::int64_t>()[i * plan.digits + part] = digit->label;
      Pose pose{dice.shift(plan.shift), dice.shift(plan.shift)};
      if (plan.deform) plan.deform(pose, dice);
      stamp(digit->glyph, pose, {scenes.parts[part], i});
      stamp(digit->glyph, pose, {scenes.pictures, i});
    }
    if (plan.background) plan.background(dice, {scenes.pictures, i});
  });
  return scenes;
}

}  // namespace gestalt::attention
