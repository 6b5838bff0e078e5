#pragma once

// A network that has only ever seen one digit at a time learns that a clear 3 rules out a 7. So this one has two
// stages, each with its own weights. The first picks out whichever digit is clearest. The second gets the picture,
// and the picture without that rival, and looks there for the goal. Activity passes each stage once.

#include <gestalt/models/attention/look.hpp>
#include <gestalt/models/attention/margins.hpp>

namespace gestalt::attention {

class WideNetwork : public nn::Module {
 public:
  Look first = add_child("first", Look(1));
  Look second = add_child("second", Look(2));

  struct Glance {
    Tensor support;  // N x 10
    Tensor winner;   // N: the best supported goal
    Tensor rival;    // N x 1 x H x W: its selection
  };

  Glance glance(const Tensor& pictures) const {
    const Look::Seen seen = first.see(pictures);
    const Tensor support = seen.support(), winner = argmax(support);
    return {support, winner, pictures * first.gain(seen, winner)};
  }

  Look::Seen see_past(const Tensor& pictures, const Tensor& rival) const {
    return second.see(concatenate({pictures, pictures - rival}, 1));
  }

  Selections attend(const Tensor& pictures) const {
    const Margins margins = whole_cells(pictures);
    const Tensor canvas = margins.add(pictures);
    const auto [first_support, winner, rival] = glance(canvas);
    const Look::Seen seen = see_past(canvas, rival);
    const Tensor won = one_hot(winner, goal_count, pictures.dtype());
    const Tensor selected = where(reshape(won, {won.size(0), goal_count, 1, 1}), rival, select(second, seen, canvas));
    return {margins.remove(selected), where(won, first_support, (first_support + seen.support()) / 2)};
  }

  /// The control for the second stage: every goal is put to the first.
  Selections attend_once(const Tensor& pictures) const {
    const Margins margins = whole_cells(pictures);
    const Tensor canvas = margins.add(pictures);
    const Look::Seen seen = first.see(canvas);
    return {margins.remove(select(first, seen, canvas)), seen.support()};
  }

 protected:
  Tensor forward(const Tensor& pictures) const override { return attend(pictures).selected; }

 private:
  /// At least the 32x32 of training.
  static Margins whole_cells(const Tensor& pictures) {
    const auto fit = [&](Index axis) { return std::max<Index>(round_up(pictures.size(axis), Look::cell), 32); };
    return {{pictures.size(2), pictures.size(3)}, {fit(2), fit(3)}};
  }

  static Tensor select(const Look& look, const Look::Seen& seen, const Tensor& canvas) {
    return canvas * under_each_goal([&](Index goal) { return look.gain(seen, tensor<std::int64_t>({1}, {goal})); });
  }
};

}  // namespace gestalt::attention
