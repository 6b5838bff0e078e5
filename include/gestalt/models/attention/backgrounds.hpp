#pragma once

// Backgrounds to test on. Neither model has seen any of these patterns.

#include <gestalt/models/attention/glyph.hpp>

#include <functional>
#include <numbers>
#include <string>
#include <vector>

namespace gestalt::attention {

struct Background {
  std::string name;
  std::function<void(Dice&, const Canvas&)> add;
};

namespace detail {

/// Adds ink_at(u, v) everywhere, on axes that are turned and moved at random.
inline void add_pattern(Dice& dice, const Canvas& canvas, const std::function<double(double u, double v)>& ink_at) {
  const double angle = dice.within(std::numbers::pi), cos = std::cos(angle), sin = std::sin(angle);
  const auto side = static_cast<double>(canvas.side);
  const double left = dice.between(0, side), top = dice.between(0, side);
  for (Index y = 0; y < canvas.side; ++y) {
    for (Index x = 0; x < canvas.side; ++x) {
      const double dx = static_cast<double>(x) - left, dy = static_cast<double>(y) - top;
      canvas.add(x, y, static_cast<float>(std::clamp(ink_at(cos * dx + sin * dy, cos * dy - sin * dx), 0.0, 1.0)));
    }
  }
}

/// Lines 1.5 pixels wide and 8 apart.
inline double ruled(double place) { return 1.25 - std::abs(std::remainder(place, 8)); }

}  // namespace detail

/// Turns this share of the pixels white.
inline Background speckles(double share) {
  return {"speckles", [share](Dice& dice, const Canvas& canvas) {
            for (float& pixel : canvas.pixels) pixel = dice.chance(share) ? 1 : pixel;
          }};
}

/// Patches as bright and as wide as the strokes, like those that hide the dog in Gestalt psychology's Dalmatian.
inline Background patches() {
  return {"patches", [](Dice& dice, const Canvas& canvas) {
            for (int patch = 0; patch < 16; ++patch) {
              const double length = dice.between(1.5, 3.5);
              detail::add_pattern(dice, canvas,
                                  [&](double u, double v) { return 2.5 - 2 * std::hypot(u / length, v / 1.3); });
            }
          }};
}

inline std::vector<Background> unseen_backgrounds() {
  const auto pattern = [](const char* name, double (*ink_at)(double, double)) {
    return Background{name, [=](Dice& dice, const Canvas& canvas) { detail::add_pattern(dice, canvas, ink_at); }};
  };
  return {patches(),
          speckles(0.15),
          pattern("lines", [](double u, double) { return detail::ruled(u); }),
          pattern("grid", [](double u, double v) { return std::max(detail::ruled(u), detail::ruled(v)); }),
          pattern("rings", [](double u, double v) { return detail::ruled(std::hypot(u, v)); }),
          pattern("checks", [](double u, double v) { return std::sin(u * 0.7) * std::sin(v * 0.7) > 0 ? 0.5 : 0.0; })};
}

}  // namespace gestalt::attention
