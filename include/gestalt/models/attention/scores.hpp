#pragma once

#include <gestalt/io/format.hpp>
#include <gestalt/models/attention/scenes.hpp>
#include <gestalt/models/attention/selection.hpp>

namespace gestalt::attention {

struct Scores {
  Index scenes = 0;
  /// The mean absolute difference between a digit's pixels and the selection, when its class is the goal.
  double selection_error = 0;
  /// The control: the same, when the goal is a class that is not in the picture.
  double wrong_goal_error = 0;
  /// The share of scenes in which name_digits gets every digit right.
  double accuracy = 0;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Scores, scenes, selection_error, wrong_goal_error, accuracy)

namespace detail {

/// Sums, where Scores has means.
inline Scores sum_scores(const Scenes& scenes, const Selections& selections) {
  const Index count = scenes.labels.size(0), digits = scenes.labels.size(1),
              pixels = scenes.pictures.elements() / count;
  const Tensor names = name_digits(scenes.pictures, selections, digits);
  Scores sums{count};
  for (Index i = 0; i < count; ++i) {
    const auto labels = scenes.labels.values<std::int64_t>().subspan(i * digits, digits);
    sums.accuracy += std::ranges::is_permutation(labels, names.values<std::int64_t>().subspan(i * digits, digits));
    const auto error = [&](Index part, Index goal) {
      using Pixels = Eigen::Map<const Eigen::ArrayXf>;
      const Pixels selected(&selections.selected.values()[(i * goal_count + goal) * pixels], pixels);
      return (selected - Pixels(&scenes.parts[part].values()[i * pixels], pixels)).abs().mean();
    };
    for (Index part = 0; part < digits; ++part) {
      sums.selection_error += error(part, labels[part]) / static_cast<double>(digits);
      for (Index goal = 0; goal < goal_count; ++goal) {
        if (std::ranges::count(labels, goal) == 0)
          sums.wrong_goal_error += error(part, goal) / static_cast<double>(digits * (goal_count - digits));
      }
    }
  }
  return sums;
}

}  // namespace detail

/// Scores the first `count` scenes of a plan.
inline Scores score(const Attend& attend, const Digits& digits, const ScenePlan& plan, Index count,
                    std::uint64_t seed = 0) {
  require(count > 0, "score: needs at least one scene, got ", count);
  constexpr Index batch = 500;
  Scores scores{count};
  for (Index first = 0; first < count; first += batch) {
    const Scenes scenes = make_scenes(digits, plan, first, std::min(batch, count - first), seed);
    const Scores sums = detail::sum_scores(scenes, attend(scenes.pictures));
    for (double Scores::* const mean : {&Scores::selection_error, &Scores::wrong_goal_error, &Scores::accuracy})
      scores.*mean += sums.*mean / static_cast<double>(count);
  }
  return scores;
}

}  // namespace gestalt::attention
