#pragma once

// MNIST's digits, EMNIST's letters and a drawn line each have their own kind of edge. A network finds the digit by
// that, and is then lost between two digits. So in training, all of them go through the same make-believe scanner.

#include <gestalt/models/attention/glyph.hpp>

#include <vector>

namespace gestalt::attention {

namespace detail {

/// Shrinks rows of `length` values to a glyph's side, and returns them as columns: twice shrinks a whole picture.
/// Each new pixel is the mean over `blur` times its own width.
inline std::vector<float> shrink_rows(const std::vector<float>& rows, Index length, double blur) {
  const Index count = std::ssize(rows) / length;
  const double step = static_cast<double>(length) / glyph_side, width = blur * step;
  std::vector<float> columns(glyph_side * count);
  for (Index x = 0; x < glyph_side; ++x) {
    const double from = (static_cast<double>(x) + 0.5) * step - width / 2, to = from + width;
    for (Index i = std::max<Index>(static_cast<Index>(from), 0); i < length && static_cast<double>(i) < to; ++i) {
      const auto left = static_cast<double>(i);
      const auto share = static_cast<float>((std::min(left + 1, to) - std::max(left, from)) / width);
      for (Index row = 0; row < count; ++row) columns[x * count + row] += share * rows[row * length + i];
    }
  }
  return columns;
}

}  // namespace detail

/// Poses a glyph on a finer grid, turns it black and white with a ragged edge, and shrinks it back. `bias` thins it.
inline Glyph rescan(const Glyph& glyph, Pose pose, Dice& dice, double bias = 0) {
  const Index side = 36 + dice.below(40);
  const double zoom = static_cast<double>(side) / glyph_side;
  pose.right *= zoom, pose.down *= zoom, pose.scale *= zoom;
  std::vector<float> fine(side * side);
  stamp(glyph, pose, {fine, side});

  const double threshold = bias + dice.between(0.35, 0.6), pressure = dice.between(0, 0.15), phase = dice.within(3);
  const double across = dice.within(0.5) / zoom, down = dice.within(0.5) / zoom;
  for (Index y = 0; y < side; ++y) {
    for (Index x = 0; x < side; ++x) {
      float& ink = fine[y * side + x];
      if (ink == 0) continue;
      const double wave =
          std::sin(static_cast<float>(across * static_cast<double>(x) + down * static_cast<double>(y) + phase));
      ink = ink + dice.within(0.12) + pressure * wave > threshold ? 0.993F : 0;  // MNIST's usual white is 253
    }
  }
  const double blur = dice.between(1, 1.6);
  Glyph scanned;
  std::ranges::copy(detail::shrink_rows(detail::shrink_rows(fine, side, blur), side, blur), scanned.begin());
  return scanned;
}

}  // namespace gestalt::attention
