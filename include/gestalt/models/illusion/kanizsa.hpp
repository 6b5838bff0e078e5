#pragma once

// Kanizsa's figure: four notched discs, the inducers, whose notches suggest a square. And its controls.

#include <gestalt/core/create.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <string_view>

namespace gestalt::illusion {

/// The figure, or a control made of the same parts.
enum class Variant {
  Square,
  FacingOut,   // each inducer turned half a circle
  Turned,      // each turned 45 degrees
  Single,      // the top left one alone
  Misaligned,  // each moved, so that no two edges line up
  Outline,     // each drawn as a line
};

struct NamedVariant {
  std::string_view name;
  Variant variant;
};

inline constexpr std::array<NamedVariant, 6> variants{{{"square", Variant::Square},
                                                       {"facing-out", Variant::FacingOut},
                                                       {"turned", Variant::Turned},
                                                       {"single", Variant::Single},
                                                       {"misaligned", Variant::Misaligned},
                                                       {"outline", Variant::Outline}}};

/// Lengths are in pixels, and greys run from 0 to 1.
struct Kanizsa {
  Index size = 64;  // of the picture
  Index side = 32;  // of the square
  /// The share of each side that the inducers cover.
  double support = 0.8;
  /// How far the square is from the picture's middle.
  Index right = 0, down = 0;
  double inducer = 0.25, background = 0.75;

  Index top() const { return (size - side) / 2 + down; }
  Index left() const { return (size - side) / 2 + right; }
  double radius() const { return support * static_cast<double>(side) / 2; }

  bool is_clipped() const {
    return radius() > static_cast<double>(std::min({top(), left(), size - side - top(), size - side - left()}));
  }
  /// The length of each side that no inducer covers.
  double gap() const { return static_cast<double>(side) - 2 * radius(); }

  void check() const {
    require(16 <= size && size <= 4096, "Kanizsa: needs a picture size from 16 to 4096, got ", size);
    require(8 <= side && side <= size - 4, "Kanizsa: needs a side from 8 to ", size - 4, ", got ", side);
    const Index room = (size - side) / 2 - 2;
    require(-room <= std::min(right, down) && std::max(right, down) <= room, "Kanizsa: a square of side ", side,
            " can move by at most ", room, " pixels, got ", right, " and ", down);
    require(0 < support && support < 1, "Kanizsa: needs a support ratio between 0 and 1, got ", support);
    require(0 <= inducer && inducer <= 1 && 0 <= background && background <= 1 && inducer != background,
            "Kanizsa: needs two different greys from 0 to 1, got ", inducer, " and ", background);
  }
};

namespace detail {

/// Whether a point belongs to an inducer. Its centre is the origin, and its notch is the quarter where x, y > 0.
inline bool in_inducer(double x, double y, double radius, Variant variant) {
  const auto inside_by = [&](double margin) {
    const double from_notch = std::hypot(std::min(x, 0.0), std::min(y, 0.0));
    return std::hypot(x, y) < radius - margin && from_notch > margin;
  };
  constexpr double line_width = 1.5;
  return inside_by(0) && (variant != Variant::Outline || !inside_by(line_width));
}

inline bool in_figure(const Kanizsa& figure, Variant variant, double row, double column) {
  const auto side = static_cast<double>(figure.side);
  double x = column - static_cast<double>(figure.left()), y = row - static_cast<double>(figure.top());
  for (int corner = 0; corner < (variant == Variant::Single ? 1 : 4); ++corner) {
    double u = x, v = y;
    if (variant == Variant::FacingOut) u = -x, v = -y;
    if (variant == Variant::Turned) u = (x + y) / std::sqrt(2), v = (y - x) / std::sqrt(2);
    if (variant == Variant::Misaligned) u = x - side / 16, v = y + side / 16;
    if (in_inducer(u, v, figure.radius(), variant)) return true;
    y = side - std::exchange(x, y);  // a quarter turn about the middle brings the next corner to the origin
  }
  return false;
}

}  // namespace detail

/// 3 x size x size. Each pixel is the mean of 4 x 4 samples, which smooths the curves.
inline Tensor draw(const Kanizsa& figure, Variant variant = Variant::Square) {
  figure.check();
  constexpr int samples = 4;
  const Tensor grey = generate({figure.size, figure.size}, float32, [&](Index pixel) {
    const Index row = pixel / figure.size, column = pixel % figure.size;
    double covered = 0;
    for (int i = 0; i < samples; ++i) {
      for (int j = 0; j < samples; ++j) {
        covered += detail::in_figure(figure, variant, static_cast<double>(row) + (i + 0.5) / samples,
                                     static_cast<double>(column) + (j + 0.5) / samples);
      }
    }
    return std::lerp(figure.background, figure.inducer, covered / (samples * samples));
  });
  return generate({3, figure.size, figure.size}, float32,
                  [values = grey.values()](Index i) { return values[i % values.size()]; });
}

}  // namespace gestalt::illusion
