#pragma once

// The things that scenes are made of: Fashion-MNIST's first 200 training pictures of each class, as in Han and
// Sereno (2024).

#include <gestalt/data/mnist.hpp>

#include <algorithm>
#include <array>
#include <numeric>
#include <vector>

namespace gestalt::binding {

inline constexpr Index object_side = 28, luminance_levels = 4;

/// Fashion-MNIST's labels.
enum Kind : Index { TShirt, Trouser, Pullover, Dress, Coat, Sandal, Shirt, Sneaker, Bag, AnkleBoot };

struct Object {
  std::array<float, object_side * object_side> pixels;

  /// The mean of all its pixels, the black ones too, from 0 to 1.
  double luminance() const { return std::accumulate(pixels.begin(), pixels.end(), 0.0) / (object_side * object_side); }
  /// The paper's levels end at 1/8, 2/8 and 3/8.
  Index level() const { return std::min(static_cast<Index>(8 * luminance()), luminance_levels - 1); }
};

/// A bag needs a handle, or it has no clear top. The body starts at the first row with 60% as many lit pixels as the
/// fullest. A handle is three rows above that, each with two or more dark pixels between lit ones.
inline bool has_handle(const Object& bag) {
  std::array<Index, object_side> lit{}, gaps{};
  for (Index y = 0; y < object_side; ++y) {
    for (Index x = 0, last = -1; x < object_side; ++x) {
      if (bag.pixels[y * object_side + x] < 0.1F) continue;
      ++lit[y];
      if (last >= 0) gaps[y] += x - last - 1;
      last = x;
    }
  }
  Index open_rows = 0;
  for (Index y = 0; 10 * lit[y] < 6 * std::ranges::max(lit); ++y) open_rows += gaps[y] >= 2 ? 1 : 0;
  return open_rows >= 3;
}

/// For each of some kinds, its objects.
using Wardrobe = std::vector<std::vector<Object>>;

/// The first `count` objects of each kind in Fashion-MNIST's order. Bags without a handle are passed over.
inline Wardrobe choose_objects(const Batch& fashion, const std::vector<Kind>& kinds, Index count = 200) {
  require(fashion.inputs.shape() == Shape{fashion.targets.elements(), 1, object_side, object_side},
          "choose_objects: needs a 28x28 picture for each label, got shape ", fashion.inputs.shape());
  const auto labels = fashion.targets.values<std::int64_t>();
  Wardrobe wardrobe;
  for (const Kind kind : kinds) {
    std::vector<Object>& chosen = wardrobe.emplace_back();
    for (std::size_t i = 0; i < labels.size() && std::ssize(chosen) < count; ++i) {
      if (labels[i] != kind) continue;
      Object object{};
      std::copy_n(&fashion.inputs.values()[i * object.pixels.size()], object.pixels.size(), object.pixels.begin());
      if (kind != Bag || has_handle(object)) chosen.push_back(object);
    }
    require(std::ssize(chosen) == count, "choose_objects: needs ", count, " objects of class ", Index{kind}, ", found ",
            chosen.size());
  }
  return wardrobe;
}

}  // namespace gestalt::binding
