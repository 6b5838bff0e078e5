#pragma once

// Training pictures. Each has a layer for at most one digit, and a layer for clutter, which is made without any.

#include <gestalt/gestalt.hpp>
#include <gestalt/io/format.hpp>
#include <gestalt/models/attention/clutter.hpp>

namespace gestalt::attention {

/// How often each thing happens. The defaults are the paper's: an unchanged digit over one unchanged letter.
struct LessonPlan {
  double warped = 0;      // the digit is slightly turned, slanted and stretched
  double resized = 0;     // by up to 1.6 times, and the clutter with it
  double no_digit = 0;    // the picture is all clutter
  double wrong_goal = 0;  // the goal is not the digit's class
  double no_clutter = 0, double_clutter = 0;
  double scribble = 0;  // in place of a letter
  double pixel_noise = 0;
  bool disguised = false;  // see disguised_letter and rescan
  bool shifted = false;    // anywhere on the canvas
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LessonPlan, warped, resized, no_digit, wrong_goal, no_clutter, double_clutter,
                                   scribble, pixel_noise, disguised, shifted)

struct Lessons {
  Tensor digit, clutter, noise;  // N x 1 x side x side
  Tensor goals;                  // N, int64
  Tensor present;                // N x 10: 1 at the digit's class

  Tensor mixture() const { return clamp(digit + clutter + noise, 0, 1); }
  /// N x 1 x 1 x 1: whether the goal is in the picture.
  Tensor goal_is_there() const { return reshape(sum(present * one_hot(goals, goal_count), {1}), {-1, 1, 1, 1}); }
};

namespace detail {

inline Pose digit_pose(const LessonPlan& plan, Index side, Dice& dice) {
  const double scale = dice.chance(plan.resized) ? dice.factor(1.6) : 1;
  const auto room = static_cast<Index>(std::max(1.0, (static_cast<double>(side) - digit_height * scale) / 2 - 1));
  return plan.shifted ? Pose{dice.shift(room), dice.shift(room), scale} : Pose{.scale = scale};
}

inline Glyph digit_glyph(const LessonPlan& plan, const Digit& digit, Dice& dice) {
  if (!plan.disguised) return digit.glyph;
  const Pose warp{dice.within(0.5),  dice.within(0.5),  dice.factor(1.08),
                  dice.factor(1.15), dice.within(0.15), dice.within(0.15)};
  const bool warped = dice.chance(plan.warped);
  return rescan(digit.glyph, warped ? warp : Pose{}, dice);
}

/// Right on the digit, or up to 4 pixels from a point between it and the middle.
inline Pose clutter_pose(const LessonPlan& plan, const Pose& digit, Dice& dice) {
  const bool beside = plan.shifted && dice.chance(0.75);
  const double pull = beside ? 0.4 : 1;
  const Index most = beside ? 4 : dice.below(2);
  return {std::round(pull * digit.right) + dice.shift(most), std::round(pull * digit.down) + dice.shift(most),
          digit.scale};
}

}  // namespace detail

/// One picture for each of `examples`, from that digit alone.
inline Lessons make_lessons(const Digits& digits, std::span<const std::int64_t> examples, const Letters& letters,
                            const LessonPlan& plan, Index side, Random& random = default_random()) {
  const Index count = std::ssize(examples);
  const Shape shape{count, 1, side, side};
  Lessons lessons{zeros(shape), zeros(shape), zeros(shape), zeros({count}, int64), zeros({count, goal_count})};
  parallel_for(count, [&, stream = random.next()](Index i) {
    Dice dice(stream, i);
    const Digit& digit = digits.at(examples[i]);
    const Pose pose = detail::digit_pose(plan, side, dice);
    if (!dice.chance(plan.no_digit)) {
      Dice own(stream, count + i);  // so that not even the clutter's random numbers depend on the digit
      stamp(detail::digit_glyph(plan, digit, own), pose, {lessons.digit, i});
      lessons.present.raw<float>()[i * goal_count + digit.label] = 1;
    }
    const Index miss = dice.chance(plan.wrong_goal) ? 1 + dice.below(goal_count - 1) : 0;
    lessons.goals.raw<std::int64_t>()[i] = (digit.label + miss) % goal_count;

    const Canvas clutter(lessons.clutter, i);
    for (int left = dice.chance(plan.no_clutter) ? 0 : (dice.chance(plan.double_clutter) ? 2 : 1); left > 0; --left) {
      const Pose place = detail::clutter_pose(plan, pose, dice);
      if (dice.chance(plan.scribble)) {
        stamp(scribble(dice), place, clutter);
      } else if (plan.disguised) {
        stamp(disguised_letter(letters, dice), place, clutter);
      } else {
        stamp(letters[dice.below(letters.size())], {}, clutter);
      }
    }
    if (dice.chance(plan.pixel_noise)) add_pixel_noise(dice.between(0, 0.6), dice, {lessons.noise, i});
  });
  return lessons;
}

}  // namespace gestalt::attention
