#pragma once

// Cornsweet's edge: a step whose two sides fade back to the same grey. People see one whole side as lighter.

#include <gestalt/models/illusion/experiment.hpp>

#include <algorithm>
#include <cmath>

namespace gestalt::illusion {

/// The two fading bands together are half as wide as the figure's side.
inline Experiment cornsweet(const Figure& figure = {}) {
  figure.check();
  const double band = figure.half() / 2;
  const auto edge = [=](double left, double right) {
    return inked(figure, [=](Point p) {
      return 0.5 + 0.5 * (p.x < 0 ? left : right) * std::pow(std::max(0.0, 1 - std::abs(p.x) / band), 2);
    });
  };
  const auto score = [=](const Tensor& stimulus, const Tensor& percept) {
    const auto plateau = [&](double side) {
      return mean_over(luminance(percept - stimulus),
                       [&](Point at) { return side * (at.x - figure.middle().x) > band; });
    };
    return Numbers{figure.away() * (plateau(1) - plateau(-1))};
  };
  return {
      "Cornsweet's edge",
      figure.size,
      {{"figure", "The figure", edge(1, -1)},
       {"ridge", "The same band on both sides", edge(-1, -1)},
       {"flat", "No edge", edge(0, 0)}},
      {"The score is the change of luminance on the right plateau minus that on the left, beyond the fading bands. It "
       "is positive if they follow the edge.",
       {"Plateaus"},
       score}};
}

}  // namespace gestalt::illusion
