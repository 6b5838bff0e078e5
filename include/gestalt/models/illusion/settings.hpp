#pragma once

#include <gestalt/core/error.hpp>
#include <gestalt/core/shape.hpp>

#include <string>
#include <vector>

namespace gestalt::illusion {

/// What inference climbs. objective.hpp defines each.
enum class Objective { Sensory, Confidence, Target };

enum class Distance { Absolute, Squared };

/// docs/illusion.md says how the defaults were chosen.
struct Settings {
  Index steps = 40;
  /// The Euclidean length of each step, for 64 x 64 pixels. It grows with the picture's side.
  double step = 0.4;
  /// The deviation of the noise that each step adds to each pixel.
  double diffusion = 0.003;
  /// The sensory objective's reference is the activity for the stimulus with noise of this deviation.
  double noise = 0.05;
  Distance distance = Distance::Squared;
  Objective objective = Objective::Sensory;
  /// The class that the target objective moves towards.
  Index target = 0;
  /// No pixel moves further than this from the stimulus. From 1 on there is no limit.
  double radius = 1;
  /// A picture stops early once 10 steps add less than this share to the objective's rise so far.
  double tolerance = 0;

  void check() const {
    require(0 <= steps && steps <= 100'000, "infer: needs 0 to 100000 steps, got ", steps);
    for (const double amount : {step, diffusion, noise, radius}) {
      require(0 <= amount && amount <= 100, "infer: needs a step, diffusion, noise and radius from 0 to 100, got ",
              amount);
    }
    require(0 <= tolerance && tolerance < 1, "infer: needs a tolerance from 0 to under 1, got ", tolerance);
  }
};

/// Settings, with the way to use the network that goes with them.
struct Preset {
  std::string name;
  std::string stage = "layer3";
  Settings settings{};
  bool normalize = true;
};

/// Those of Toosi and Miller's public code, for a robust ResNet-50 that sees pixels without its input normalisation.
inline std::vector<Preset> authors_presets() {
  const auto preset = [](const char* name, const char* stage, double noise, double step_at_224, double diffusion,
                         Index steps, Objective objective = Objective::Sensory) {
    return Preset{name, stage, {steps, step_at_224 * 64 / 224, diffusion, noise, Distance::Squared, objective}, false};
  };
  return {preset("kanizsa", "fc", 0.1, 0.5, 0.003, 100),
          preset("kanizsa-confidence", "fc", 0, 0.5, 0.003, 500, Objective::Confidence),
          preset("rubin", "layer4", 0.5, 0.2, 0.01, 200),
          preset("neon", "layer3", 0.8, 1, 0.003, 100),
          preset("ehrenstein", "layer3", 0.5, 0.8, 0.005, 100),
          preset("cornsweet", "layer3", 0.5, 0.8, 0.005, 50),
          preset("texture", "layer3", 0.1, 0.5, 0.003, 100),
          preset("confetti", "layer3", 0.1, 0.5, 0.003, 100),
          preset("grouping-colour", "layer3", 0.1, 1, 0.005, 100),
          preset("grouping-continuity", "layer3", 0.1, 0.4, 0.005, 100)};
}

/// Ours, for the shipped networks. Every stimulus but Rubin's gets the settings that were chosen for Kanizsa's.
inline Preset our_preset(const std::string& stimulus, const std::string& state = "pixels") {
  Preset preset{"ours"};
  // From layer3, the object network cuts through the vase's stem.
  if (stimulus == "rubin")
    preset = {"ours", "layer2", {.steps = 60, .step = 0.2, .noise = 0.1, .distance = Distance::Absolute}};
  // A layer can move in many directions that no picture would cause, so it needs longer steps.
  if (state != "pixels") preset.settings.step *= 3;
  return preset;
}

}  // namespace gestalt::illusion
