#pragma once

// A trained pathway or two-pathway network, and its file.

#include <gestalt/models/binding/cell.hpp>

#include <filesystem>
#include <vector>

namespace gestalt::binding {

inline constexpr Format model_format{"binding model", 1};

/// Untrained, and without its output layer.
inline nn::Sequential body_for(const Cell& cell, const Settings& settings) {
  if (cell.role == Role::Pathway) return pathway_layers(settings.network, settings.design.grid);
  if (cell.role == Role::Single) return pathway_layers(merged(settings.network), settings.design.grid);
  settings.network.check();
  return shared_layers(settings.network, 2 * settings.network.dense.back());
}

struct Part {
  Cell cell;
  Trained network;
};

struct Model {
  Settings settings;
  /// One pathway; or two, and then their shared layers.
  std::vector<Part> parts;
  /// A few novel objects of each kind, so that it can be shown without the data set.
  Wardrobe samples{};

  /// What each part says of each picture.
  std::vector<std::vector<Answer>> answers(const Tensor& pictures) const {
    const NoGrad no_grad;
    std::vector<Tensor> features;
    std::vector<std::vector<Answer>> all;
    for (const auto& [cell, network] : parts) {
      features.push_back(
          network.body(features.size() < 2 ? pictures.to(network.body.device()) : concatenate(features, 1)));
      all.push_back(network.readout.answers(network.output(features.back())));
    }
    return all;
  }
};

inline void save_model(const std::filesystem::path& path, const Model& model) {
  StateDict tensors;
  Json parts;
  for (const auto& [cell, network] : model.parts) {
    for (const auto& [key, tensor] : network.whole().state_dict()) tensors[text(parts.size(), '.', key)] = tensor;
    parts.push_back({{"cell", cell}, {"scores", network.scores}, {"choices", network.readout.choices()}});
  }
  constexpr Index pixels = object_side * object_side;
  for (Index kind = 0; const std::vector<Object>& objects : model.samples) {
    tensors[text("samples.", kind++)] = generate({std::ssize(objects), object_side, object_side}, float32,
                                                 [&](Index i) { return objects[i / pixels].pixels[i % pixels]; });
  }
  model_format.save(path, tensors, {{"settings", model.settings}, {"parts", parts}});
}

/// The networks come frozen, and in evaluation mode.
inline Model load_model(const std::filesystem::path& path) {
  return model_format.load(path, [](const StateDict& tensors, const Json& description) {
    Model model{description.at("settings"), {}};
    const Design& design = model.settings.design;
    design.check();
    const Json& parts = description.at("parts");
    require(parts.size() == 1 || parts.size() == 3, "has ", parts.size(),
            " parts, not a pathway's one or a pair's three");
    for (const Json& part : parts) {
      const std::string prefix = text(model.parts.size(), '.');
      StateDict own;
      for (const auto& [key, tensor] : tensors) {
        if (key.starts_with(prefix)) own[key.substr(prefix.size())] = tensor;
      }
      const Cell cell = part.at("cell");
      cell.check();
      const Readout readout(cell.question(), cell.output, design.objects, part.at("choices"));
      require(own.contains("output.weight") && own["output.weight"].size(0) == readout.outputs(),
              "has no output layer that fits its answers");
      const Trained network{body_for(cell, model.settings), nn::Linear(own["output.weight"].size(1), readout.outputs()),
                            readout, part.at("scores")};
      network.whole().load_state_dict(own);
      network.whole().eval();
      network.whole().requires_grad(false);
      model.parts.push_back({cell, network});
    }
    while (tensors.contains(text("samples.", model.samples.size()))) {
      const Tensor& pictures = tensors.at(text("samples.", model.samples.size()));
      require(pictures.shape() == Shape{pictures.size(0), object_side, object_side}, "has samples that are not 28x28");
      const float* from = pictures.values().data();
      for (Object& object : model.samples.emplace_back(pictures.size(0))) {
        std::copy_n(from, object.pixels.size(), object.pixels.begin());
        from += object.pixels.size();
      }
    }
    return model;
  });
}

}  // namespace gestalt::binding
