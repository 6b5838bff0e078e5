#pragma once

// What inference climbs: one number for each picture, from the activity at the top of the pathway.

#include <gestalt/gestalt.hpp>
#include <gestalt/models/illusion/settings.hpp>

#include <algorithm>
#include <functional>
#include <vector>

namespace gestalt::illusion {

using Height = std::function<Tensor(const Tensor& activity)>;

/// The distance from the activity for a noisy stimulus. Going away from that is going towards what the network takes
/// a clean one to be.
inline Height sensory_objective(const Tensor& reference, Distance distance) {
  return [=](const Tensor& activity) {
    const Tensor gap = activity - reference;
    return sum(distance == Distance::Absolute ? abs(gap) : square(gap), gap.rank() == 2 ? Shape{1} : Shape{1, 2, 3});
  };
}

/// The mean cross-entropy to the tenth of the classes that were least likely for the stimulus.
inline Height confidence_objective(const Tensor& first_logits) {
  const Index classes = first_logits.size(1), tenth = std::max<Index>(classes / 10, 1);
  const std::vector<double> values = first_logits.to_vector<double>();
  const Tensor unlikely = generate(first_logits.shape(), first_logits.dtype(), [&](Index i) {
    Index rank = 0;
    for (Index other = i / classes * classes; other < (i / classes + 1) * classes; ++other)
      rank += values[other] < values[i] || (values[other] == values[i] && other < i) ? 1 : 0;
    return rank < tenth ? 1 / static_cast<double>(tenth) : 0;
  });
  return [=](const Tensor& logits) { return -sum(unlikely * log_softmax(logits), {1}); };
}

/// Minus the cross-entropy to one class.
inline Height target_objective(Index target) {
  return [=](const Tensor& logits) {
    require(0 <= target && target < logits.size(1), "infer: needs a target class from 0 to ", logits.size(1) - 1,
            ", got ", target);
    // The same value, but its gradient no longer rests on 1 - p, which rounds to 0 once the network is sure.
    const Tensor behind = logits - slice(logits, 1, target, target + 1);
    return sum(slice(log_softmax(behind), 1, target, target + 1), {1});
  };
}

/// `activity_for(noise)` is the activity for the stimulus with noise of that deviation.
inline Height objective_for(const Settings& settings, const std::function<Tensor(double noise)>& activity_for) {
  if (settings.objective == Objective::Sensory)
    return sensory_objective(activity_for(settings.noise), settings.distance);
  const Tensor logits = activity_for(0);
  require(logits.rank() == 2, "infer: the confidence and target objectives need the logits, stage fc, but got shape ",
          logits.shape());
  return settings.objective == Objective::Confidence ? confidence_objective(logits) : target_objective(settings.target);
}

}  // namespace gestalt::illusion
