#pragma once

// What attending to a picture gives, and the rule that names digits from it.

#include <gestalt/gestalt.hpp>
#include <gestalt/models/attention/handwriting.hpp>

#include <functional>
#include <vector>

namespace gestalt::attention {

struct Selections {
  Tensor selected;   // N x 10 x H x W: the ink that each goal picks
  Tensor support{};  // N x 10: the log odds that each goal is there. Undefined if the model does not say
};

/// A model or a baseline. It takes N x 1 x H x W pictures, with ink from 0 to 1 on black.
using Attend = std::function<Selections(const Tensor& pictures)>;

/// N x 10 x H x W, from select(goal), which gives N x 1 x H x W.
inline Tensor under_each_goal(const std::function<Tensor(Index goal)>& select) {
  std::vector<Tensor> all(goal_count);
  for (Index goal = 0; goal < goal_count; ++goal) all[goal] = select(goal);
  return concatenate(all, 1);
}

/// What a whole pixel of misfit costs, in log odds of support. Chosen on held-out training digits.
inline constexpr float misfit_cost = 0.15F;

namespace detail {

/// Tries every set of `count` goals on one picture.
class SetSearch {
  using Pixels = Eigen::Map<const Eigen::ArrayXf>;

 public:
  SetSearch(std::span<const float> picture, const float* selected, const float* support, Index count)
      : picture_(picture.data(), std::ssize(picture)),
        selected_(selected, picture_.size(), goal_count),
        sums_(Eigen::ArrayXXf::Zero(picture_.size(), count)) {
    if (support != nullptr) std::copy_n(support, goal_count, support_.begin());
    extend(0, 0);
  }

  /// The better supported first, or else the larger.
  std::vector<Index> best() && {
    std::ranges::stable_sort(best_, std::greater(),
                             [&](Index goal) { return std::pair(support_[goal], selected_.col(goal).sum()); });
    return std::move(best_);
  }

 private:
  void extend(Index first_goal, float support) {
    const Index taken = std::ssize(set_);
    for (Index goal = first_goal; goal < goal_count; ++goal) {
      set_.push_back(goal);
      const auto together = sums_.col(taken) + selected_.col(goal);
      if (taken + 1 < sums_.cols()) {
        sums_.col(taken + 1) = together;
        extend(goal + 1, support + support_[goal]);
      } else {
        const float score = support + support_[goal] - misfit_cost * (together.min(1.0F) - picture_).abs().sum();
        if (best_.empty() || score > best_score_) best_ = set_, best_score_ = score;
      }
      set_.pop_back();
    }
  }

  Pixels picture_;
  Eigen::Map<const Eigen::ArrayXXf> selected_;
  Eigen::ArrayXXf sums_;  // column k: the selections of the set's first k goals
  std::array<float, goal_count> support_{};
  std::vector<Index> set_, best_;
  float best_score_ = 0;
};

}  // namespace detail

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
  const float* const selected = selections.selected.values().data();
  Tensor names({pictures.size(0), count}, int64);
  parallel_for(pictures.size(0), [&](Index i) {
    detail::SetSearch search(pictures.values().subspan(i * pixels, pixels), selected + i * goal_count * pixels,
                             support != nullptr ? support + i * goal_count : nullptr, count);
    std::ranges::copy(std::move(search).best(), names.raw<std::int64_t>() + i * count);
  });
  return names;
}

}  // namespace gestalt::attention
