#pragma once

// Kanizsa's figures: notched discs, the inducers, whose notches suggest a square or a triangle.

#include <gestalt/models/illusion/experiment.hpp>

#include <algorithm>
#include <cmath>
#include <vector>

namespace gestalt::illusion {

/// The regular polygon that is not there. Its first side is the top one, and the others follow clockwise.
struct Polygon {
  Figure figure;
  int sides = 4;
  Turn back_a_side{-1.0 / sides}, back_a_notch{1.0 / sides - 0.5};

  double inducer_radius() const { return figure.support * figure.half(); }
  /// From the figure's middle to that of the top side. Each side is this one, turned.
  Point to_top() const { return {0, -figure.half() / std::tan(std::numbers::pi / sides)}; }
  Point to_corner() const { return to_top() - Point{figure.half(), 0}; }

  /// Whether a point, relative to the top left corner, lies in that inducer by more than a margin.
  bool in_inducer(Point p, double margin) const {
    if (p.length() >= inducer_radius() - margin) return false;
    const Point other = p.turned(back_a_notch);  // with the notch's second edge as the x axis
    const auto from_edge = [](Point q) { return q.x > 0 ? std::abs(q.y) : q.length(); };
    return !(p.y > 0 && other.y < 0) && std::min(from_edge(p), from_edge(other)) > margin;
  }

  /// `inducer` draws the top left one, about its centre. The first `count` corners get a turned copy.
  Painter with(const std::function<bool(Point)>& inducer, int count) const {
    return inked(figure, [inducer, count, corner = to_corner(), back = back_a_side](Point p) {
      for (int i = 0; i < count; ++i, p = p.turned(back)) {
        if (inducer(p - corner)) return true;
      }
      return false;
    });
  }

  Painter turned(double turns, int count) const {
    return with([*this, back = Turn(-turns)](Point p) { return in_inducer(p.turned(back), 0); }, count);
  }

  /// The contour score, after Pang et al. (2021): at the middle of each side, a map's mean in a patch 2 pixels deep
  /// and 4 long just inside, minus the same just outside. Positive where the inside is further from the inducers' grey.
  Numbers steps_at_sides(const Tensor& map) const {
    Numbers steps;
    for (int side = 0; side < sides; ++side) {
      const Turn turn(static_cast<double>(side) / sides);
      // The nudge decides pixels whose centres lie on the patch's border, the same way on every processor.
      const auto end = [&](double x) { return figure.middle() + (to_top() + Point{x - 1e-6, 0}).turned(turn); };
      steps.push_back(figure.away() * step_across(map, end(-2), end(2)));
    }
    return steps;
  }

  Measure contour_score(const std::vector<std::string>& places) const {
    return {
        "The contour score is the edge that has appeared at the middle of each side: the change of luminance just "
        "inside, minus the same just outside, where black to white is 1. A negative score is an edge too: one that "
        "crosses the gap beside the side. People see next to no shape between outline inducers, so a high score "
        "there means that the network joins any lines that nearly meet.",
        places, [*this](const Tensor& stimulus, const Tensor& percept) {
          return steps_at_sides(luminance(percept - stimulus));
        }};
  }

  std::vector<Display> displays() const {
    const double shift = figure.half() / 8, line = 0.75 * figure.line;
    Polygon wide = *this;
    wide.figure.support *= 0.75;
    const auto misaligned = [*this, shift](Point p) { return in_inducer(p - Point{shift, -shift}, 0); };
    const auto outline = [*this, line](Point p) { return in_inducer(p, 0) && !in_inducer(p, line); };
    return {{"figure", "The figure", turned(0, sides)},
            {"facing-out", "Inducers facing out", turned(0.5, sides)},
            {"turned", "Inducers turned 45°", turned(0.125, sides)},
            {"single", "A single inducer", turned(0, 1)},
            {"misaligned", "Inducers out of line", with(misaligned, sides)},
            {"outline", "Inducers in outline", with(outline, sides)},
            {"wide-gaps", "Smaller inducers, wider gaps", wide.turned(0, sides)}};
  }
};

inline Experiment kanizsa(const Figure& figure = {}) {
  figure.check();
  const Polygon shape{figure, 4};
  return {"A square that is not there", figure.size, shape.displays(),
          shape.contour_score({"Top", "Right", "Bottom", "Left"})};
}

inline Experiment triangle(const Figure& figure = {}) {
  figure.check();
  const Polygon shape{figure, 3};
  return {"A triangle that is not there", figure.size, shape.displays(), shape.contour_score({"Top", "Right", "Left"})};
}

}  // namespace gestalt::illusion
