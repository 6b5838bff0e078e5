#pragma once

// Welch's t-test, and Holm's correction for making many of them.

#include <gestalt/core/eigen.hpp>

#include <unsupported/Eigen/SpecialFunctions>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

namespace gestalt::binding {

/// One number from each run.
struct Sample {
  std::vector<double> values{};
  /// The least difference that two values can have, such as one scene's share of a test.
  double step = 0;

  double count() const { return static_cast<double>(values.size()); }
  double mean() const { return std::accumulate(values.begin(), values.end(), 0.0) / count(); }
  /// Divides by one less than the count.
  double variance() const {
    double sum = 0;
    for (const double value : values) sum += (value - mean()) * (value - mean());
    return values.size() < 2 ? 0 : sum / (count() - 1);
  }
  /// The mean's variance. Runs that agree exactly still hide what the step rounds away.
  double noise() const { return std::max(variance(), step * step / 12) / count(); }
  double deviation() const { return std::sqrt(variance()); }
};

/// The two-sided p-value. With fewer than two runs on a side there is no evidence, and it is 1.
inline double welch(const Sample& a, const Sample& b) {
  constexpr double rounding = 1e-12;
  if (a.count() < 2 || b.count() < 2 || std::abs(a.mean() - b.mean()) < rounding) return 1;
  const double noise_a = a.noise(), noise_b = b.noise(), noise = noise_a + noise_b;
  if (noise < rounding * rounding) return 0;
  const double t_squared = std::pow(a.mean() - b.mean(), 2) / noise;
  const double freedom = noise * noise / (noise_a * noise_a / (a.count() - 1) + noise_b * noise_b / (b.count() - 1));
  return Eigen::numext::betainc(freedom / 2, 0.5, freedom / (freedom + t_squared));
}

/// The corrected p-values, in the same order.
inline std::vector<double> holm(std::vector<double> p) {
  std::vector<std::size_t> order(p.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::size_t i) { return p[i]; });
  double so_far = 0;
  for (std::size_t left = p.size(); const std::size_t i : order)
    p[i] = so_far = std::max(so_far, std::min(1.0, static_cast<double>(left--) * p[i]));
  return p;
}

}  // namespace gestalt::binding
