#pragma once

#include <gestalt/core/tensor.hpp>
#include <gestalt/io/picture_limits.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

namespace gestalt {
namespace detail {

/// One new pixel as a weighted mean of old ones, starting with number `first`.
struct Blend {
  Index first;
  std::vector<double> weights;
};

/// A triangle around `centre`. It widens as the picture shrinks, so that fine patterns blur instead of aliasing.
inline Blend triangle_blend(double centre, double radius, Index length) {
  Blend blend{std::max<Index>(std::lround(centre - radius), 0), {}};
  for (Index i = blend.first; i < std::min<Index>(std::lround(centre + radius), length); ++i) {
    blend.weights.push_back(1 - std::abs(static_cast<double>(i) + 0.5 - centre) / radius);
  }
  const double total = std::accumulate(blend.weights.begin(), blend.weights.end(), 0.0);
  for (double& weight : blend.weights) weight /= total;
  return blend;
}

/// Scales the rows, keeps the middle `kept` pixels of each, and returns them as columns: twice makes a whole resize.
inline Tensor fit_rows_and_transpose(const Tensor& picture, double scale, Index kept) {
  const Index channels = picture.size(0), rows = picture.size(1), length = picture.size(2);
  const Index scaled = std::lround(static_cast<double>(length) * scale), margin = (scaled - kept) / 2;
  const double step = static_cast<double>(length) / static_cast<double>(scaled);
  std::vector<Blend> blends(kept);
  for (Index x = 0; x < kept; ++x) {
    blends[x] = triangle_blend((static_cast<double>(margin + x) + 0.5) * step, std::max(step, 1.0), length);
  }
  Tensor result({channels, kept, rows}, picture.dtype());
  with_float(picture.dtype(), [&]<class T>() {
    const T* row = picture.on(Device::Cpu).raw<T>();
    T* const values = result.raw<T>();
    for (Index line = 0; line < channels * rows; ++line, row += length) {
      for (Index x = 0; x < kept; ++x) {
        const auto& [first, weights] = blends[x];
        const double mean = std::inner_product(weights.begin(), weights.end(), row + first, 0.0);
        values[(line / rows * kept + x) * rows + line % rows] = static_cast<T>(mean);
      }
    }
  });
  return result;
}

}  // namespace detail

/// Scales a C x H x W picture until it just covers `size`, and keeps the middle. No gradient passes through.
inline Tensor fit_picture(const Tensor& picture, Size2 size) {
  require_floats("fit_picture", picture);
  require(picture.rank() == 3 && picture.elements() > 0, "fit_picture: needs shape C x H x W, got ", picture.shape());
  detail::require_picture_size(size);
  if (Size2(picture.size(1), picture.size(2)) == size) return picture.detach();
  const double scale = std::max(static_cast<double>(size.h) / static_cast<double>(picture.size(1)),
                                static_cast<double>(size.w) / static_cast<double>(picture.size(2)));
  return detail::fit_rows_and_transpose(detail::fit_rows_and_transpose(picture, scale, size.w), scale, size.h);
}

}  // namespace gestalt
