#pragma once

// What attending to a picture gives, and the rule that names digits from it.

#include <gestalt/gestalt.hpp>
#include <gestalt/models/attention/handwriting.hpp>

#include <bit>
#include <functional>
#include <limits>
#include <vector>

namespace gestalt::attention {

struct Selections {
  Tensor selected;   // N x 10 x H x W: the ink that each goal picks
  Tensor support{};  // N x 10: the log odds that each goal is there. Undefined if the model does not say
};

/// A model or a baseline. It takes N x 1 x H x W pictures, with ink from 0 to 1 on black.
using Attend = std::function<Selections(const Tensor& pictures)>;

/// The same goal for each of `count` pictures.
inline Tensor same_goal(Index goal, Index count) { return full({count}, static_cast<double>(goal), int64); }

/// N x 10 x H x W, from select(goal), which gives N x 1 x H x W.
inline Tensor under_each_goal(const std::function<Tensor(Index goal)>& select) {
  std::vector<Tensor> all(goal_count);
  for (Index goal = 0; goal < goal_count; ++goal) all[goal] = select(goal);
  return concatenate(all, 1);
}

/// What a whole pixel of misfit costs, in log odds of support. Chosen on held-out training digits.
inline constexpr float misfit_cost = 0.15F;

/// Names the `count` digits of each picture: the goals whose selections add up to the picture best, with their
/// support counted in. Nothing here is learnt. Gives N x count, the better supported or larger digit first.
inline Tensor name_digits(const Tensor& pictures, const Selections& selections, Index count = 2) {
  require(1 <= count && count <= goal_count, "name_digits: needs a count from 1 to 10, got ", count);
  require(pictures.rank() == 4 && pictures.size(1) == 1 &&
              selections.selected.shape() == Shape{pictures.size(0), goal_count, pictures.size(2), pictures.size(3)},
          "name_digits: needs N x 1 x H x W pictures and N x 10 x H x W selections, got ", pictures.shape(), " and ",
          selections.selected.shape());
  const Index pixels = pictures.size(2) * pictures.size(3);
  const float* const support = selections.support.defined() ? selections.support.values().data() : nullptr;
  const float* const all_selected = selections.selected.values().data();
  const Tensor names({pictures.size(0), count}, int64);
  parallel_for(pictures.size(0), [&](Index i) {
    const Eigen::Map<const Eigen::ArrayXf> picture(pictures.raw<float>() + i * pixels, pixels);
    const Eigen::Map<const Eigen::ArrayXXf> selected(all_selected + i * goal_count * pixels, pixels, goal_count);
    const auto support_of = [&](Index goal) { return support != nullptr ? support[i * goal_count + goal] : 0.0F; };
    std::vector<Index> goals, best;
    float best_score = 0;
    Eigen::ArrayXf together(pixels);
    for (unsigned set = 0; set < 1U << goal_count; ++set) {  // a bit for each goal
      if (std::popcount(set) != count) continue;
      goals.clear();
      for (unsigned rest = set; rest != 0; rest &= rest - 1) goals.push_back(std::countr_zero(rest));
      together.setZero();
      float score = 0;
      for (const Index goal : goals) together += selected.col(goal), score += support_of(goal);
      score -= misfit_cost * (together.min(1.0F) - picture).abs().sum();
      if (best.empty() || score > best_score) best = goals, best_score = score;
    }
    std::ranges::stable_sort(best, std::greater(),
                             [&](Index goal) { return std::pair(support_of(goal), selected.col(goal).sum()); });
    std::ranges::copy(best, names.raw<std::int64_t>() + i * count);
  });
  return names;
}

}  // namespace gestalt::attention
