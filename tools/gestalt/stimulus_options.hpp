#pragma once

// The options that say what is looked at: a figure that we draw, or a user's pictures and the places to score.

#include "command.hpp"
#include "pictures.hpp"

#include <gestalt/models/illusion/stimuli.hpp>

#include <algorithm>
#include <optional>
#include <print>
#include <string>
#include <vector>

namespace gestalt::command {

inline Json figure_json(const illusion::Figure& figure) {
  return {{"size", figure.size},
          {"side", figure.side},
          {"support", figure.support},
          {"right", figure.right},
          {"down", figure.down},
          {"inducer", figure.inducer},
          {"background", figure.background},
          {"spacing", figure.spacing},
          {"line", figure.line}};
}

/// In one npy file, or we could not read it back.
inline constexpr Index most_values = Index{1} << 30;

struct Shown {
  std::string name, description;
  Tensor picture;
};

/// Pictures, and what is measured on their percepts.
struct Stimuli {
  std::string title;
  std::vector<Shown> all;
  illusion::Measure measure;
};

class StimulusOptions {
 public:
  static constexpr const char *drawn_group = "Drawn figures", *pictures_group = "Your own pictures";

  void add_to(CLI::App& command) {
    command.add_option("stimulus", names, known() + "; or pictures and npy arrays")->required()->default_str("");
    command.add_option("--size", size, "Shorter side of the stimulus, in pixels")
        ->check(CLI::Range(16, 4096))
        ->default_str("the network's");
    const auto add = [&](const std::string& name, auto& value, const std::string& help) {
      return command.add_option(name, value, help)->group(drawn_group);
    };
    add("--side", side_, "Side of the square, or width of the shape, in pixels")->default_str("half the size");
    add("--support", support_, "Share of each side that Kanizsa's inducers cover")->default_str(text(given_.support));
    add("--spacing", spacing_, "Distance between lines, in pixels")->default_str("size / 8");
    add("--line-width", line_, "Width of lines, in pixels")->default_str("size / 32");
    add("--right", given_.right, "Moves the figure this many pixels to the right");
    add("--down", given_.down, "Moves the figure this many pixels down");
    add("--inducer", given_.inducer, "Grey of the inducers, from 0 to 1");
    add("--background", given_.background, "Grey of the background, from 0 to 1");
    add("--polarity", polarity_, "light swaps the two greys")->check(CLI::IsMember({"dark", "light"}));
    add("--variant", variant, "Shows a control in the figure's place, by its name in the table of scores");
    const auto add_spans = [&](const std::string& name, std::vector<Corners>& spans, const std::string& help) {
      const auto parse = [name, &spans](const std::vector<std::string>& all) {
        for (const std::string& words : all) spans.push_back(corners_of(name, words));
      };
      command.add_option_function<std::vector<std::string>>(name, parse, help)
          ->group(pictures_group)
          ->allow_extra_args(false)
          ->type_name("X1,Y1,X2,Y2");
    };
    add_spans("--line", lines_, "Scores the edge that appears along a line, in the file's own pixels. Repeatable");
    add_spans("--region", regions_, "Scores the change of luminance between two corners. Repeatable");
  }

  /// Null for a user's pictures.
  const illusion::Stimulus* drawn() const {
    const auto* const found = std::ranges::find(illusion::drawn_stimuli, names[0], &illusion::Stimulus::name);
    return names.size() == 1 && found != illusion::drawn_stimuli.end() ? found : nullptr;
  }

  /// Adds what was chosen to the result. Without `controls`, a drawn figure comes alone.
  Stimuli make(bool controls, Json& result) const {
    result.update({{"stimulus", names.size() == 1 ? Json(names[0]) : Json(names)}, {"size", *size}});
    Stimuli stimuli = drawn() != nullptr ? draw(controls, result) : load(result);
    try {
      stimuli.measure.at_places(stimuli.all[0].picture, stimuli.all[0].picture);  // so that it fails before the work
    } catch (const Error&) {
      fail(
          drawn() != nullptr
              ? "this figure leaves no pixel clear to score; raise --spacing or --size, or lower --line-width or --side"
              : "a --line or --region takes in no pixel at this size; make it larger, move it from the border, or "
                "raise --size");
    }
    return stimuli;
  }

  std::vector<std::string> names{"kanizsa"};
  std::optional<Index> size;
  std::string variant = "figure";

 private:
  using Corners = std::array<double, 4>;

