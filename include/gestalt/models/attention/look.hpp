#pragma once

// One look at a picture. Going up, it finds evidence for each digit, anywhere. Going down, the goal sets the gain of
// each channel, and at the bottom of each pixel. It is all convolutions, so any canvas of whole 8x8 cells will do.

#include <gestalt/models/attention/selection.hpp>

namespace gestalt::attention {

namespace detail {

inline void add_normed_conv(nn::Sequential& layers, Index inputs, Index outputs, Index kernel, Index stride) {
  layers.add(nn::Conv2d(inputs, outputs, kernel, {.stride = stride, .padding = 1, .bias = false}));
  layers.add(nn::BatchNorm(outputs));
}

/// Halves the map, and works on it with residual blocks, or with one plain convolution if there are none.
inline nn::Sequential step_up(Index inputs, Index outputs, Index kernel, Index blocks) {
  nn::Sequential layers;
  add_normed_conv(layers, inputs, outputs, kernel, 2);
  layers.add(nn::ReLU());
  for (Index block = 0; block < blocks; ++block) {
    nn::Sequential branch;
    add_normed_conv(branch, outputs, outputs, 3, 1);
    add_normed_conv(branch.add(nn::ReLU()), outputs, outputs, 3, 1);
    layers.add(nn::Residual(branch));
  }
  if (blocks == 0) add_normed_conv(layers, outputs, outputs, 3, 1), layers.add(nn::ReLU());
  return layers;
}

/// Works on a map with a few convolutions, and doubles it.
inline nn::Sequential step_down(Index inputs, Index outputs, Index convolutions) {
  nn::Sequential layers;
  for (Index i = 0; i < convolutions; ++i) layers.add(nn::Conv2d(inputs, inputs, 3, {.padding = 1})).add(nn::ReLU());
  return layers.add(nn::ConvTranspose2d(inputs, outputs, 4, {.stride = 2, .padding = 1}));
}

/// relu(layers(x) + beside), with the sum and the ReLU inside the last layer's kernel.
inline Tensor meet(const nn::Sequential& layers, const Tensor& x, const Tensor& beside) {
  return nn::FusedChain(layers.children(), {.residual = beside, .relu = true}).run(x);
}

}  // namespace detail

class Look : public nn::Module {
 public:
  static constexpr Index cell = 8;

  /// What the way up hands to the way down, at 1/2, 1/4 and 1/8 of the picture's side. No goal has acted on it.
  struct Seen {
    Tensor fine, middle, coarse;
    Tensor evidence;  // N x 10 x H/8 x W/8: the log odds of each digit, in each cell

    /// N x 10: the log odds of each digit, anywhere.
    Tensor support() const {
      const Tensor cells = reshape(evidence, {evidence.size(0), goal_count, evidence.size(2) * evidence.size(3)});
      const Tensor largest = max(cells.detach(), 2, keep_axes);  // keeps exp from overflowing
      return flatten(largest + log(sum(exp(cells - largest), {2}, keep_axes)));
    }
  };

  explicit Look(Index inputs) : up_fine_(add_child("up_fine", detail::step_up(inputs, 32, 4, 0))) {
    if (!nn::SkipInitialization::active()) evidence_.bias().assign(full({goal_count}, -3));  // most cells hold nothing
  }

  Seen see(const Tensor& input) const {
    const Tensor fine = up_fine_(input), middle = up_middle_(fine), coarse = up_coarse_(middle);
    return {across_fine_(fine), across_middle_(middle), across_coarse_(coarse), evidence_(coarse)};
  }

  /// N x 1 x H x W: the share of each pixel's ink that belongs to its picture's goal. One goal may serve all.
  Tensor gain(const Seen& seen, const Tensor& goals) const {
    const Tensor goal = reshape(one_hot(goals, goal_count, seen.coarse.dtype()), {-1, goal_count, 1, 1}),
                 loud = 3 * goal;
    const Tensor where = sigmoid(sum(seen.evidence * goal, {1}, keep_axes) / 2 + 1);
    const Tensor coarse = relu(seen.coarse * (1 + coarse_gain_(loud)) + coarse_bias_(loud) + from_evidence_(where));
    const Tensor middle = detail::meet(down_coarse_, coarse, seen.middle * (1 + middle_gain_(loud)));
    return sigmoid(down_fine_(detail::meet(down_middle_, middle, seen.fine)));
  }

 protected:
  Tensor forward(const Tensor& input) const override { return see(input).support(); }

 private:
  nn::Sequential up_fine_;
  nn::Sequential up_middle_ = add_child("up_middle", detail::step_up(32, 64, 4, 1));
  nn::Sequential up_coarse_ = add_child("up_coarse", detail::step_up(64, 128, 3, 1));
  nn::Conv2d evidence_ = add_child("evidence", nn::Conv2d(128, goal_count, 1));

  nn::Conv2d across_fine_ = add_child("across_fine", nn::Conv2d(32, 16, 1));
  nn::Conv2d across_middle_ = add_child("across_middle", nn::Conv2d(64, 32, 1));
  nn::Conv2d across_coarse_ = add_child("across_coarse", nn::Conv2d(128, 64, 1));

  nn::Conv2d from_evidence_ = add_child("from_evidence", nn::Conv2d(1, 64, 1));
  nn::Conv2d coarse_gain_ = add_child("coarse_gain", nn::Conv2d(goal_count, 64, 1));
  nn::Conv2d coarse_bias_ = add_child("coarse_bias", nn::Conv2d(goal_count, 64, 1));
  nn::Conv2d middle_gain_ = add_child("middle_gain", nn::Conv2d(goal_count, 32, 1));
  nn::Sequential down_coarse_ = add_child("down_coarse", detail::step_down(64, 32, 1));
  nn::Sequential down_middle_ = add_child("down_middle", detail::step_down(32, 16, 2));
  nn::Sequential down_fine_ = add_child("down_fine", detail::step_down(16, 1, 1));
};

}  // namespace gestalt::attention
