#pragma once

// The page that `explain` writes. It is a list of views, each of one network's two pathways. All numbers are worked out
// here, and the script of viewer.hpp only shows them.

#include <gestalt/explain/album.hpp>
#include <gestalt/explain/rules.hpp>
#include <gestalt/explain/viewer.hpp>
#include <gestalt/io/file.hpp>

#include <deque>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace gestalt::explanation {

struct Switch {
  std::string name;
  std::vector<std::string> options;
};

/// Where a run belongs in a view.
struct Choice {
  /// An option of each switch. The first switch may choose between networks.
  std::vector<Index> options{};
  /// Whether no feedback reached the input in this run. If a view has such runs, it offers to cut the feedback at any
  /// layer, so its layers must form a chain.
  bool cut = false;
};

class View {
 public:
  static constexpr Index most_layers = 200;

  /// `top` names the number that feedback starts from.
  View(Album& album, const std::string& top, const std::vector<Switch>& switches) : album_(album) {
    json_ = {{"top", top}, {"switches", Json::array()}};
    for (const auto& [name, options] : switches) json_["switches"].push_back({{"name", name}, {"options", options}});
  }

  /// Adds a position of the slider. `notes` are further numbers to show, by name.
  void add(const Choice& choice, Index step, const Trace& trace, const Json& notes = Json::object()) {
    require(std::ssize(trace.stations) <= most_layers, "explain: shows up to ", most_layers, " layers, got ",
            trace.stations.size(), "; explain a part of the network");
    const std::string network = text(choice.options.empty() ? 0 : choice.options[0]);
    if (!json_["networks"].contains(network)) json_["networks"][network] = describe(trace);
    Json stations;
    for (const Station& station : trace.stations) {
      const std::vector<Index> channels = json_["networks"][network].at(stations.size())["channels"];
      const auto shown = [&](const Tensor& values) { return album_.add(values, channels, station.layer == nullptr); };
      stations.push_back({{"activity", shown(station.activity)}, {"error", shown(station.error)}});
      for (const auto& [name, value, gradient] : station.parameters) {
        stations.back()["parameters"].push_back(
            {{"name", name},
             {"rows", value.rank() > 1 ? value.size(0) : 1},
             {"values", value.to_vector<double>()},
             {"gradient", gradient.defined() ? Json(gradient.to_vector<double>()) : Json()}});
      }
    }
    json_[choice.cut ? "cut" : "intact"][joined(choice.options, ",")].push_back(
        {{"step", step}, {"loss", trace.loss}, {"notes", notes}, {"stations", stations}});
  }

  const Json& json() const { return json_; }

 private:
  static Json describe(const Trace& trace) {
    Json layers;
    for (const Station& station : trace.stations) {
      const auto [kind, forward, backward] = rules_of(station);
      layers.push_back({{"name", station.name},
                        {"kind", kind},
                        {"forward", forward},
                        {"backward", backward},
                        {"shape", text(station.activity.shape())},
                        {"channels", strongest_channels(station)},
                        {"weights", Json::array()}});
      for (const auto& [name, tensor] : station.layer != nullptr ? station.layer->state_dict() : StateDict()) {
        if (tensor.rank() > 1) layers.back()["weights"].push_back(text(name, ' ', tensor.shape()));
      }
    }
    return layers;
  }

  Album& album_;
  Json json_;
};

class Explorer {
 public:
  Explorer() = default;
  Explorer(const Explorer&) = delete;
  Explorer& operator=(const Explorer&) = delete;

  void add(const pages::Html& html) { body_ += html; }

  View& add_view(const std::string& top, const std::vector<Switch>& switches = {}) {
    body_ += pages::tag("section", pages::Html{}, "class=view");
    return views_.emplace_back(album_, top, switches);
  }

  /// One file, which needs no other.
  void save(const std::filesystem::path& path) const {
    using pages::Html, pages::tag;
    Json data{{"maps", album_.packed()}};
    for (const View& view : views_) data["views"].push_back(view.json());
    // As an element's escaped text, no name in the data can end a script.
    const Html body = tag("noscript", "This page needs JavaScript.") + body_ +
                      tag("div", pages::escaped(json_text(data), "&<"), "id=data hidden") +
                      tag("script", Html{viewer_script});
    write_file(path, pages::document("Backprop is feedback", body, viewer_style));
  }

 private:
  Album album_;
  std::deque<View> views_;
  pages::Html body_;
};

}  // namespace gestalt::explanation
