#pragma once

// What a model makes of goals that are not in the picture.

#include <gestalt/models/attention/margins.hpp>
#include <gestalt/models/attention/scenes.hpp>
#include <gestalt/models/attention/selection.hpp>

#include <optional>

namespace gestalt::attention {

/// A reader that owes nothing to the models: it gives the class of the nearest known digit, pixel by pixel.
class NearestDigit {
 public:
  static constexpr Index nothing = goal_count;

  explicit NearestDigit(std::span<const Digit> known)
      : known_(known), rows_(generate({std::ssize(known) + 1, glyph_pixels}, float32, [&](Index i) {
          return i / glyph_pixels < std::ssize(known) ? known[i / glyph_pixels].glyph[i % glyph_pixels]
                                                      : 0;  // and a blank
        })) {}

  /// One class for each channel of N x C x H x W centred digits; `nothing` where a blank is nearest.
  std::vector<Index> operator()(const Tensor& pictures) const {
    const Tensor middles = Margins({pictures.size(2), pictures.size(3)}, glyph_side).add(pictures);
    const Tensor nearest = argmax(linear(reshape(middles, {-1, glyph_pixels}), rows_, sum(square(rows_), {1}) / -2));
    std::vector<Index> classes;
    for (const Index row : nearest.values<std::int64_t>())
      classes.push_back(row < std::ssize(known_) ? known_[row].label : nothing);
    return classes;
  }

 private:
  std::span<const Digit> known_;
  Tensor rows_;
};

/// Means over the selections of some goals.
struct Sightings {
  double seen = 0;                    // the share that the reader takes for the goal's digit
  double ink = 0;                     // in whole pixels
  double on_ink = 0;                  // the share of that ink which the picture also has
  std::optional<double> supported{};  // the share that the model gives better than even odds
};

/// `present` chooses between the goals that are in each scene and those that are not.
inline Sightings count_sightings(const Scenes& scenes, const Selections& selections, const NearestDigit& reader,
                                 bool present) {
  const Index count = scenes.labels.size(0), digits = scenes.labels.size(1);
  const Tensor there =
      sum(reshape(one_hot(reshape(scenes.labels, {-1}), goal_count), {count, digits, goal_count}), {1});
  const Tensor chosen = present ? there : 1 - there;
  const auto mean_of = [&](const Tensor& values) { return (sum(values * chosen) / sum(chosen)).item(); };
  const std::vector<Index> read = reader(selections.selected);
  Sightings means{mean_of(generate(chosen.shape(), float32, [&](Index i) { return read[i] == i % goal_count; })),
                  mean_of(sum(selections.selected, {2, 3}))};
  means.on_ink = mean_of(sum(minimum(selections.selected, scenes.pictures), {2, 3})) / means.ink;
  if (selections.support.defined()) means.supported = mean_of(greater(selections.support, full({}, 0)));
  return means;
}

}  // namespace gestalt::attention
