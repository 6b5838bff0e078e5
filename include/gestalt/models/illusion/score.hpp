#pragma once

// The contour score, after Pang et al. (2021): how much of an edge has appeared where the stimulus has none.

#include <gestalt/gestalt.hpp>
#include <gestalt/models/illusion/inference.hpp>
#include <gestalt/models/illusion/kanizsa.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <vector>

namespace gestalt::illusion {

/// Top, right, bottom and left.
using Sides = std::array<double, 4>;

inline double mean_of(const Sides& sides) { return (sides[0] + sides[1] + sides[2] + sides[3]) / 4; }

/// At the middle of each side, the change of luminance in a patch 2 pixels deep and 4 long just inside the square,
/// minus the same just outside. Positive where the inside has moved away from the inducers' grey.
inline Sides contour_score(const Kanizsa& figure, const Tensor& stimulus, const Tensor& percept) {
  figure.check();
  const Shape shape{3, figure.size, figure.size};
  require(stimulus.shape() == shape && percept.shape() == shape, "contour_score: needs two pictures of shape ", shape,
          ", got ", stimulus.shape(), " and ", percept.shape());
  const Tensor change = mean(percept.detach() - stimulus.detach(), {0});  // luminance: the mean of red, green and blue
  // The two lines from `edge` on along an axis, minus the two before it.
  const auto rise = [&](Index axis, Index edge, Index middle) {
    const Tensor strip = slice(change, 1 - axis, middle - 2, middle + 2);
    return mean(slice(strip, axis, edge, edge + 2) - slice(strip, axis, edge - 2, edge)).item();
  };
  const Index top = figure.top(), left = figure.left(), half = figure.side / 2;
  const double away = figure.background > figure.inducer ? 1 : -1;
  return {away * rise(0, top, left + half), -away * rise(1, left + figure.side, top + half),
          -away * rise(0, top + figure.side, left + half), away * rise(1, left, top + half)};
}

/// What one condition gave over several seeds.
struct Outcome {
  Tensor stimulus;
  std::vector<Tensor> percepts{};  // one for each seed, like the scores
  std::vector<Sides> runs{};

  Sides sides() const {
    Sides means{};
    for (const Sides& run : runs) {
      for (std::size_t i = 0; i < run.size(); ++i) means[i] += run[i] / static_cast<double>(runs.size());
    }
    return means;
  }

  double score() const { return mean_of(sides()); }

  /// The run whose score is in the middle; of two, the lower.
  std::size_t median_run() const {
    std::vector<std::size_t> order(runs.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](std::size_t run) { return mean_of(runs[run]); });
    return order[(order.size() - 1) / 2];
  }

  /// Of the score from seed to seed; 0 for a single seed.
  double deviation() const {
    double squares = 0;
    for (const Sides& run : runs) squares += std::pow(mean_of(run) - score(), 2);
    return runs.size() > 1 ? std::sqrt(squares / static_cast<double>(runs.size() - 1)) : 0;
  }
};

struct Seeds {
  std::uint64_t first = 0;
  Index count = 8;
};

/// Draws a figure, infers its percept under each seed, and scores it.
inline Outcome measure(const Encoder& encode, const Kanizsa& figure, Variant variant, const Settings& settings,
                       const Seeds& seeds = {}) {
  require(0 < seeds.count && seeds.count <= 1000, "measure: needs 1 to 1000 seeds, got ", seeds.count);
  Outcome outcome{draw(figure, variant), std::vector<Tensor>(seeds.count), std::vector<Sides>(seeds.count)};
  // One small picture cannot keep many threads busy, so each takes whole seeds.
  parallel_for(seeds.count, [&](Index i) {
    const Tensor batch = infer(encode, stack({outcome.stimulus}), settings, seeds.first + i);
    outcome.percepts[i] = reshape(batch, outcome.stimulus.shape());
    outcome.runs[i] = contour_score(figure, outcome.stimulus, outcome.percepts[i]);
  });
  return outcome;
}

}  // namespace gestalt::illusion
