#pragma once

// What each phase of training minimises, on one batch of lessons.

#include <gestalt/models/attention/lessons.hpp>
#include <gestalt/models/attention/paper.hpp>
#include <gestalt/models/attention/wide.hpp>

namespace gestalt::attention {

/// The autoencoder must draw digits, and must not lose what a mixture holds.
inline Tensor autoencoder_loss(const PaperNetwork& network, const Lessons& lessons) {
  const Tensor pictures = concatenate({lessons.mixture(), slice(lessons.digit, 0, 0, lessons.digit.size(0) / 2)});
  return binary_cross_entropy_with_logits(network.decoder(network.encoder(pictures)), pictures);
}

/// The paper's two L1 losses, on the code and on the picture.
inline Tensor selector_loss(const PaperNetwork& network, const Lessons& lessons, const Tensor& target,
                            double code_weight) {
  const Tensor code = network.select_code(network.encoder(lessons.mixture()), lessons.goals);
  return code_weight * l1_loss(code, network.encoder(target)) + l1_loss(network.draw(code), target);
}

/// Each digit's presence is a question of its own, with no softmax. A goal that is not there selects nothing.
inline Tensor look_loss(const Look& look, const Look::Seen& seen, const Lessons& lessons, const Tensor& mixture) {
  const Tensor selected = mixture * look.gain(seen, lessons.goals);
  return goal_count * binary_cross_entropy_with_logits(seen.support(), lessons.present) +
         50 * l1_loss(selected, lessons.digit * lessons.goal_is_there());
}

inline Tensor first_look_loss(const WideNetwork& network, const Lessons& lessons) {
  const Tensor mixture = lessons.mixture();
  return look_loss(network.first, network.first.see(mixture), lessons, mixture);
}

namespace detail {

/// Shares from 0 to 1 that vary smoothly over each picture, around sigmoid(centre).
inline Tensor blotches(const Shape& shape, double centre) {
  const Tensor tent = tensor({1, 1, 8, 1}, {1, 3, 5, 7, 7, 5, 3, 1}) / 8;
  const Tensor knots = randn({shape[0], 1, shape[2] / 4 + 1, shape[3] / 4 + 1});
  const Tensor smooth = conv_transpose2d(knots, tent * transpose(tent), {}, {.stride = 4, .padding = 4});
  return sigmoid(4 * smooth + randn({shape[0], 1, 1, 1}) + centre);
}

}  // namespace detail

/// In use, the rival is another digit, imperfectly picked out. Here it has to be the clutter, picked out as badly.
inline Tensor practice_rival(const WideNetwork& network, const Lessons& lessons, const Tensor& mixture) {
  const NoGrad no_grad;
  const Tensor picked = network.glance(mixture).rival;
  const auto distance_to = [&](const Tensor& layer) { return sum(abs(picked - layer), {1, 2, 3}, keep_axes); };
  const Tensor picked_clutter = greater(distance_to(lessons.digit), distance_to(lessons.clutter));
  // Mostly the first stage takes the digit. Then the errors are made up: some clutter is missed, some digit taken.
  const Tensor most_clutter = lessons.clutter * detail::blotches(mixture.shape(), 2.5);
  const Tensor made_up = minimum(mixture, most_clutter + lessons.digit * detail::blotches(mixture.shape(), -3));
  return where(picked_clutter, picked, made_up);
}

inline Tensor second_look_loss(const WideNetwork& network, const Lessons& lessons) {
  const Tensor mixture = lessons.mixture();
  return look_loss(network.second, network.see_past(mixture, practice_rival(network, lessons, mixture)), lessons,
                   mixture);
}

}  // namespace gestalt::attention
