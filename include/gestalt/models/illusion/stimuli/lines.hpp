#pragma once

// Illusions that lines cause where they end, change colour or change direction.

#include <gestalt/models/illusion/experiment.hpp>

#include <algorithm>
#include <cmath>

namespace gestalt::illusion {

/// Spokes that stop short of their hub. People see a disc there, further from the spokes' grey than the background.
inline Experiment ehrenstein(const Figure& figure = {}) {
  figure.check();
  const double rim = figure.half();
  const double turn = 1 / std::max(4.0, 4 * std::round(std::numbers::pi * rim / 2 / figure.spacing));
  // With the nearest spoke as the x axis.
  const auto by_spoke = [=](Point p) { return p.turned(Turn(-turn * std::round(p.turns() / turn))); };
  const auto spokes = [=](double first, double last) {
    return inked(figure, [=](Point p) {
      const Point q = by_spoke(p);
      return first < q.x && q.x < last && std::abs(q.y) < figure.line / 2;
    });
  };
  const auto score = [=](const Tensor& stimulus, const Tensor& percept) {
    const auto ring = [&](double first) {
      return mean_over(luminance(percept - stimulus), [&](Point at) {
        const Point q = by_spoke(at - figure.middle());
        return first <= q.length() && q.length() < first + 2 && std::abs(q.y) > figure.line;
      });
    };
    return Numbers{figure.away() * (ring(rim - 2) - ring(rim))};
  };
  return {
      "Ehrenstein's disc",
      figure.size,
      {{"figure", "The figure", spokes(rim, 1.9 * rim)},
       {"longer", "Spokes that cross the rim", spokes(rim / 2, 1.9 * rim)},
       {"shorter", "Spokes that stop further out", spokes(1.4 * rim, 1.9 * rim)}},
      {"The score is the edge that has appeared at the disc's rim, between the spokes: the change of luminance just "
       "inside, minus the same just outside.",
       {"Rim"},
       score}};
}

/// A grid that turns blue within a disc. People see a blue glow fill the disc.
inline Experiment neon(const Figure& figure = {}) {
  figure.check();
  constexpr Colour blue{0.1, 0.6, 1};
  const auto from_line = [=](Point p) {
    return std::min(off_grid(p.x, figure.spacing), off_grid(p.y, figure.spacing));
  };
  const auto grid = [=](Colour inside, Colour outside) -> Painter {
    return [=](Point at) {
      const Point p = at - figure.middle();
      if (from_line(p) > figure.line / 2) return grey(figure.background);
      return p.length() < figure.half() ? inside : outside;
    };
  };
  const auto score = [=](const Tensor& stimulus, const Tensor& percept) {
    const Tensor change = percept.detach() - stimulus,
                 blueness = luminance(slice(change, 0, 2, 3) - slice(change, 0, 0, 1));
    const auto cells = [&](bool inside) {
      return mean_over(blueness, [&](Point at) {
        const Point p = at - figure.middle();
        return from_line(p) > figure.line && (p.length() < figure.half()) == inside;
      });
    };
    return Numbers{cells(true) - cells(false)};
  };
  return {"Neon colour spreading",
          figure.size,
          {{"figure", "The figure", grid(blue, grey(figure.inducer))},
           {"alone", "The blue lines alone", grid(blue, grey(figure.background))},
           {"no-colour", "No blue", grid(grey(figure.inducer), grey(figure.inducer))}},
          {"The score is the change of blue minus red in the grid's cells, away from the lines: inside the disc, minus "
           "outside.",
           {"Disc"},
           score}};
}

/// Two gratings that meet out of step. People see a line along the seam.
inline Experiment gratings(const Figure& figure = {}) {
  figure.check();
  const double half_step = figure.spacing / 2;
  const auto shifted = [=](double shift, double seam) {
    return inked(figure,
                 [=](Point p) { return off_grid(p.y + (p.x > seam ? shift : 0), figure.spacing) < figure.line / 2; });
  };
  const auto score = [=](const Tensor& stimulus, const Tensor& percept) {
    const Tensor change = luminance(percept - stimulus);
    const Tensor steps = abs(slice(change, 1, 1, figure.size) - slice(change, 1, 0, figure.size - 1));
    const auto between_lines = [&](double x) {  // of both gratings
      return mean_over(steps, [&](Point at) {
        const Point p = at + Point{0.5, 0} - figure.middle();
        return std::abs(p.x - x) <= 1 && off_grid(p.y, half_step) > figure.line / 2;
      });
    };
    return Numbers{3 * (between_lines(0) - (between_lines(-figure.half()) + between_lines(figure.half())) / 2)};
  };
  return {"Abutting gratings",
          figure.size,
          {{"figure", "The figure", shifted(half_step, 0)},
           {"in-step", "Gratings in step", shifted(0, 0)},
           {"elsewhere", "The seam elsewhere", shifted(half_step, figure.half() / 2)}},
          {"The score is the contrast that has appeared across the seam, summed over three steps from pixel to pixel, "
           "in rows where neither grating has a line, minus "
           "the same on either side of it.",
           {"Seam"},
           score}};
}

/// A square of slanted lines on a ground of the opposite slant. In V1, the square's texture gets the larger response.
inline Experiment texture(const Figure& figure = {}) {
  figure.check();
  const auto depth = [=](Point p) { return figure.half() - std::max(std::abs(p.x), std::abs(p.y)); };
  const auto slanted = [=](double inside, double outside) {
    return inked(figure, [=](Point p) {
      return off_grid(p.x + (depth(p) > 0 ? inside : outside) * p.y, figure.spacing) <
             figure.line / std::numbers::sqrt2;
    });
  };
  const auto score = [=](const Tensor& stimulus, const Tensor& percept) {
    const auto gain = [&](double side) {
      const Region part = [&](Point at) { return side * depth(at - figure.middle()) > figure.line; };
      return deviation_over(luminance(percept), part) - deviation_over(luminance(stimulus), part);
    };
    return Numbers{gain(1) - gain(-1)};
  };
  return {"A figure made of texture",
          figure.size,
          {{"figure", "The figure", slanted(1, -1)},
           {"all-figure", "The square's slant everywhere", slanted(1, 1)},
           {"all-ground", "The ground's slant everywhere", slanted(-1, -1)}},
          {"The score is the contrast that the texture has gained in the square, minus the same on the ground.",
           {"Square"},
           score}};
}

}  // namespace gestalt::illusion
