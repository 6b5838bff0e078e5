#pragma once

// What a training picture holds besides its one digit: letters and random scribbles. Nothing here sees a digit.

#include <gestalt/models/attention/handwriting.hpp>
#include <gestalt/models/attention/pen.hpp>
#include <gestalt/models/attention/rescan.hpp>

#include <numbers>

namespace gestalt::attention {

namespace detail {

/// Goes on from the stroke's end with a few random lines and arcs, with corners between some.
inline void wander(Stroke& stroke, Index pieces, Dice& dice) {
  const auto either_way = [&](double low, double high) {
    const double size = dice.between(low, high);
    return dice.chance(0.5) ? size : -size;
  };
  double heading = dice.within(std::numbers::pi);
  for (Index piece = 0; piece < pieces; ++piece) {
    const bool straight = dice.chance(0.35);
    const double turn = straight ? dice.within(0.5) : either_way(1.2, 5.5);
    const double length = straight ? dice.between(7, 18) : std::abs(turn) * dice.between(2.8, 7);
    if (piece > 0 && dice.chance(0.5)) heading += either_way(1, 2.8);
    const double oval = dice.between(0, 0.5), oval_axis = dice.within(std::numbers::pi);
    const int steps = 2 + static_cast<int>(2 * std::abs(turn));
    for (int step = 0; step < steps; ++step) {
      const double direction = heading + turn / steps / 2;
      stroke.push_back(stroke.back() +
                       std::polar(length / steps * (1 + oval * std::cos(2 * direction + oval_axis)), direction));
      heading += turn / steps;
    }
  }
}

inline Glyph quarter_turn(const Glyph& glyph) {
  Glyph turned;
  for (Index i = 0; i < glyph_pixels; ++i)
    turned[i] = glyph[(glyph_side - 1 - i % glyph_side) * glyph_side + i / glyph_side];
  return turned;
}

/// Turns strokes until they are about as upright as handwriting, with their longest direction from top to bottom.
inline void stand_up(std::vector<Stroke>& strokes, Dice& dice) {
  const Point middle = middle_and_extent(strokes).first;
  Point spread;  // squaring doubles each angle, so that opposite directions agree
  for (const Stroke& stroke : strokes) {
    for (const Point point : stroke) spread += (point - middle) * (point - middle);
  }
  const Point turn = std::polar(1.0, (std::numbers::pi - std::arg(spread)) / 2 + dice.between(-0.3, 0.6));
  const double stretch = dice.between(0.8, 1.35);
  for (Stroke& stroke : strokes) {
    for (Point& point : stroke) point *= turn, point.real(stretch * point.real());
  }
}

}  // namespace detail

/// A random walk of the pen, as large as a digit.
inline Glyph scribble(Dice& dice) {
  std::vector<Stroke> strokes{{Point()}};
  detail::wander(strokes[0], 2 + dice.below(2), dice);
  if (dice.chance(0.25)) {
    const Point start = strokes[0][dice.below(std::ssize(strokes[0]))];
    strokes.push_back({start + Point{dice.within(4), dice.within(4)}});
    detail::wander(strokes[1], 1 + dice.below(2), dice);
  }
  if (dice.chance(0.85)) detail::stand_up(strokes, dice);
  const double width = dice.between(1.4, 3.5);
  return rescan(draw_strokes(strokes, width), {}, dice);
}

/// EMNIST's letters are larger, wider and bolder than MNIST's digits, and a network would tell them apart by that
/// and ignore its goal. So this one is not. Turning and mirroring make 144 shapes of the 18.
inline Glyph disguised_letter(const Letters& letters, Dice& dice) {
  Glyph letter = letters[dice.below(letters.size())];
  for (Index turns = dice.below(4); turns > 0; --turns) letter = detail::quarter_turn(letter);
  Pose pose{.scale = 0.8 * dice.factor(1.08),
            .stretch = dice.between(0.6, 1.05),
            .slant = dice.between(-0.2, 0.4),
            .angle = dice.within(0.3)};
  if (dice.chance(0.5)) pose.stretch *= -1;
  const double bias = dice.between(-0.1, 0.1);
  return rescan(letter, pose, dice, bias);
}

/// Adds from 0 to `strength` to each pixel.
inline void add_pixel_noise(double strength, Dice& dice, const Canvas& canvas) {
  for (Index i = 0; i < canvas.side * canvas.side; ++i)
    canvas.add(i % canvas.side, i / canvas.side, static_cast<float>(dice.between(0, strength)));
}

}  // namespace gestalt::attention
