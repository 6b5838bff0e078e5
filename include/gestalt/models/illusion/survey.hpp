#pragma once

// Two sets of figures that share no size: one to choose settings on, and one to test whether they generalise.

#include <gestalt/models/illusion/figure.hpp>

#include <utility>
#include <vector>

namespace gestalt::illusion {

inline std::vector<Figure> tuning_figures() {
  return {{.side = 30, .right = 1, .down = 1},
          {.side = 34, .right = 1, .down = 1},
          {.side = 34, .right = 0, .down = -2},
          {.side = 28, .right = 2, .down = -1}};
}

/// Four sizes at three places in four contrasts, one of them light on dark. No setting was chosen on any of them.
inline std::vector<Figure> held_out_figures() {
  std::vector<Figure> figures;
  for (const Index side : {26, 32, 36, 40}) {
    for (const auto& [right, down] : {std::pair{-3, 2}, {2, 3}, {-1, -2}}) {
      for (const auto& [inducer, background] : {std::pair{0.1, 0.9}, {0.35, 0.65}, {0.1, 0.5}, {0.75, 0.25}}) {
        figures.push_back({.side = side, .right = right, .down = down, .inducer = inducer, .background = background});
      }
    }
  }
  return figures;
}

}  // namespace gestalt::illusion
