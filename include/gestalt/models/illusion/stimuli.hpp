#pragma once

// Every stimulus that Gestalt draws, by name, and the measures for a picture of your own.

#include <gestalt/models/illusion/stimuli/cornsweet.hpp>
#include <gestalt/models/illusion/stimuli/kanizsa.hpp>
#include <gestalt/models/illusion/stimuli/lines.hpp>
#include <gestalt/models/illusion/stimuli/rubin.hpp>

#include <array>
#include <string_view>

namespace gestalt::illusion {

struct Stimulus {
  std::string_view name;
  Experiment (*make)(const Figure&);
  bool has_support = false, has_spacing = false;
};

inline constexpr std::array<Stimulus, 8> drawn_stimuli{{{.name = "kanizsa", .make = kanizsa, .has_support = true},
                                                        {.name = "rubin", .make = rubin},
                                                        {.name = "triangle", .make = triangle, .has_support = true},
                                                        {.name = "ehrenstein", .make = ehrenstein, .has_spacing = true},
                                                        {.name = "neon", .make = neon, .has_spacing = true},
                                                        {.name = "cornsweet", .make = cornsweet},
                                                        {.name = "gratings", .make = gratings, .has_spacing = true},
                                                        {.name = "texture", .make = texture, .has_spacing = true}}};

/// From one point to another: the ends of a line, or opposite corners of a rectangle.
struct Span {
  Point from, to;
};

inline Measure at_lines_and_regions(const std::vector<Span>& lines, const std::vector<Span>& regions) {
  std::vector<std::string> places;
  for (std::size_t i = 1; i <= lines.size(); ++i) places.push_back(text("Line ", i));
  for (std::size_t i = 1; i <= regions.size(); ++i) places.push_back(text("Region ", i));
  return {
      "A line scores the change of luminance in the 2 pixels to its right, seen from its start, minus the same to "
      "its left. A region scores its mean change of luminance. Black to white is 1.",
      places, [=](const Tensor& stimulus, const Tensor& percept) {
        const Tensor change = luminance(percept - stimulus);
        Numbers scores;
        for (const Span& line : lines) scores.push_back(step_across(change, line.from, line.to));
        for (const Span& box : regions) {
          scores.push_back(mean_over(change, [&](Point at) {
            return (at.x < box.from.x) != (at.x < box.to.x) && (at.y < box.from.y) != (at.y < box.to.y);
          }));
        }
        return scores;
      }};
}

}  // namespace gestalt::illusion
