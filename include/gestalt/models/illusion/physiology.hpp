#pragma once

// The experiments of the neuroscience that the paper cites, done on the network: recording from early units while a
// contour forms (Lee and Nguyen 2001), and silencing feedback (Pak et al. 2019).

#include <gestalt/models/illusion/stimuli/kanizsa.hpp>

#include <algorithm>
#include <cmath>
#include <vector>

namespace gestalt::illusion {

/// The first layer's units, after their ReLU.
inline Tensor first_layer(const resnet::Classifier& classifier, const Tensor& pictures) {
  return classifier.up_to("relu")(pictures).detach().to(pictures.device());
}

/// The channels of the first layer that prefer horizontal stripes, and those that prefer vertical ones.
struct TunedUnits {
  std::vector<Index> horizontal, vertical;

  /// As in a laboratory, this is found with gratings, and without a look at the illusion. A unit counts if its best
  /// orientation is within 22.5 degrees of one of the two, and drives it at least twice as much as the other.
  explicit TunedUnits(const resnet::Classifier& classifier) {
    constexpr Index orientations = 8;
    std::vector<Tensor> drives;
    for (Index i = 0; i < orientations; ++i) {
      std::vector<Tensor> gratings;
      for (const double period : {3.3, 5.3, 8.3}) {  // no whole numbers, so that the places see all phases
        gratings.push_back(paint(32, [&, turn = Turn(0.5 * static_cast<double>(i) / orientations)](Point at) {
          return grey(0.5 + 0.25 * std::sin(2 * std::numbers::pi * at.turned(turn).y / period));
        }));
      }
      const Tensor change =
          first_layer(classifier, stack(gratings)) - first_layer(classifier, full({1, 3, 32, 32}, 0.5));
      drives.push_back(mean(abs(slice(slice(change, 2, 2, 14), 3, 2, 14)), {0, 2, 3}));
    }
    const Tensor tuning = stack(drives), best = argmax(tuning, 0);
    for (Index unit = 0; unit < tuning.size(1); ++unit) {
      const auto prefers = [&](Index own, Index other) {
        const Index off = (static_cast<Index>(best.at({unit})) - own + orientations + 1) % orientations;
        return off <= 2 && tuning.at({own, unit}) > 2 * tuning.at({other, unit});
      };
      if (prefers(0, orientations / 2)) horizontal.push_back(unit);
      if (prefers(orientations / 2, 0)) vertical.push_back(unit);
    }
    require(!horizontal.empty() && !vertical.empty(), "this network's first layer has no units tuned to orientation");
  }
};

/// 1 for the given channels, and 0 for the others, as [channels, 1, 1].
inline Tensor channel_mask(Index channels, const std::vector<Index>& chosen) {
  return generate({channels, 1, 1}, float32, [&](Index c) { return std::ranges::count(chosen, c); });
}

/// What is recorded at the middles of a square's sides, for each step from 0 on, and in each step for each seed.
struct Recording {
  /// The step in luminance across the side.
  std::vector<Numbers> contour;
  /// The mean response of units whose preferred orientation runs along the side, and across it, above that to a blank
  /// picture. Each unit is of one kind at two sides, and of the other at the other two.
  std::vector<Numbers> along, across;
};

inline Recording record_sides(const resnet::Classifier& classifier, const Preset& preset, const Figure& figure,
                              const Tensor& stimulus, const std::vector<std::uint64_t>& seeds) {
  const TunedUnits units(classifier);
  const Tensor blank = first_layer(classifier, full({1, 3, figure.size, figure.size}, figure.background));
  const auto response = [&](const Tensor& activity, const std::vector<Index>& channels, Point to_side) {
    const Tensor map =
        sum(activity * channel_mask(activity.size(0), channels), {0}) / static_cast<double>(channels.size());
    const auto at_side = [&](Point place) {
      return mean_over(
          map, [&](Point at) { return (Point{2 * at.x - 0.5, 2 * at.y - 0.5} - place).length() < 1.7; });  // stride 2
    };
    return (at_side(figure.middle() + to_side) + at_side(figure.middle() - to_side)) / 4;
  };
  Recording recording;
  const auto keep = [&](Index /*step*/, const Tensor& pictures, const Tensor& /*feedback*/) {
    const Tensor activities = first_layer(classifier, pictures) - blank;
    const Point up{0, figure.half()}, aside{figure.half(), 0};
    Numbers &contour = recording.contour.emplace_back(), &along = recording.along.emplace_back(),
            &across = recording.across.emplace_back();
    for (Index i = 0; i < pictures.size(0); ++i) {
      const Tensor activity = entry_of(activities, i);
      contour.push_back(mean_of(Polygon{figure}.steps_at_sides(luminance(entry_of(pictures, i)))));
      along.push_back(response(activity, units.horizontal, up) + response(activity, units.vertical, aside));
      across.push_back(response(activity, units.vertical, up) + response(activity, units.horizontal, aside));
    }
  };
  const Tensor stimuli = stack(std::vector(seeds.size(), stimulus));
  keep(0, stimuli, {});
  infer(pathway_of(classifier, preset.stage), stimuli, preset.settings, seeds, keep);
  return recording;
}

/// The square that Kanizsa's figure suggests, really there: the same edges, but without their gaps.
inline Tensor real_square(const Figure& figure) {
  return paint(figure.size,
               inked(figure, [=](Point p) { return std::max(std::abs(p.x), std::abs(p.y)) > figure.half(); }));
}

/// A layer's channels, from the one that carries the most error while these stimuli are perceived to the least.
inline std::vector<Index> channels_by_error(const resnet::Classifier& classifier, const Preset& preset,
                                            const std::string& layer, const Tensor& stimuli, std::uint64_t seed) {
  const nn::Probe probe(classifier.network, layer);
  Tensor total = full({}, 0);
  infer(pathway_of(classifier, preset.stage), stimuli, preset.settings, {seed},
        [&](Index, const Tensor&, const Tensor&) {
          const Tensor passed = probe.error() * greater(probe.activation(), full({}, 0));  // a silent unit passes none
          total = total + sum(square(passed / (lengths_of(passed) + 1e-30)), {0, 2, 3});
        });
  std::vector<Index> order = counting(total.size(0));
  std::ranges::stable_sort(order, {}, [&](Index channel) { return -total.at({channel}); });
  return order;
}

}  // namespace gestalt::illusion
