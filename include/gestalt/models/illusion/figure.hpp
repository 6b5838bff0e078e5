#pragma once

// What all drawn stimuli share: their parameters, a little plane geometry, and the way they become pixels.

#include <gestalt/core/create.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <numbers>

namespace gestalt::illusion {

/// Angles count clockwise, in whole turns.
struct Turn {
  double cosine, sine;

  explicit Turn(double turns)
      : cosine(std::cos(2 * std::numbers::pi * turns)), sine(std::sin(2 * std::numbers::pi * turns)) {}
};

/// In pixels from the picture's top left corner: x to the right, and y down.
struct Point {
  double x, y;

  friend Point operator+(Point a, Point b) { return {a.x + b.x, a.y + b.y}; }
  friend Point operator-(Point a, Point b) { return {a.x - b.x, a.y - b.y}; }
  friend Point operator*(double factor, Point a) { return {factor * a.x, factor * a.y}; }

  double length() const { return std::sqrt(x * x + y * y); }
  double turns() const { return std::atan2(y, x) / (2 * std::numbers::pi); }
  Point turned(const Turn& by) const { return {by.cosine * x - by.sine * y, by.sine * x + by.cosine * y}; }
};

/// How far a value is from the nearest multiple of the period.
inline double off_grid(double value, double period) { return std::abs(std::remainder(value, period)); }

/// Lengths are in pixels, and greys run from 0 to 1.
struct Figure {
  Index size = 64;  // of the picture
  Index side = 32;  // of the square, or the width of whatever stands in its place
  /// The share of each side that Kanizsa's inducers cover.
  double support = 0.8;
  /// How far the figure is from the picture's middle.
  Index right = 0, down = 0;
  double inducer = 0.25, background = 0.75;
  /// For figures made of lines: the distance between them, and their width.
  double spacing = 8, line = 2;

  /// The default figure, scaled to another size.
  static Figure of_size(Index pixels) {
    const double scale = static_cast<double>(pixels) / 64;
    return {.size = pixels, .side = pixels / 2, .spacing = 8 * scale, .line = 2 * scale};
  }

  Index top() const { return (size - side) / 2 + down; }
  Index left() const { return (size - side) / 2 + right; }
  double half() const { return static_cast<double>(side) / 2; }
  Point middle() const { return {static_cast<double>(left()) + half(), static_cast<double>(top()) + half()}; }
  /// 1 if moving away from the inducers' grey is getting lighter, and otherwise -1.
  double away() const { return background > inducer ? 1 : -1; }

  Figure swapped() const {
    Figure other = *this;
    std::swap(other.inducer, other.background);
    return other;
  }

  void check() const {
    require(16 <= size && size <= 4096, "figure: needs a picture size from 16 to 4096, got ", size);
    require(8 <= side && side <= size - 4, "figure: needs a side from 8 to ", size - 4, ", got ", side);
    const Index room = (size - side) / 2 - 2;
    require(-room <= std::min(right, down) && std::max(right, down) <= room, "figure: with a side of ", side,
            " it can move by at most ", room, " pixels, got ", right, " and ", down);
    require(0 < support && support < 1, "figure: needs a support ratio between 0 and 1, got ", support);
    require(0 <= inducer && inducer <= 1 && 0 <= background && background <= 1 && inducer != background,
            "figure: needs two different greys from 0 to 1, got ", inducer, " and ", background);
    require(0 < line && line < spacing && spacing <= static_cast<double>(size),
            "figure: needs lines thinner than their spacing, and that within the picture, got ", line, " and ",
            spacing);
  }
};

using Colour = std::array<double, 3>;
using Painter = std::function<Colour(Point)>;

inline Colour grey(double level) { return {level, level, level}; }

/// `ink` takes a point relative to the figure's middle, and gives 1 for the inducers' grey and 0 for the background's.
inline Painter inked(const Figure& figure, const std::function<double(Point)>& ink) {
  return [=](Point at) { return grey(std::lerp(figure.background, figure.inducer, ink(at - figure.middle()))); };
}

/// 3 x size x size. Each pixel is the mean of 4 x 4 samples, which smooths the curves.
inline Tensor paint(Index size, const Painter& colour_at) {
  Tensor picture({3, size, size});
  parallel_ranges(size * size, 1024, [&, values = picture.raw<float>()](Index first, Index end) {
    for (Index pixel = first; pixel < end; ++pixel) {
      const Index row = pixel / size, column = pixel % size;
      Colour total{};
      for (const double y : {0.125, 0.375, 0.625, 0.875}) {
        for (const double x : {0.125, 0.375, 0.625, 0.875}) {
          const Colour sample = colour_at({static_cast<double>(column) + x, static_cast<double>(row) + y});
          for (int c = 0; c < 3; ++c) total[c] += sample[c];
        }
      }
      for (int c = 0; c < 3; ++c) values[c * size * size + pixel] = static_cast<float>(total[c] / 16);
    }
  });
  return picture;
}

}  // namespace gestalt::illusion
