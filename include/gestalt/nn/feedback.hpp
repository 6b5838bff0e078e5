#pragma once

// Backprop sends error down through the very weights that activity came up through, which no synapse could do. These
// swap that for other rules, and measure how far their updates stray.

#include <gestalt/autodiff/backward.hpp>
#include <gestalt/nn/weighted.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <numbers>
#include <string>
#include <vector>

namespace gestalt::nn {

/// In the order of the enumeration.
inline const std::vector<std::string> feedback_names{"backprop", "alignment", "sign-symmetry", "kolen-pollack"};

inline constexpr std::array all_feedback_rules{Feedback::Backprop, Feedback::Alignment, Feedback::SignSymmetry,
                                               Feedback::KolenPollack};

inline const std::string& name_of(Feedback rule) { return feedback_names.at(static_cast<std::size_t>(rule)); }

inline Feedback feedback_named(const std::string& name) {
  const auto found = std::ranges::find(feedback_names, name);
  require(found != feedback_names.end(), "no feedback rule is named '", name, "'");
  return static_cast<Feedback>(found - feedback_names.begin());
}

/// For every convolution and dense layer. Call it before making the optimiser: one rule adds parameters.
inline void use_feedback(const Module& network, Feedback rule) {
  network.visit([&](const std::string& /*path*/, const Module& module) {
    if (const auto* const layer = dynamic_cast<const Weighted*>(&module)) layer->use_feedback(rule);
  });
}

/// Gives each layer the rule whose tensors a state dict holds for it, so that the state dict can be loaded.
inline void use_feedback_of(const Module& network, const StateDict& state) {
  network.visit([&](const std::string& path, const Module& module) {
    const auto* const layer = dynamic_cast<const Weighted*>(&module);
    const auto holds = [&](const std::string& name) {
      return layer != nullptr && state.contains(path.empty() ? name : path + "." + name);
    };
    if (holds("feedback")) layer->use_feedback(Feedback::Alignment);
    if (holds("feedback_size")) layer->use_feedback(Feedback::SignSymmetry);
    if (holds("learned_feedback")) layer->use_feedback(Feedback::KolenPollack);
  });
}

/// In degrees; NaN if either is zero.
inline double angle_between(const Tensor& first, const Tensor& second) {
  const Tensor a = first.to(float64), b = second.to(float64);
  const double cosine = (sum(a * b) / (norm(a) * norm(b))).item();
  return std::acos(std::clamp(cosine, -1.0, 1.0)) * 180 / std::numbers::pi;
}

struct LayerAngle {
  std::string layer;
  double degrees;  // below 90, a small step lowers the loss; NaN if either gradient is zero
};

/// For each layer with weights that learn, the angle between the gradient that its feedback gives and the true one.
/// `loss` runs twice, with the same random numbers, and leaves the network as it was.
inline std::vector<LayerAngle> angles_to_true_gradient(const Module& network, const std::function<Tensor()>& loss) {
  std::vector<LayerAngle> angles;
  std::vector<Tensor> weights;
  network.visit([&](const std::string& path, const Module& module) {
    const auto* const layer = dynamic_cast<const Weighted*>(&module);
    if (layer != nullptr && layer->weight().tracks_grad())
      angles.push_back({path, 0}), weights.push_back(layer->weight());
  });
  StateDict buffers = network.state_dict();
  std::erase_if(buffers, [](const auto& entry) { return entry.second.tracks_grad(); });
  const auto gradients = [&, before = clone(buffers), random = default_random()] {
    std::vector<Tensor> all = grad(loss(), weights);
    assign_state(buffers, before);
    default_random() = random;
    return all;
  };
  const std::vector<Tensor> own = gradients();
  const TrueGradients backprop;
  for (std::size_t i = 0; const Tensor& exact : gradients()) {
    angles[i].degrees = angle_between(own[i], exact);
    ++i;
  }
  return angles;
}

}  // namespace gestalt::nn
