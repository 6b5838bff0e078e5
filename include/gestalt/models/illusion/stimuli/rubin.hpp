#pragma once

// Rubin's figure: one outline that belongs either to a vase in the middle or to two faces on its flanks.

#include <gestalt/models/illusion/experiment.hpp>

#include <algorithm>
#include <array>
#include <cmath>

namespace gestalt::illusion {

/// Half the vase's width, in units of half the figure's side, at a height from 0 (top) to 1.
inline double vase_profile(double height) {
  constexpr std::array<Point, 13> knots{{{1.40, 0.00},
                                         {0.84, 0.15},  // forehead
                                         {0.72, 0.27},  // brow
                                         {0.80, 0.33},  // eye
                                         {0.36, 0.52},  // tip of the nose
                                         {0.64, 0.58},
                                         {0.54, 0.65},  // upper lip
                                         {0.70, 0.69},
                                         {0.58, 0.73},  // lower lip
                                         {0.75, 0.79},
                                         {0.68, 0.87},  // chin
                                         {1.16, 0.95},
                                         {1.40, 1.00}}};
  std::size_t i = 0;
  while (i + 2 < knots.size() && knots[i + 1].y < height) ++i;
  // A cubic from knot to knot, flat where the outline turns back.
  const auto slope = [&](std::size_t k) {
    const Point before = knots[k] - knots[k == 0 ? 0 : k - 1],
                after = knots[std::min(k + 1, knots.size() - 1)] - knots[k];
    return before.x * after.x < 0 ? 0 : (before.x + after.x) / (before.y + after.y);
  };
  const Point span = knots[i + 1] - knots[i];
  const double t = std::clamp((height - knots[i].y) / span.y, 0.0, 1.0);
  return knots[i].x + span.x * t * t * (3 - 2 * t) + span.y * t * (1 - t) * ((1 - t) * slope(i) - t * slope(i + 1));
}

/// The share of added structure that falls on the flanks. Each part counts by its deviation in grey, so that neither
/// colour nor an even change of brightness is structure, and the outline itself is left out.
inline double share_on_flanks(const Figure& figure, const Tensor& stimulus, const Tensor& percept) {
  const Index reach = std::max<Index>(figure.size / 32, 1);
  const Tensor ink = (luminance(stimulus) - figure.background) / (figure.inducer - figure.background);
  const auto deviation_away_from = [&](const Tensor& other_part) {
    const Tensor near =
        max_pool2d(stack({stack({other_part})}), {.kernel = 2 * reach + 1, .stride = 1, .padding = reach});
    return deviation_over(luminance(percept - stimulus), [&, values = near.to_vector<double>()](Point at) {
      return values[static_cast<Index>(at.y) * figure.size + static_cast<Index>(at.x)] < 0.5;
    });
  };
  const double flanks = deviation_away_from(ink), vase = deviation_away_from(1 - ink);
  return flanks + vase > 0 ? flanks / (flanks + vase) : 0.5;
}

/// The vase has the inducers' grey and the picture's height. Both controls have its area.
inline Experiment rubin(const Figure& figure = {}) {
  figure.check();
  const auto height = static_cast<double>(figure.size);
  double half_width = 0;
  for (int i = 0; i < 100; ++i) half_width += figure.half() * vase_profile((i + 0.5) / 100) / 100;
  const auto vase = [=](Point p) { return std::abs(p.x) < figure.half() * vase_profile(0.5 + p.y / height); };
  const auto rectangle = [=](Point p) { return std::abs(p.x) < half_width; };
  const auto oval = [=](Point p) {
    return Point{p.x / half_width * std::numbers::pi / 4, 2 * p.y / height}.length() < 1;
  };
  return {
      "A vase, or two faces",
      figure.size,
      {{"figure", "The figure", inked(figure, vase)},
       {"rectangle", "A rectangle", inked(figure, rectangle)},
       {"oval", "An oval", inked(figure, oval)}},
      {"The score is the share of the added structure, in grey, that falls on the flanks: 0 is all on the vase, 1 all "
       "on the faces, and 0.5 even.",
       {"Flanks"},
       [=](const Tensor& stimulus, const Tensor& percept) {
         return Numbers{share_on_flanks(figure, stimulus, percept)};
       }}};
}

}  // namespace gestalt::illusion
