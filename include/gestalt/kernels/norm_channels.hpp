#pragma once

// Batch norm's algebra. The passes over memory on either side of it are in reference/norm.hpp.

#include <gestalt/core/device.hpp>
#include <gestalt/core/shape.hpp>

#include <cmath>

namespace gestalt::kernels {

/// For each channel, batch norm's way from the moments of x to the Normal that it applies.
template <class T>
struct NormForward {
  const T* weight;                // null: 1
  T *running_mean, *running_var;  // in training, either may be null
  T *mean, *inverse_deviation, *scale;
  T epsilon;
  T keep, momentum;  // 1 - momentum, and momentum
  T unbias;          // rows / (rows - 1), as in PyTorch

  GESTALT_ANYWHERE void use_batch(Index c, T batch_mean, T variance) const {
    if (running_mean) running_mean[c] = running_mean[c] * keep + batch_mean * momentum;
    if (running_var) running_var[c] = running_var[c] * keep + variance * unbias * momentum;
    use(c, batch_mean, variance);
  }

  GESTALT_ANYWHERE void use_running(Index c) const { use(c, running_mean[c], running_var[c]); }

  GESTALT_ANYWHERE void use(Index c, T centre, T variance) const {
    mean[c] = centre;
    inverse_deviation[c] = 1 / std::sqrt(variance + epsilon);
    scale[c] = weight ? weight[c] * inverse_deviation[c] : inverse_deviation[c];
  }
};

/// For each channel, the way from the sums of dy and of dy * (x - mean) to all of batch norm's gradients.
template <class T>
struct NormBackward {
  const T *mean, *inverse_deviation;
  T *to_weight, *to_bias;
  T *offset, *slope;  // dx = (dy - offset - slope * (x - mean)) * scale
  T share;            // 1 / rows
  bool training;

  GESTALT_ANYWHERE void use(Index c, T sum, T product) const {
    to_bias[c] = sum;
    to_weight[c] = product * inverse_deviation[c];
    // In training, x also moved the mean and the variance. That takes from the error its own mean, and its part
    // along the normalised x.
    offset[c] = training ? sum * share : 0;
    slope[c] = training ? to_weight[c] * inverse_deviation[c] * share : 0;
  }
};

}  // namespace gestalt::kernels
