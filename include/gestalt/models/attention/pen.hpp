#pragma once

// Turns pen strokes into a glyph by MNIST's rule: fitted into 20x20 pixels, and centred on its weight.

#include <gestalt/models/attention/glyph.hpp>

#include <complex>
#include <vector>

namespace gestalt::attention {

using Point = std::complex<double>;  // right + i down
using Stroke = std::vector<Point>;

namespace detail {

/// The middle of the strokes, weighted by length, and the longer side of the box around them.
inline std::pair<Point, double> middle_and_extent(const std::vector<Stroke>& strokes) {
  Point low = strokes.front().front(), high = low, moment;
  double length = 0;
  for (const Stroke& stroke : strokes) {
    for (std::size_t i = 0; i < stroke.size(); ++i) {
      low = {std::min(low.real(), stroke[i].real()), std::min(low.imag(), stroke[i].imag())};
      high = {std::max(high.real(), stroke[i].real()), std::max(high.imag(), stroke[i].imag())};
      if (i == 0) continue;
      const double piece = std::sqrt(std::norm(stroke[i] - stroke[i - 1]));
      moment += piece * (stroke[i] + stroke[i - 1]) / 2.0;
      length += piece;
    }
  }
  return {moment / length, std::max((high - low).real(), (high - low).imag())};
}

inline void draw_line(Glyph& glyph, Point from, Point to, double width) {
  const double reach = (width + 1) / 2;  // the last pixel fades
  const auto first = [&](double a, double b) { return std::max<Index>(std::lround(std::min(a, b) - reach), 0); };
  const auto last = [&](double a, double b) { return std::min<Index>(std::lround(std::max(a, b) + reach), 27); };
  const Point along = to - from;
  const double per_length = 1 / std::max(std::norm(along), 1e-9);
  const Index left = first(from.real(), to.real()), right = last(from.real(), to.real());
  for (Index y = first(from.imag(), to.imag()), bottom = last(from.imag(), to.imag()); y <= bottom; ++y) {
    for (Index x = left; x <= right; ++x) {
      const Point offset = Point(static_cast<double>(x), static_cast<double>(y)) - from;
      const double share = (offset.real() * along.real() + offset.imag() * along.imag()) * per_length;
      const double distance = std::sqrt(std::norm(offset - std::clamp(share, 0.0, 1.0) * along));
      float& pixel = glyph[y * glyph_side + x];
      pixel = std::max(pixel, static_cast<float>(std::min(reach - distance, 1.0)));
    }
  }
}

}  // namespace detail

/// The strokes may be in any unit. `width` is the pen's, in pixels.
inline Glyph draw_strokes(const std::vector<Stroke>& strokes, double width) {
  const auto [middle, extent] = detail::middle_and_extent(strokes);
  const auto place = [&, middle = middle, scale = (digit_height - 0.5 - width) / extent](Point point) {
    return (point - middle) * scale + Point(14, 14);
  };
  Glyph glyph{};
  for (const Stroke& stroke : strokes) {
    for (std::size_t i = 1; i < stroke.size(); ++i)
      detail::draw_line(glyph, place(stroke[i - 1]), place(stroke[i]), width);
  }
  return glyph;
}

}  // namespace gestalt::attention