  static Corners corners_of(const std::string& option, const std::string& words) {
    const std::vector<std::string> parts = CLI::detail::split(words, ',');
    Corners corners{};
    for (std::size_t i = 0; i < corners.size(); ++i) {
      require(parts.size() == corners.size() && CLI::detail::lexical_cast(parts[i], corners[i]), option,
              " needs four numbers, X1,Y1,X2,Y2, got '", words, "'");
    }
    return corners;
  }

  static std::string known() {
    std::string all;
    for (const illusion::Stimulus& stimulus : illusion::drawn_stimuli)
      all += text(all.empty() ? "" : ", ", stimulus.name);
    return all;
  }

  Stimuli draw(bool controls, Json& result) const {
    const illusion::Figure usual = illusion::Figure::of_size(*size);
    require(!support_ || drawn()->has_support, names[0], " has no --support; leave it out");
    require(!spacing_ || drawn()->has_spacing, names[0], " has no --spacing; leave it out");
    illusion::Figure figure = given_;
    figure.support = support_.value_or(usual.support);
    figure.size = *size, figure.side = side_.value_or(usual.side);
    figure.spacing = spacing_.value_or(usual.spacing), figure.line = line_.value_or(usual.line);
    result.update({{"figure", figure_json(figure)}, {"polarity", polarity_}, {"variant", variant}});
    const illusion::Experiment experiment = drawn()->make(polarity_ == "light" ? figure.swapped() : figure);
    const Tensor chosen = experiment.draw(variant);
    if (names[0] == "kanizsa") note_limits(figure);
    Stimuli stimuli{variant == "figure" ? experiment.title : "A control: " + variant, {}, experiment.measure};
    for (const illusion::Display& display : experiment.displays) {
      if (display.name == variant) stimuli.all.insert(stimuli.all.begin(), {display.name, display.description, chosen});
      if (display.name != variant && controls)
        stimuli.all.push_back({display.name, display.description, experiment.draw(display.name)});
    }
    return stimuli;
  }

  static void note_limits(const illusion::Figure& figure) {
    const double radius = illusion::Polygon{figure}.inducer_radius();
    const Index room =
        std::min({figure.top(), figure.left(), figure.size - figure.side - std::max(figure.top(), figure.left())});
    if (radius > static_cast<double>(room)) std::println(stderr, "note: the picture's border cuts the inducers");
    if (figure.half() - radius < 2)
      std::println(stderr, "note: the gaps are under 4 pixels, so the score takes in real edges");
  }

  Stimuli load(Json& result) const {
    result.update({{"lines", lines_}, {"regions", regions_}});
    Stimuli stimuli{"What feedback makes of " + names[0], {}, {}};
    std::optional<Shape> given;
    Index values = 0;
    for (const std::string& path : names) {
      require(std::filesystem::exists(path), path, ": no such file; give pictures, npy arrays, or one of ", known());
      const std::vector<Tensor> pictures = load_pictures(path);
      require(lines_.size() + regions_.size() == 0 || given.value_or(pictures[0].shape()) == pictures[0].shape(), path,
              ": --line and --region need pictures of one size; score this one on its own");
      given = pictures[0].shape();
      const Size2 fitted = with_shorter_side(pictures[0], *size, path);
      values += 3 * fitted.h * fitted.w * std::ssize(pictures);
      require(values < most_values, path, ": the stimuli would take more than 4 GiB; give fewer, or lower --size");
      for (std::size_t i = 0; i < pictures.size(); ++i) {
        const std::string name = pictures.size() == 1 ? path : text(path, '[', i, ']');
        stimuli.all.push_back({name, name, fit_picture(pictures[i], fitted)});
      }
    }
    const auto scaled = [&, fitted = stimuli.all[0].picture.shape()](const std::vector<Corners>& all) {
      const auto point = [&](double x, double y) {
        const auto width = static_cast<double>((*given)[2]), height = static_cast<double>((*given)[1]);
        require(0 <= x && x <= width && 0 <= y && y <= height, "the point ", x, ",", y,
                " lies outside the picture, which is ", width, " wide and ", height, " high");
        return illusion::Point{x / width * static_cast<double>(fitted[2]), y / height * static_cast<double>(fitted[1])};
      };
      std::vector<illusion::Span> spans;
      spans.reserve(all.size());
      for (const auto& [x1, y1, x2, y2] : all) spans.push_back({point(x1, y1), point(x2, y2)});
      return spans;
    };
    stimuli.measure = illusion::at_lines_and_regions(scaled(lines_), scaled(regions_));
    return stimuli;
  }

  illusion::Figure given_;
  std::optional<Index> side_;
  std::optional<double> support_, spacing_, line_;
  std::string polarity_ = "dark";
  std::vector<Corners> lines_, regions_;
};

}  // namespace gestalt::command
