#pragma once

// Where the writing in a picture is, and how large.

#include <gestalt/core/shape.hpp>

#include <algorithm>
#include <cmath>
#include <optional>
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

/// The pixels of a picture that are above a threshold.
struct Inked {
  const float* values;
  Size2 size;
  float threshold;

  bool operator()(Index y, Index x) const {
    return 0 <= y && y < size.h && 0 <= x && x < size.w && values[y * size.w + x] > threshold;
  }
};

/// Calls visit(extent, the numbers of its pixels) for each connected figure.
template <class Visit>
void for_each_figure(const Inked& inked, const Visit& visit) {
  const auto [height, width] = inked.size;
  std::vector<bool> met(height * width);
  std::vector<Index> pixels;
  for (Index start = 0; start < height * width; ++start) {
    if (inked.values[start] <= inked.threshold || met[start]) continue;
    Extent figure;
    pixels = {start};
    met[start] = true;
    for (std::size_t next = 0; next < pixels.size(); ++next) {
      const Index y = pixels[next] / inked.size.w, x = pixels[next] % inked.size.w;
      figure.include({y, x, y, x, 1, 0, y, x});
      for (const Index dy : {-1, 0, 1}) {
        for (const Index dx : {-1, 0, 1}) {
          const Index neighbour = pixels[next] + dy * width + dx;
          if (!inked(y + dy, x + dx)) {
            figure.outline += dy == 0 || dx == 0 ? 1 : 0;
          } else if (!met[neighbour]) {
            met[neighbour] = true;
            pixels.push_back(neighbour);
          }
        }
      }
    }
    figure.tallest = figure.height();
    visit(figure, pixels);
  }
}

/// All figures but specks of dust, which are under a fifth of the digits' height, or else of the tallest figure's.
/// Its area is 0 if there are none.
inline Extent extent_of(const Inked& inked, std::optional<double> known_height = {}) {
  std::vector<Extent> figures;
  Extent all, writing;
  for_each_figure(inked, [&](const Extent& figure, const auto&) { all.include(figures.emplace_back(figure)); });
  const Index height = known_height ? std::min<Index>(std::lround(*known_height), all.tallest) : all.tallest;
  for (const Extent& figure : figures) {
    if (5 * std::max(figure.height(), figure.width()) >= height) writing.include(figure);
  }
  return writing;
}

}  // namespace gestalt::attention
