#pragma once

// Generative perceptual inference (Toosi and Miller 2024). A frozen network looks at a stimulus, and the error at
// one of its stages flows back through the backprop pathway. That feedback changes the picture, not the weights.

#include <gestalt/gestalt.hpp>

#include <cmath>
#include <functional>

namespace gestalt::illusion {

enum class Distance { Absolute, Squared };

/// docs/illusion.md says how the defaults were chosen.
struct Settings {
  Index steps = 40;
  /// The Euclidean length of each step, for 64 x 64 pixels. It grows with the picture's side.
  double step = 0.4;
  /// The deviation of the noise that each step adds to each pixel.
  double diffusion = 0.003;
  /// The reference is the activity for the stimulus with noise of this deviation.
  double noise = 0.05;
  Distance distance = Distance::Squared;

  void check() const {
    require(0 <= steps && steps <= 100'000, "infer: needs 0 to 100000 steps, got ", steps);
    for (const double amount : {step, diffusion, noise}) {
      require(0 <= amount && amount <= 100, "infer: needs a step, diffusion and noise from 0 to 100, got ", amount);
    }
  }
};

/// From pictures in 0 to 1 to the activity of the stage that feedback starts from.
using Encoder = std::function<Tensor(const Tensor& pictures)>;

/// Sees the pictures after each step, counted from 1, and the feedback that led to them.
using Observer = std::function<void(Index step, const Tensor& pictures, const Tensor& feedback)>;

/// Returns the percepts of stimuli [batch, 3, H, W]. All of a batch get the same noise, so a figure and its controls
/// differ in nothing else.
inline Tensor infer(const Encoder& encode, const Tensor& stimuli, const Settings& settings, std::uint64_t seed,
                    const Observer& observe = {}) {
  settings.check();
  require(stimuli.rank() == 4 && stimuli.elements() > 0, "infer: needs stimuli of shape [batch, 3, H, W], got ",
          stimuli.shape());
  Random random{seed};
  const auto noise = [&] {
    return randn({stimuli.size(1), stimuli.size(2), stimuli.size(3)}, stimuli.dtype(), random);
  };
  const double step = settings.step * std::sqrt(static_cast<double>(stimuli.size(2) * stimuli.size(3))) / 64;

  Tensor x = stimuli.detach();
  const Tensor reference = encode(x + settings.noise * noise()).detach();
  for (Index i = 1; i <= settings.steps; ++i) {
    const Tensor input = x.detach().requires_grad();
    const Tensor gap = encode(input) - reference;
    const Tensor feedback = grad(sum(settings.distance == Distance::Absolute ? abs(gap) : square(gap)), {input})[0];
    const Tensor length = norm(feedback, {1, 2, 3}, keep_axes) + 1e-10;
    // Uphill: away from the noisy stimulus, and so towards what the network takes a clean one to be.
    x = clamp(x + feedback * (step / length) + settings.diffusion * noise(), 0, 1);
    if (observe) observe(i, x, feedback);
  }
  return x;
}

}  // namespace gestalt::illusion
