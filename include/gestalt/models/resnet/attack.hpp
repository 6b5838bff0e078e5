#pragma once

// The L2 attack of Madry et al. (2018): feedback to the input, used to make a picture harder.

#include <gestalt/gestalt.hpp>

#include <functional>

namespace gestalt::resnet {

struct Attack {
  /// How far each picture may move, as the Euclidean length over all its pixels, which run from 0 to 1.
  double radius = 1;
  /// One step goes the whole radius. Several (projected gradient descent) go 2.5 radii in all.
  Index steps = 1;
};

/// Each picture of a batch, scaled to length 1.
inline Tensor unit_length(const Tensor& pictures) {
  return pictures * (1 / (norm(pictures, {1, 2, 3}, keep_axes) + 1e-10));
}

/// Pictures near the given ones on which the classifier's loss is as high as the attack can make it.
inline Tensor attack(const std::function<Tensor(const Tensor&)>& classify, const Tensor& pictures, const Tensor& labels,
                     const Attack& settings) {
  require(settings.radius >= 0 && settings.steps > 0, "attack: needs a radius of 0 or more and at least one step, got ",
          settings.radius, " and ", settings.steps);
  if (settings.radius == 0) return pictures.detach();
  const Tensor original = pictures.detach();
  const double step_length =
      settings.steps == 1 ? settings.radius : 2.5 * settings.radius / static_cast<double>(settings.steps);
  Tensor x = original;
  for (Index step = 0; step < settings.steps; ++step) {
    const Tensor probe = x.detach().requires_grad();
    const Tensor loss = cross_entropy(classify(probe), labels, {.reduction = Reduction::Sum});
    x = x + step_length * unit_length(grad(loss, {probe})[0]);
    if (settings.steps > 1) {
      const Tensor change = x - original;
      x = original + change * clamp(settings.radius / (norm(change, {1, 2, 3}, keep_axes) + 1e-10), 0, 1);
    }
    x = clamp(x, 0, 1);
  }
  return x;
}

}  // namespace gestalt::resnet
