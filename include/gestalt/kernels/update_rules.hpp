#pragma once

// What an optimiser does to one weight, or to one vector of them.

#include <gestalt/core/device.hpp>

#include <cmath>

namespace gestalt::kernels {

template <class T>
struct SgdStep {
  T rate, momentum, weight_decay;
  bool nesterov;

  template <class V>
  GESTALT_ANYWHERE void apply(const V& gradient, V& velocity, V& weight) const {
    const V g = gradient + weight_decay * weight;
    velocity = momentum * velocity + g;
    weight = weight - rate * (nesterov ? g + momentum * velocity : velocity);
  }
};

template <class T>
struct AdamStep {
  T rate;          // divided by the first moment's bias correction
  T gain1, gain2;  // 1 - beta
  T unbias2;       // 1 / sqrt(1 - beta2^t)
  T epsilon;
  T l2;      // Adam's weight decay joins the gradient
  T shrink;  // AdamW's multiplies the weight

  template <class V>
  GESTALT_ANYWHERE void apply(const V& gradient, V& mean, V& square, V& weight) const {
    using std::sqrt;
    const V g = gradient + l2 * weight;
    mean += gain1 * (g - mean);
    square += gain2 * (g * g - square);
    weight = shrink * weight - rate * mean / (sqrt(square) * unbias2 + epsilon);
  }
};

}  // namespace gestalt::kernels
