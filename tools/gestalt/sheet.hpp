#pragma once

// Several pictures as one.

#include <gestalt/ops/reshape.hpp>

#include <vector>

namespace gestalt::command {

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

/// Each pixel becomes four.
inline Tensor enlarged(const Tensor& picture) {
  const Index height = picture.size(1), width = picture.size(2);
  return reshape(broadcast_to(reshape(picture, {3, height, 1, width, 1}), {3, height, 2, width, 2}),
                 {3, 2 * height, 2 * width});
}

}  // namespace gestalt::command
