#pragma once

// Reads numbers off a map of H x W values, such as the change of luminance from a stimulus to its percept.

#include <gestalt/gestalt.hpp>
#include <gestalt/models/illusion/figure.hpp>

#include <cmath>
#include <functional>
#include <vector>

namespace gestalt::illusion {

/// Says whether the pixel with this centre belongs.
using Region = std::function<bool(Point)>;

/// The mean of red, green and blue.
inline Tensor luminance(const Tensor& picture) { return mean(picture.detach(), {0}); }

inline double mean_over(const Tensor& map, const Region& region) {
  const std::vector<double> values = map.to_vector<double>();
  double total = 0, count = 0;
  for (Index row = 0; row < map.size(0); ++row) {
    for (Index column = 0; column < map.size(1); ++column) {
      if (!region({static_cast<double>(column) + 0.5, static_cast<double>(row) + 0.5})) continue;
      total += values[row * map.size(1) + column];
      ++count;
    }
  }
  require(count > 0, "a place to be scored holds no pixel");
  return total / count;
}

inline double deviation_over(const Tensor& map, const Region& region) {
  return std::sqrt(mean_over(square(map - mean_over(map, region)), region));
}

/// The mean over the 2 pixels to the right of a line, seen from its start, minus the same to its left.
inline double step_across(const Tensor& map, Point from, Point to) {
  const double length = (to - from).length();
  const Point along = (1 / length) * (to - from);
  const auto band = [&](double first) {
    return mean_over(map, [&](Point at) {
      const Point p = at - from;
      const double ahead = p.x * along.x + p.y * along.y, right = p.y * along.x - p.x * along.y;
      return 0 <= ahead && ahead < length && first <= right && right < first + 2;
    });
  };
  return band(0) - band(-2);
}

}  // namespace gestalt::illusion
