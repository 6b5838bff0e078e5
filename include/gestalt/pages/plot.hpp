#pragma once

// Line and bar plots as SVG, in panels that share a vertical axis. Lines differ in dash as well as in colour, and the
// colours are Okabe and Ito's, which colour-blind readers can tell apart.

#include <gestalt/io/format.hpp>
#include <gestalt/pages/html.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <format>
#include <string>
#include <vector>

namespace gestalt::pages {

struct Curve {
  struct Sample {
    double x, y, error;
  };

  std::string label;
  std::vector<Sample> samples{};
};

struct Panel {
  std::string title, x_label;
  std::vector<Curve> curves{};
  /// With these, the curves are bars, and x counts the categories.
  std::vector<std::string> categories{};
};

/// Maps values to pixels, and finds round numbers for the ticks.
class Axis {
 public:
  Axis(double low, double high, double first_pixel, double last_pixel) : first_(first_pixel), last_(last_pixel) {
    const double rough = std::max(high - low, 1e-9) / 5, power = std::pow(10, std::floor(std::log10(rough)));
    step_ = power * (rough <= power ? 1 : (rough <= 2.5 * power ? 2 : (rough <= 5 * power ? 5 : 10)));
    low_ = low, high_ = std::max(high, low + step_);
  }

  double operator()(double value) const { return std::lerp(first_, last_, (value - low_) / (high_ - low_)); }

  std::vector<double> ticks() const {
    std::vector<double> all;
    for (auto i = std::lround(std::ceil(low_ / step_ - 1e-6)); static_cast<double>(i) <= high_ / step_ + 1e-6; ++i)
      all.push_back(static_cast<double>(i) * step_);
    return all;
  }

 private:
  double first_, last_, step_, low_, high_;
};

class Plot {
 public:
  Plot(const std::string& y_label, const std::vector<Panel>& panels)
      : width_(margin + (panel_width + gap) * static_cast<double>(panels.size())) {
    double low = 0, high = 0;
    for (const Panel& panel : panels) {
      require(panel.curves.size() <= colours.size(), "plot: a panel takes up to ", colours.size(), " curves, got ",
              panel.curves.size());
      height_ = std::max(height_, bottom + 60 + 20 * static_cast<double>(panel.curves.size()));
      for (const Curve& curve : panel.curves) {
        for (const auto& [x, y, error] : curve.samples)
          low = std::min(low, y - error), high = std::max(high, y + error);
      }
    }
    const Axis y(low, high, bottom, top);
    for (const double tick : y.ticks()) write(margin - 6, y(tick) + 5, std::format("{:g}", tick), "end");
    body_ += tag("g", label(-(top + bottom) / 2, 18, y_label, "middle"), "transform='rotate(-90)'");
    for (std::size_t i = 0; i < panels.size(); ++i)
      draw(panels[i], margin + (panel_width + gap) * static_cast<double>(i), y);
  }

  std::string svg() const {
    return tag("svg", tag("rect", Html{}, "width='100%' height='100%' fill='white'") + body_,
               std::format("xmlns='http://www.w3.org/2000/svg' width='{0}' height='{1}' viewBox='0 0 {0} {1}' "
                           "font-family='sans-serif' font-size='14'",
                           width_, height_))
        .source;
  }

 private:
  static constexpr double margin = 66, panel_width = 250, gap = 30, top = 34, bottom = 224;
  static constexpr std::array colours{"#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#000000"};
  static constexpr std::array dashes{"none", "8 4", "2 3", "10 3 2 3", "5 6", "14 4"};

  static Html label(double x, double y, const std::string& words, const char* anchor) {
    return tag("text", escaped(words), std::format("x='{:.1f}' y='{:.1f}' text-anchor='{}'", x, y, anchor));
  }

  void write(double x, double y, const std::string& words, const char* anchor = "middle") {
    body_ += label(x, y, words, anchor);
  }

  void trace(const std::string& points, const std::string& style) {
    body_ += tag("path", Html{}, std::format("d='M{}' {}", points, style));
  }

  static std::string at(double x, double y) { return std::format("{:.1f},{:.1f} ", x, y); }

