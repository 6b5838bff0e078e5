#pragma once

// One pass up a network and one pass down, with the activity and the error at each of its layers.

#include <gestalt/gestalt.hpp>

#include <algorithm>
#include <functional>
#include <list>
#include <string>
#include <vector>

namespace gestalt::explanation {

/// So many numbers can be shown, and checked, one by one.
inline constexpr Index few_numbers = 12;

struct Parameter {
  std::string name;
  Tensor value, gradient{};  // a frozen one has no gradient
};

/// One call of one layer. The input is a station too, and has no layer.
struct Station {
  std::string name;
  const nn::Module* layer;
  Tensor activity, error;
  /// What the engine recorded since the station before.
  std::vector<std::string> ops{};
  /// Only if they are few.
  std::vector<Parameter> parameters{};
};

struct Trace {
  double loss;
  std::vector<Station> stations;
};

/// The network's own parts, with plain rows of layers opened up. A network without parts stands for itself.
inline std::vector<std::string> layers_to_show(const nn::Module& network, const std::string& prefix = "") {
  const auto is_block = [](const nn::NamedLayer& child) {
    return dynamic_cast<const nn::Residual*>(&*child.layer) != nullptr;
  };
  std::vector<std::string> paths;
  for (const auto& [name, layer] : network.children()) {
    if (dynamic_cast<const nn::Sequential*>(&*layer) == nullptr || layer->children().empty() ||
        std::ranges::any_of(layer->children(), is_block)) {
      paths.push_back(prefix + name);
    } else {
      std::ranges::copy(layers_to_show(*layer, text(prefix, name, '.')), std::back_inserter(paths));
    }
  }
  if (paths.empty()) paths.emplace_back();
  return paths;
}

namespace detail {

inline std::vector<std::string> ops_between(const Tensor& earlier, const Tensor& later) {
  std::vector<std::string> ops;
  for (const Node* const node : gestalt::detail::nodes_behind(later.node().get())) {
    if (node->serial > earlier.node()->serial && !node->is_leaf() && node->op != "on_error") ops.push_back(node->op);
  }
  return ops;
}

inline std::vector<Parameter> parameters_if_few(const nn::Module& layer, const Tensor& loss) {
  std::vector<Parameter> all;
  const StateDict state = layer.state_dict();
  if (state.size() > 2 ||
      std::ranges::any_of(state, [](const auto& entry) { return entry.second.elements() > few_numbers; }))
    return all;
  for (const auto& [name, value] : state) {
    all.push_back({name, value.detach().clone()});
    if (value.tracks_grad()) all.back().gradient = grad(loss, {value}, {.keep_graph = true})[0];
  }
  return all;
}

}  // namespace detail

/// `loss_of` takes the input, and runs the network or a part of it. No weight and no stored gradient changes.
inline Trace trace(const nn::Module& network, const Tensor& input,
                   const std::function<Tensor(const Tensor&)>& loss_of) {
  const Tensor x = input.detach().requires_grad();
  std::vector<Station> stations{{"input", nullptr, x, {}}};
  std::list<nn::Probe> probes;
  std::vector<const void*> watched;  // a layer may stand in several places, and its probe sees them all
  for (const std::string& path : layers_to_show(network)) {
    const nn::Module& layer = network.at(path);
    if (std::ranges::count(watched, &layer.taps()) > 0) continue;
    watched.push_back(&layer.taps());
    probes.emplace_back(network, path).change_activation([&stations, &layer, path](const Tensor& output) {
      stations.push_back({path.empty() ? "output" : path, &layer, output, zeros_like(output),
                          detail::ops_between(stations.back().activity, output)});
      return on_error(output,
                      [&stations, i = stations.size() - 1](const Tensor& error) { return stations[i].error = error; });
    });
  }
  const Tensor loss = loss_of(x);
  require(loss.elements() == 1, "explain: the loss must be one number, got shape ", loss.shape());
  for (Station& station : std::span(stations).subspan(1))
    station.parameters = detail::parameters_if_few(*station.layer, loss);
  stations[0].error = grad(loss, {x})[0];
  for (Station& station : stations) station.activity = station.activity.detach();
  return {loss.item(), stations};
}

}  // namespace gestalt::explanation
