#pragma once

// The part of a network that inference runs through: up from the state that it changes to the stage where the error
// is taken, and back down.

#include <gestalt/models/resnet/classifier.hpp>

#include <functional>
#include <limits>
#include <string>
#include <vector>

namespace gestalt::illusion {

using Encoder = std::function<Tensor(const Tensor&)>;

/// Weakens the error on its way back through one layer. The activity on its way up stays as it was.
struct Lesion {
  nn::Sequential network;
  std::string layer;
  /// One number, or [channels, 1, 1]. 0 cuts the feedback, and 1 leaves it whole.
  Tensor gain;
};

struct Pathway {
  /// From the state to the stage that feedback starts from.
  Encoder above;
  /// From pictures to the state. Without it, the state is the picture.
  Encoder below{};
  /// The range of the state's values.
  double lowest = 0, highest = 1;
  /// They attach probes to their network, so no other thread may use it meanwhile.
  std::vector<Lesion> lesions{};
  /// The network's. States stay there from step to step.
  Device device = Device::Cpu;

  Tensor state_of(const Tensor& pictures) const { return below ? below(pictures.to(device)) : pictures.to(device); }

  /// The pictures that would cause these states, found by descent from the stimuli. This is only for us to look at.
  Tensor pictures_of(const Tensor& states, const Tensor& stimuli) const {
    if (!below) return states;
    const Tensor pictures = stimuli.to(device).clone().requires_grad();
    optim::Adam optimizer({pictures}, {.learning_rate = 0.03});
    for (int step = 0; step < 100; ++step) {
      optimizer.zero_grad();
      mse_loss(below(pictures), states, Reduction::Sum).backward();
      optimizer.step();
      pictures.assign(clamp(pictures.detach(), 0, 1));
    }
    return pictures.detach().to(states.device());
  }

  /// Feedback to the state, passed on down to the pixels.
  Tensor at_pixels(const Tensor& feedback, const Tensor& pictures) const {
    if (!below) return feedback;
    const Tensor input = pictures.detach().requires_grad();
    return grad(below(input), {input}, {.error = feedback})[0];
  }
};

inline std::string stage_of(const std::string& layer) { return layer.substr(0, layer.find('.')); }

/// `top` is a stage such as "layer3", or "fc" for the logits. `state` is "pixels" or an earlier stage.
inline Pathway pathway_of(const resnet::Classifier& classifier, const std::string& top,
                          const std::string& state = "pixels") {
  if (state == "pixels") return {.above = classifier.up_to(top), .device = classifier.network.device()};
  const nn::Sequential above = classifier.network.up_to(top).after(state);
  require(!above.children().empty(), "the state needs to lie below the stage that feedback starts from, but both are '",
          top, "'");
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const bool rectified = state != "conv1" && state != "bn1";
  return {above, classifier.up_to(state), rectified ? 0 : -infinity, infinity, {}, classifier.network.device()};
}

/// Requires that a layer lies above the state, and no higher than the stage `top`.
inline void require_between(const nn::Sequential& network, const std::string& layer, const std::string& state,
                            const std::string& top) {
  if (layer != "pixels") network.at(layer);
  const auto height = [&](const std::string& name) {
    return name == "pixels" ? 0 : network.up_to(stage_of(name)).children().size();
  };
  require(height(state) < height(layer) && height(layer) <= height(top), "'", layer,
          "' needs to lie above the state, '", state, "', and no higher than '", top, "'");
}

/// What any layer, such as "layer1.0.conv2", does in a given state.
inline Tensor activity_of(const resnet::Classifier& classifier, const std::string& layer, const Tensor& values,
                          const std::string& state = "pixels") {
  if (layer == state) return values;
  require_between(classifier.network, layer, state, classifier.network.children().back().name);
  const NoGrad no_grad;
  const nn::Probe probe(classifier.network, layer);
  const nn::Sequential part = classifier.network.up_to(stage_of(layer));
  if (state == "pixels") {
    part(classifier.normalize(values));
  } else {
    part.after(state)(values.to(part.device()));
  }
  return probe.activation().to(values.device());
}

}  // namespace gestalt::illusion
