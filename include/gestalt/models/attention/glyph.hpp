#pragma once

// A glyph is one figure on 28x28 pixels, as MNIST stores a digit. Every picture here is glyphs stamped on black.

#include <gestalt/core/random.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

namespace gestalt::attention {

inline constexpr Index glyph_side = 28, glyph_pixels = glyph_side * glyph_side;
inline constexpr double digit_height = 20;
using Glyph = std::array<float, glyph_pixels>;

/// Random numbers, one after another, for making one picture.
class Dice {
 public:
  Dice(const RandomStream& batch, Index picture) : stream_(batch.bits(picture)) {}

  double between(double low, double high) { return low + (high - low) * stream_.uniform(throws_++); }
  double within(double most) { return between(-most, most); }
  /// From 1 / most to most, so that halving is as likely as doubling.
  double factor(double most) { return std::exp(within(std::log(most))); }
  Index below(Index count) { return stream_.below(throws_++, count); }
  /// A whole number of pixels, from -most to most.
  double shift(Index most) { return static_cast<double>(below(2 * most + 1) - most); }
  bool chance(double probability) { return between(0, 1) < probability; }

 private:
  RandomStream stream_;
  std::uint64_t throws_ = 0;
};

/// How a glyph lies on a canvas. By default it is centred and unchanged.
struct Pose {
  double right = 0, down = 0;  // pixels
  double scale = 1;
  double stretch = 1;  // of the width; -1 mirrors
  double slant = 0;    // pixels to the right for each pixel up
  double angle = 0;    // radians, clockwise
};

/// One picture inside a batch.
struct Canvas {
  std::span<float> pixels;
  Index side;

  Canvas(std::span<float> all, Index length) : pixels(all), side(length) {}

  /// Picture number `picture` of a new N x 1 x side x side tensor.
  Canvas(const Tensor& batch, Index picture)
      : pixels(batch.raw<float>() + picture * batch.size(2) * batch.size(3), batch.size(2) * batch.size(3)),
        side(batch.size(3)) {}

  /// Figures are transparent: their ink adds up, and is clipped at 1.
  void add(Index x, Index y, float ink) const {
    float& pixel = pixels[y * side + x];
    pixel = std::min(pixel + ink, 1.0F);
  }
};

namespace detail {

/// The glyph between its pixels, blended from the four nearest. Beyond its edge it is black.
inline float ink_at(const Glyph& glyph, float x, float y) {
  constexpr auto side = static_cast<float>(glyph_side);
  if (x <= -1 || y <= -1 || x >= side || y >= side) return 0;
  const auto left = static_cast<Index>(x + 1) - 1, top = static_cast<Index>(y + 1) - 1;
  const auto pixel = [&](Index column, Index row) {
    return column < 0 || row < 0 || column >= glyph_side || row >= glyph_side ? 0 : glyph[row * glyph_side + column];
  };
  const auto blend = [](float a, float b, float share) { return a + (b - a) * share; };
  const float across = x - static_cast<float>(left), down = y - static_cast<float>(top);
  return blend(blend(pixel(left, top), pixel(left + 1, top), across),
               blend(pixel(left, top + 1), pixel(left + 1, top + 1), across), down);
}

}  // namespace detail

/// Adds a glyph to a canvas. A shift by whole pixels on a canvas of even side copies its values exactly.
inline void stamp(const Glyph& glyph, const Pose& pose, const Canvas& canvas) {
  constexpr double glyph_middle = (glyph_side - 1) / 2.0;
  const double middle = static_cast<double>(canvas.side - 1) / 2;
  // Each pixel of the canvas asks where in the glyph it came from: the pose, undone.
  const double cos = std::cos(pose.angle) / pose.scale, sin = std::sin(pose.angle) / pose.scale;
  const double narrow = 1 / pose.stretch;
  for (Index y = 0; y < canvas.side; ++y) {
    for (Index x = 0; x < canvas.side; ++x) {
      const double dx = static_cast<double>(x) - middle - pose.right, dy = static_cast<double>(y) - middle - pose.down;
      const double v = cos * dy - sin * dx, u = (cos * dx + sin * dy + pose.slant * v) * narrow;
      const float ink =
          detail::ink_at(glyph, static_cast<float>(u + glyph_middle), static_cast<float>(v + glyph_middle));
      canvas.add(x, y, ink);
    }
  }
}

}  // namespace gestalt::attention
