#pragma once

// Digits from this project's own pen, so that the demo and the tests need no data set. No model trains on them.

#include <gestalt/models/attention/handwriting.hpp>
#include <gestalt/models/attention/pen.hpp>

namespace gestalt::attention {

namespace detail {

/// Rounds a stroke by cutting its corners again and again (Chaikin's method). A point given twice stays a corner.
inline Stroke rounded(Stroke stroke) {
  for (int round = 0; round < 3; ++round) {
    Stroke cut{stroke.front()};
    for (std::size_t i = 1; i < stroke.size(); ++i)
      cut.insert(cut.end(), {0.75 * stroke[i - 1] + 0.25 * stroke[i], 0.25 * stroke[i - 1] + 0.75 * stroke[i]});
    cut.push_back(stroke.back());
    stroke = std::move(cut);
  }
  return stroke;
}

/// In a box 7 wide and 10 high.
inline const std::vector<Stroke>& outline_of(Index digit) {
  static const std::array<std::vector<Stroke>, goal_count> outlines{{
      {{{3.5, 0}, {0.6, 0.6}, {-0.2, 6}, {1, 10}, {5.4, 10}, {7.2, 4.5}, {6.2, 0}, {3.5, 0}}},
      {{{3.7, 0}, {3.5, 5}, {3.3, 10}}},
      {{{0.6, 2}, {2, -0.3}, {6.3, 0}, {6, 4.5}, {0, 9.8}, {0, 9.8}, {4, 9.3}, {8, 9.7}}},
      {{{0.8, 1}, {3.5, -0.5}, {6.6, 1}, {5.4, 4}, {2.4, 4.7}, {2.4, 4.7}, {6, 4.8}, {7, 8.4}, {3.5, 10.5}, {0, 8.8}}},
      {{{1.2, 0}, {0.4, 3}, {0, 5.8}, {3, 5.8}, {7, 5.2}}, {{5.8, 0}, {5.5, 5}, {5.4, 10}}},
      {{{7.4, 0}, {1.6, 0.4}, {1.6, 0.4}, {1, 4.5}, {1, 4.5}, {4.6, 3.8}, {6.8, 7}, {4, 10.5}, {0, 9}}},
      {{{5, 0}, {1.6, 2.4}, {0, 7}, {2, 10.3}, {6.2, 9.4}, {6.8, 5.2}, {3, 5.4}, {1, 8.4}}},
      {{{0, 0.6}, {3.5, 0.3}, {7, 0}, {7, 0}, {4.8, 5}, {3, 10}}},
      {{{3.6, 0}, {0.4, 0.4}, {1, 3.6}, {5.8, 6}, {6, 10}, {0.8, 10}, {0.8, 6.4}, {6, 3.4}, {6.4, 0}, {3.6, 0}}},
      {{{6, 1.4}, {4, -0.4}, {0.4, 1}, {0, 5}, {4, 5}, {6.2, 1.4}, {6.2, 1.4}, {5.4, 6}, {4.8, 10}}},
  }};
  return outlines.at(digit);
}

}  // namespace detail

/// 0, 1, ..., 9, 0, 1 and so on, each with its own slant, wobble and pen.
inline Digits drawn_digits(Index count, std::uint64_t seed = 0) {
  Digits digits;
  for (Index i = 0; i < count; ++i) {
    Dice dice(RandomStream(seed), i);
    const double slant = dice.between(0, 0.3);
    const Point sway{dice.within(0.4), dice.within(0.3)}, phase{dice.within(3), dice.within(3)};
    std::vector<Stroke> strokes = detail::outline_of(i % goal_count);
    for (Stroke& stroke : strokes) {
      stroke = detail::rounded(stroke);
      for (Point& point : stroke) {
        point += Point(sway.real() * std::sin(point.imag() / 2 + phase.real()) - slant * point.imag(),
                       sway.imag() * std::sin(point.real() / 2 + phase.imag()));
      }
    }
    digits.push_back({draw_strokes(strokes, dice.between(1.8, 2.6)), i % goal_count});
  }
  return digits;
}

}  // namespace gestalt::attention