  void draw(const Panel& panel, double left, const Axis& y) {
    for (const double tick : y.ticks())
      trace(at(left, y(tick)) + at(left + panel_width, y(tick)), tick == 0 ? "stroke='#777'" : "stroke='#ddd'");
    write(left + panel_width / 2, 20, panel.title);
    write(left + panel_width / 2, bottom + 38, panel.x_label);
    for (std::size_t i = 0; i < panel.curves.size(); ++i)
      write(left + 42, legend_row(i) + 5, panel.curves[i].label, "start");
    panel.categories.empty() ? draw_lines(panel, left, y) : draw_bars(panel, left, y);
  }

  static double legend_row(std::size_t curve) { return bottom + 60 + 20 * static_cast<double>(curve); }

  /// Every second kind of bar is pale inside, so they differ in more than colour.
  void draw_bars(const Panel& panel, double left, const Axis& y) {
    const double room = panel_width / static_cast<double>(panel.categories.size());
    const double bar = 0.8 * room / static_cast<double>(panel.curves.size());
    for (double middle = left + room / 2; const std::string& category : panel.categories) {
      body_ += tag("g", label(middle, bottom + 18, category, "middle"), "font-size='11'");
      middle += room;
    }
    for (std::size_t i = 0; i < panel.curves.size(); ++i) {
      const std::string style =
          std::format("fill='{0}' stroke='{0}' fill-opacity='{1}'", colours.at(i), i % 2 == 0 ? 1 : 0.3);
      const auto box = [&](double x1, double y1, double x2, double y2) {
        trace(at(x1, y1) + at(x2, y1) + at(x2, y2) + at(x1, y2) + "z", style);
      };
      for (const Curve::Sample& sample : panel.curves[i].samples) {
        const double start = left + room * (sample.x + 0.1) + bar * static_cast<double>(i);
        box(start, y(0), start + bar, y(sample.y));
      }
      box(left, legend_row(i) - 6, left + 34, legend_row(i) + 6);
    }
  }

  void draw_lines(const Panel& panel, double left, const Axis& y) {
    std::vector<double> places;
    for (const Curve& curve : panel.curves) {
      for (const Curve::Sample& sample : curve.samples) places.push_back(sample.x);
    }
    require(!places.empty(), "plot: the panel '", panel.title, "' has no samples");
    const Axis x(std::ranges::min(places), std::ranges::max(places), left, left + panel_width);
    for (const double tick : x.ticks()) {
      trace(at(x(tick), top) + at(x(tick), bottom), "stroke='#eee'");
      write(x(tick), bottom + 18, std::format("{:g}", tick));
    }
    for (std::size_t i = 0; i < panel.curves.size(); ++i) {
      std::string line, above, below;
      for (const auto& [place, value, error] : panel.curves[i].samples) {
        line += at(x(place), y(value));
        above += at(x(place), y(value + error));
        below.insert(0, at(x(place), y(value - error)));
      }
      const std::string style =
          std::format("fill='none' stroke='{}' stroke-width='2.5' stroke-dasharray='{}'", colours.at(i), dashes.at(i));
      trace(above + below, std::format("fill='{}' opacity='0.2'", colours.at(i)));
      trace(line, style);
      trace(at(left, legend_row(i)) + at(left + 34, legend_row(i)), style);
    }
  }

  double width_, height_ = 0;
  Html body_;
};

/// Writes the SVG file, and returns each curve's values.
inline Json save_plot(const std::filesystem::path& path, const std::string& y_label, const std::vector<Panel>& panels) {
  write_file(path, Plot(y_label, panels).svg());
  Json numbers;
  for (const Panel& panel : panels) {
    for (const Curve& curve : panel.curves) {
      std::string& values = (numbers[panel.title][curve.label] = "").get_ref<std::string&>();
      for (const Curve::Sample& sample : curve.samples)
        values += std::format("{}{:g}: {:.3f}", values.empty() ? "" : ", ", sample.x, sample.y);
    }
  }
  return numbers;
}

}  // namespace gestalt::pages
