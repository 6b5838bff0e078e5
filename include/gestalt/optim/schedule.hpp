#pragma once

#include <gestalt/core/error.hpp>

#include <cmath>
#include <functional>
#include <numbers>

namespace gestalt::optim {

/// From the share of training that is done (0 to 1) to the factor on the learning rate.
using Schedule = std::function<double(double done)>;

inline Schedule constant() {
  return [](double) { return 1.0; };
}

/// From 1 down to 0 along half a cosine.
inline Schedule cosine() {
  return [](double done) { return (1 + std::cos(std::numbers::pi * done)) / 2; };
}

/// From 1 down to 0 in a straight line.
inline Schedule linear_decay() {
  return [](double done) { return 1 - done; };
}

/// Multiplies by `factor` each time another `share` of training is done.
inline Schedule step_decay(double share, double factor) {
  require(share > 0 && factor > 0, "step_decay: needs a share and a factor above 0, got ", share, " and ", factor);
  return [=](double done) { return std::pow(factor, std::floor(done / share)); };
}

/// Rises from a twenty-fifth to 1 in a straight line over the first `share`, and follows `then` for the rest.
inline Schedule warm_up(double share, const Schedule& then) {
  require(0 <= share && share < 1, "warm_up: needs a share from 0 to below 1, got ", share);
  return [=](double done) {
    return done < share ? std::lerp(0.04, 1.0, done / share) : then((done - share) / (1 - share));
  };
}

/// Up, then down along a cosine. Unlike PyTorch's OneCycleLR, it leaves the momentum alone.
inline Schedule one_cycle(double rising_share = 0.3) { return warm_up(rising_share, cosine()); }

}  // namespace gestalt::optim
