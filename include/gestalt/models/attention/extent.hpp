#pragma once

// Where the writing in a picture is, and how large.

#include <gestalt/core/tensor.hpp>

#include <algorithm>
#include <vector>

namespace gestalt::attention {

/// Some inked pixels: the box around them, and sums over them.
struct Extent {
  Index top = max_elements, left = max_elements, bottom = -1, right = -1;  // all inside
  Index area = 0, outline = 0, sum_of_rows = 0, sum_of_columns = 0;
  Index tallest = 0;  // connected figure

  Index height() const { return bottom - top + 1; }
  Index width() const { return right - left + 1; }
  /// A stroke has two edges, and steps along the pixel grid make each about a quarter longer.
  double stroke_width() const { return 2.5 * static_cast<double>(area) / static_cast<double>(outline); }

  void include(const Extent& other) {
    top = std::min(top, other.top), left = std::min(left, other.left);
    bottom = std::max(bottom, other.bottom), right = std::max(right, other.right);
    area += other.area, outline += other.outline;
    sum_of_rows += other.sum_of_rows, sum_of_columns += other.sum_of_columns;
    tallest = std::max(tallest, other.tallest);
  }
};

/// The connected figures of 1 x H x W ink.
inline std::vector<Extent> figures_in(const Tensor& ink) {
  const Index height = ink.size(1), width = ink.size(2);
  const float* const values = ink.raw<float>();
  const auto inked = [&](Index y, Index x) {
    return 0 <= y && y < height && 0 <= x && x < width && values[y * width + x] > 0.4F;
  };
  std::vector<Extent> figures;
  std::vector<bool> met(height * width);
  std::vector<Index> waiting;
  const auto meet = [&](Index pixel) {
    if (!met[pixel]) met[pixel] = true, waiting.push_back(pixel);
  };
  for (Index start = 0; start < height * width; ++start) {
    if (values[start] == 0 || met[start] || !inked(start / width, start % width)) continue;
    Extent figure;
    for (meet(start); !waiting.empty();) {
      const Index y = waiting.back() / width, x = waiting.back() % width;
      waiting.pop_back();
      figure.include({y, x, y, x, 1, 0, y, x});
      for (const Index dy : {-1, 0, 1}) {
        for (const Index dx : {-1, 0, 1}) {
          if (inked(y + dy, x + dx))
            meet((y + dy) * width + x + dx);
          else if (dy == 0 || dx == 0)
            ++figure.outline;
        }
      }
    }
    figure.tallest = figure.height();
    figures.push_back(figure);
  }
  return figures;
}

/// All figures but specks of dust, which are under a fifth of the tallest. Its area is 0 if there are none.
inline Extent extent_of(const Tensor& ink) {
  const std::vector<Extent> figures = figures_in(ink);
  Extent all, writing;
  for (const Extent& figure : figures) all.include(figure);
  for (const Extent& figure : figures) {
    if (5 * std::max(figure.height(), figure.width()) >= all.tallest) writing.include(figure);
  }
  return writing;
}

}  // namespace gestalt::attention
