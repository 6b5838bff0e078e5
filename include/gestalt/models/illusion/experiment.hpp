#pragma once

// A stimulus comes with its controls and with a measure of the illusion. They are run under several seeds.

#include <gestalt/models/illusion/inference.hpp>
#include <gestalt/models/illusion/regions.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <string>
#include <vector>

namespace gestalt::illusion {

using Numbers = std::vector<double>;

inline double mean_of(const Numbers& values) {
  return std::accumulate(values.begin(), values.end(), 0.0) /
         static_cast<double>(std::max<std::size_t>(values.size(), 1));
}

/// 0 for a single value.
inline double deviation_of(const Numbers& values) {
  double squares = 0;
  for (const double value : values) squares += std::pow(value - mean_of(values), 2);
  return values.size() > 1 ? std::sqrt(squares / static_cast<double>(values.size() - 1)) : 0;
}

/// Of their mean.
inline double standard_error_of(const Numbers& values) {
  return deviation_of(values) / std::sqrt(static_cast<double>(values.size()));
}

struct Measure {
  std::string description;
  /// Such as the sides of a square. The score is the mean over them.
  std::vector<std::string> places;
  /// One number for each place.
  std::function<Numbers(const Tensor& stimulus, const Tensor& percept)> at_places;
};

/// A figure, or a control made of the same parts.
struct Display {
  std::string name, description;
  Painter painter;
};

struct Experiment {
  std::string title;
  Index size;
  /// The figure comes first.
  std::vector<Display> displays;
  Measure measure;

  Tensor draw(const std::string& name = "figure") const {
    std::string known;
    for (const Display& display : displays) {
      if (display.name == name) return paint(size, display.painter);
      known += " " + display.name;
    }
    fail("this stimulus has no variant '", name, "'; it has:", known);
  }
};

/// What one stimulus gave over several seeds.
struct Outcome {
  Tensor stimulus;
  std::vector<Tensor> percepts{};  // one for each seed, like the runs
  std::vector<Numbers> runs{};
  std::vector<Index> steps{};  // fewer than were asked for, where a run converged

  /// The mean at each place.
  Numbers places() const {
    Numbers means(runs[0].size());
    for (const Numbers& run : runs) {
      for (std::size_t i = 0; i < run.size(); ++i) means[i] += run[i] / static_cast<double>(runs.size());
    }
    return means;
  }

  Numbers scores() const {
    Numbers all;
    for (const Numbers& run : runs) all.push_back(mean_of(run));
    return all;
  }

  double score() const { return mean_of(scores()); }

  /// The run whose score is in the middle; of two, the lower.
  std::size_t median_run() const {
    std::vector<std::size_t> order(runs.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](std::size_t run) { return mean_of(runs[run]); });
    return order[(order.size() - 1) / 2];
  }
};

struct Seeds {
  std::uint64_t first = 0;
  Index count = 8;
};

/// Infers the percept of one stimulus under each seed, and scores it. `observe` sees the first seed's steps.
inline Outcome run(const Pathway& pathway, const Tensor& stimulus, const Measure& measure, const Settings& settings,
                   const Seeds& seeds = {}, const Observer& observe = {}) {
  require(0 < seeds.count && seeds.count <= 1000, "run: needs 1 to 1000 seeds, got ", seeds.count);
  Outcome outcome{stimulus, std::vector<Tensor>(seeds.count), std::vector<Numbers>(seeds.count),
                  std::vector<Index>(seeds.count)};
  const Tensor batch = stack({stimulus}).to(pathway.device);
  // One small picture cannot keep many threads busy, so each takes whole seeds, unless they would share probes.
  parallel_ranges(seeds.count, pathway.lesions.empty() ? 1 : seeds.count, [&](Index first, Index end) {
    for (Index i = first; i < end; ++i) {
      const auto count = [&](Index step, const Tensor& states, const Tensor& feedback) {
        outcome.steps[i] = step;
        if (i == 0 && observe) observe(step, states.to(stimulus.device()), feedback.to(stimulus.device()));
      };
      const Tensor state = infer(pathway, batch, settings, {seeds.first + i}, count);
      outcome.percepts[i] = entry_of(pathway.pictures_of(state, batch), 0).to(stimulus.device());
      outcome.runs[i] = measure.at_places(stimulus, outcome.percepts[i]);
    }
  });
  return outcome;
}

}  // namespace gestalt::illusion
