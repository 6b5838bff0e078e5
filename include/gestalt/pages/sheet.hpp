#pragma once

// Several pictures as one.

#include <gestalt/gestalt.hpp>

#include <vector>

namespace gestalt::pages {

/// Rows of pictures of one size, with white lines between them.
inline Tensor contact_sheet(const std::vector<std::vector<Tensor>>& rows) {
  const auto join = [](const std::vector<Tensor>& pictures, Index axis) {
    Shape gap = pictures[0].shape();
    gap[axis] = 2;
    std::vector<Tensor> parts;
    for (const Tensor& picture : pictures) parts.insert(parts.end(), {picture, ones(gap)});
    parts.pop_back();
    return concatenate(parts, axis);
  };
  std::vector<Tensor> lines;
  lines.reserve(rows.size());
  for (const std::vector<Tensor>& row : rows) lines.push_back(join(row, 2));
  return join(lines, 1);
}

/// Signed values as a picture: zero is mid grey, and the strongest value black or white.
inline Tensor about_grey(const Tensor& values) { return 0.5 + 0.5 * values / (max(abs(values)) + 1e-30); }

/// Each pixel becomes a square of pixels.
inline Tensor enlarged(const Tensor& picture, Index times = 2) {
  const Index channels = picture.size(0), height = picture.size(1), width = picture.size(2);
  return reshape(
      broadcast_to(reshape(picture, {channels, height, 1, width, 1}), {channels, height, times, width, times}),
      {channels, times * height, times * width});
}

}  // namespace gestalt::pages
