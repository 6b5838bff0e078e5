#pragma once

// The baselines: what attention can do with one fixed picture for each class.

#include <gestalt/models/attention/margins.hpp>
#include <gestalt/models/attention/selection.hpp>

namespace gestalt::attention {

class Templates {
 public:
  /// The mean digit of each class.
  explicit Templates(const Digits& digits) {
    Eigen::ArrayXXf sums = Eigen::ArrayXXf::Zero(glyph_pixels, goal_count);
    Eigen::Array<float, 1, goal_count> counts = Eigen::Array<float, 1, goal_count>::Zero();
    for (const Digit& digit : digits) {
      sums.col(digit.label) += Eigen::Map<const Eigen::ArrayXf>(digit.glyph.data(), glyph_pixels);
      ++counts[digit.label];
    }
    require(counts.minCoeff() > 0, "Templates: needs a digit of each class");
    sums.rowwise() /= counts;
    means_ = generate({1, goal_count, glyph_side, glyph_side}, float32, [&](Index i) { return sums(i); });
  }

  /// The goal's template, in the middle, whatever the picture holds.
  Selections fixed(const Tensor& pictures) const {
    const Tensor centred = Margins(glyph_side, {pictures.size(2), pictures.size(3)}).add(means_);
    return {broadcast_to(centred, {pictures.size(0), goal_count, pictures.size(2), pictures.size(3)})};
  }

  /// The picture's ink, where the centred template is above 0.3.
  Selections masking(const Tensor& pictures) const {
    return {pictures * greater(fixed(pictures).selected, full({}, 0.3))};
  }

  /// The goal's template, moved to wherever it covers the most ink.
  Selections sliding(const Tensor& pictures) const {
    const Tensor kernels = reshape(means_, {goal_count, 1, glyph_side, glyph_side});
    constexpr Index overhang = 4;  // a glyph's black margin
    const Tensor matches = conv2d(pictures, kernels, {}, {.padding = overhang});
    const Tensor best = argmax(reshape(matches, {matches.size(0) * goal_count, -1}));
    const Tensor places = reshape(one_hot(best, matches.size(2) * matches.size(3)), matches.shape());
    return {conv_transpose2d(places, kernels, {}, {.padding = overhang, .groups = goal_count})};
  }

  /// The given share of each class that is furthest from its template.
  Digits least_typical(Digits digits, double share) const {
    using Pixels = Eigen::Map<const Eigen::ArrayXf>;
    const auto distance = [&, means = means_.values()](const Digit& digit) {
      return (Pixels(digit.glyph.data(), glyph_pixels) - Pixels(&means[digit.label * glyph_pixels], glyph_pixels))
          .square()
          .sum();
    };
    std::array<double, goal_count> wanted{};
    for (const Digit& digit : digits) wanted.at(digit.label) += share;
    std::ranges::stable_sort(digits, std::greater(), distance);
    std::erase_if(digits, [&](const Digit& digit) { return wanted.at(digit.label)-- <= 0; });
    Random order;  // so that the first few are not the very oddest
    Digits shuffled;
    for (const Index i : permutation(std::ssize(digits), order)) shuffled.push_back(digits[i]);
    return shuffled;
  }

 private:
  Tensor means_;
};

/// No attention at all: every goal gets the whole picture.
inline Selections select_everything(const Tensor& pictures) {
  return {broadcast_to(pictures, {pictures.size(0), goal_count, pictures.size(2), pictures.size(3)})};
}

}  // namespace gestalt::attention
