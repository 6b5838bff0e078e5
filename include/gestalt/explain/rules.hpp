#pragma once

// What each kind of layer does on the way up and on the way down, in words.

#include <gestalt/explain/trace.hpp>

#include <format>
#include <string>
#include <typeindex>
#include <unordered_map>

namespace gestalt::explanation {

/// x is a layer's input and y its output. δx and δy are their errors.
struct Rules {
  std::string kind, forward, backward;
};

/// {0} is the bias in `forward`, and in `backward` what the error goes back through.
inline const std::unordered_map<std::type_index, Rules>& known_rules() {
  static const std::unordered_map<std::type_index, Rules> all{
      {typeid(nn::Linear),
       {"dense", "y = W x{0}. Each output sums all inputs, each times its weight.",
        "δx = {0}ᵀ δy. Each input sums the errors of all the outputs that it fed. Each weight gets the error above it "
        "times the activity below it."}},
      {typeid(nn::Conv2d),
       {"convolution", "y = W ∗ x{0}. Each output sums one patch of the input, and all places share the weights.",
        "δx = {0} ∗ᵀ δy, a transposed convolution. Each error paints its kernel back onto the patch that it came "
        "from."}},
      {typeid(nn::ConvTranspose2d),
       {"transposed convolution", "y = W ∗ᵀ x{0}. Each input paints its kernel onto a patch of the output.",
        "δx = {0} ∗ δy, a convolution. Each input collects the errors of the patch that it painted."}},
      {typeid(nn::BatchNorm),
       {"batch norm", "y = γ (x − μ) / σ + β, with each channel's stored mean μ and deviation σ.",
        "δx = δy γ / σ: one gain for each channel."}},
      {typeid(nn::ReLU),
       {"ReLU", "y = max(x, 0).", "δx = δy where x > 0, and 0 elsewhere. The activity gates the feedback."}},
      {typeid(nn::Sigmoid),
       {"sigmoid", "y = 1 / (1 + exp(−x)).", "δx = δy y (1 − y). A saturated unit passes little."}},
      {typeid(nn::Tanh), {"tanh", "y = tanh x.", "δx = δy (1 − y²). A saturated unit passes little."}},
      {typeid(nn::MaxPool2d),
       {"max pool", "y is the largest value of each window.", "Each window's winner gets all of its error."}},
      {typeid(nn::AvgPool2d),
       {"average pool", "y is the mean of each window.", "Each window shares its error out equally."}},
      {typeid(nn::GlobalAvgPool2d),
       {"global average", "y is the mean of each channel.", "Each channel shares its error out equally."}},
      {typeid(nn::Flatten), {"flatten", "The same values, in one row.", "The same errors, back in their places."}},
      {typeid(nn::Dropout), {"dropout", "y = x, since dropout acts only in training.", "δx = δy."}},
      {typeid(nn::Identity), {"identity", "y = x.", "δx = δy."}},
      {typeid(nn::Residual),
       {"residual block", "y = max(branch(x) + shortcut(x), 0).",
        "Where y > 0, δy goes down both the branch and the shortcut, and δx is the sum of what arrives."}},
      {typeid(nn::Sequential),
       {"layers in a row", "Each part takes the output of the one before.",
        "The parts' backward rules, from the last to the first."}}};
  return all;
}

/// A layer of the user's own is known only by the ops that it recorded.
inline Rules rules_of(const nn::Module& layer, const std::vector<std::string>& ops = {}) {
  if (typeid(layer) == typeid(nn::Sequential) && layer.children().size() == 1)
    return rules_of(*layer.children()[0].layer, ops);
  const auto found = known_rules().find(typeid(layer));
  if (found == known_rules().end()) {
    return {"your own layer", std::format("Its ops: {}.", joined(ops)),
            std::format("Their backward rules, from the last to the first: {}.",
                        joined(std::vector(ops.rbegin(), ops.rend())))};
  }
  const auto* const weighted = dynamic_cast<const nn::Weighted*>(&layer);
  const bool own_feedback = weighted != nullptr && weighted->feedback().defined();
  Rules rules = found->second;
  const char* const bias = weighted != nullptr && weighted->bias().defined() ? " + b" : "";
  const char* const back = own_feedback ? "B" : "W";
  rules.forward = std::vformat(rules.forward, std::make_format_args(bias));
  rules.backward = std::vformat(rules.backward, std::make_format_args(back));
  if (own_feedback) rules.backward += " B is this layer's feedback weight, which stands in for W.";
  return rules;
}

inline Rules rules_of(const Station& station) {
  if (station.layer != nullptr) return rules_of(*station.layer, station.ops);
  return {"input", "Activity starts here.",
          "Feedback ends here. It says how each value would have to change to change the number at the top."};
}

}  // namespace gestalt::explanation
