#pragma once

// Generative perceptual inference (Toosi and Miller 2024). A frozen network looks at a stimulus, and the error at
// one of its stages flows back through the backprop pathway. That feedback changes the picture, or the activity of
// an early layer, and not the weights.

#include <gestalt/models/illusion/objective.hpp>
#include <gestalt/models/illusion/pathway.hpp>

#include <cmath>
#include <deque>
#include <list>

namespace gestalt::illusion {

/// Sees the states after each step, counted from 1, and the feedback that led to them.
using Observer = std::function<void(Index step, const Tensor& states, const Tensor& feedback)>;

/// One stream of noise for each picture of a batch, or one for them all.
class Noise {
 public:
  explicit Noise(const std::vector<std::uint64_t>& seeds) {
    for (const std::uint64_t seed : seeds) streams_.push_back({seed});
  }

  Tensor like(const Tensor& batch) {
    std::vector<Tensor> draws;
    for (Random& random : streams_)
      draws.push_back(randn({batch.size(1), batch.size(2), batch.size(3)}, batch.dtype(), random));
    return stack(draws).to(batch.device());
  }

 private:
  std::vector<Random> streams_;
};

inline Tensor lengths_of(const Tensor& batch) { return norm(batch, {1, 2, 3}, keep_axes); }

/// Steps have a fixed length, so a state never comes to rest. Its objective does.
class Convergence {
 public:
  explicit Convergence(double tolerance) : tolerance_(tolerance) {}

  /// Takes each picture's latest height. Returns 1 for those that go on, and 0 for those that have converged.
  Tensor going_on(const Tensor& heights) {
    if (recent_.empty()) first_ = heights, going_on_ = ones_like(heights);
    recent_.push_back(heights);
    if (recent_.size() > window) {
      going_on_ = going_on_ * greater(heights - recent_.front(), tolerance_ * abs(heights - first_));
      recent_.pop_front();
    }
    return reshape(going_on_, {heights.size(0), 1, 1, 1});
  }

 private:
  static constexpr std::size_t window = 10;
  double tolerance_;
  Tensor first_, going_on_;
  std::deque<Tensor> recent_;
};

/// One pass up and one pass down.
struct Sweep {
  Tensor heights, feedback;

  Sweep(const Encoder& encode, const Height& objective, const Tensor& states, const std::vector<Lesion>& lesions = {}) {
    std::list<nn::Probe> probes;
    for (const Lesion& lesion : lesions) {
      probes.emplace_back(lesion.network, lesion.layer).change_error([&](const Tensor& error) {
        return error * lesion.gain;
      });
    }
    const Tensor input = states.detach().requires_grad(), climbed = objective(encode(input));
    feedback = grad(sum(climbed), {input})[0];
    heights = climbed.detach();
  }
};

/// Returns the last states for stimuli [batch, 3, H, W] in 0 to 1. With a single seed all get the same noise, so a
/// figure and its controls differ in nothing else. The result, and what `observe` sees, are on the stimuli's device.
inline Tensor infer(const Pathway& pathway, const Tensor& stimuli, const Settings& settings,
                    const std::vector<std::uint64_t>& seeds, const Observer& observe = {}) {
  settings.check();
  require(stimuli.rank() == 4 && stimuli.elements() > 0, "infer: needs stimuli of shape [batch, 3, H, W], got ",
          stimuli.shape());
  require(seeds.size() == 1 || std::ssize(seeds) == stimuli.size(0), "infer: needs one seed, or one for each of ",
          stimuli.size(0), " stimuli, got ", seeds.size());
  const Tensor start = pathway.state_of(stimuli).detach();
  require(start.rank() == 4, "infer: the state needs to be a map, such as the pixels or an early layer, got shape ",
          start.shape());
  Noise noise(seeds);
  const Tensor pixel_noise = noise.like(stimuli);
  const auto state_with = [&](double deviation) {
    return pathway.state_of(stimuli + deviation * pixel_noise).detach();
  };
  const Height objective =
      objective_for(settings, [&](double deviation) { return pathway.above(state_with(deviation)).detach(); });

  // The settings are for pixels. A layer's activity moves as far as it would if the pixels moved so by noise.
  const Tensor gain =
      pathway.below ? lengths_of(state_with(0.05) - start) / lengths_of(0.05 * pixel_noise) : scalar_like(start, 1);
  const Tensor step = gain * (settings.step * std::sqrt(static_cast<double>(stimuli.size(2) * stimuli.size(3))) / 64);
  const Tensor unit = gain * std::sqrt(static_cast<double>(stimuli.elements()) / static_cast<double>(start.elements()));

  Convergence convergence(settings.tolerance);
  Tensor x = start;
  for (Index i = 1; i <= settings.steps; ++i) {
    const Sweep intact(pathway.above, objective, x);
    const Tensor feedback =
        pathway.lesions.empty() ? intact.feedback : Sweep(pathway.above, objective, x, pathway.lesions).feedback;
    // Divided by its own length, weakened feedback would be as strong as before.
    Tensor next =
        x + feedback * (step / (lengths_of(intact.feedback) + 1e-10)) + settings.diffusion * unit * noise.like(x);
    if (settings.radius < 1)
      next = minimum(maximum(next, start - settings.radius * unit), start + settings.radius * unit);
    if (settings.tolerance > 0) {
      const Tensor going_on = convergence.going_on(intact.heights);
      if (sum(going_on).item() == 0) break;
      next = where(going_on, next, x);
    }
    x = clamp(next, pathway.lowest, pathway.highest);
    if (observe) observe(i, x.to(stimuli.device()), feedback.to(stimuli.device()));
  }
  return x.to(stimuli.device());
}

}  // namespace gestalt::illusion
