#pragma once

// A scene is a few objects on a black grid. Each has an identity, a luminance, an orientation and a location.

#include <gestalt/core/random.hpp>
#include <gestalt/models/binding/objects.hpp>

#include <span>
#include <vector>

namespace gestalt::binding {

enum Attribute { Identity, Luminance, Orientation, Location };
inline constexpr std::array all_attributes{Identity, Luminance, Orientation, Location};

struct Design {
  std::vector<Kind> kinds{TShirt, Trouser, Sandal, Bag};
  Index objects = 3;
  Index grid = 3;  // cells on a side
  bool corners_only = false;
  /// No two objects of a scene have the same value of any attribute.
  bool no_shared_values = false;
  Index scenes = 6000;

  /// Cells lie a whole number of the pathways' pooling strides apart, so that an object looks the same in each.
  static constexpr Index margin = 8, pitch = 48;
  Index side() const { return pitch * grid - 4; }

  void check() const {
    require(1 <= grid && grid <= 16, "a design needs a grid of 1 to 16 cells a side, got ", grid);
    const Index cells = corners_only && grid > 1 ? 4 : grid * grid;
    require(1 <= objects && objects <= cells, "cannot put ", objects, " objects into ", cells, " cells");
    require(0 <= scenes && scenes <= 1'000'000 / objects, "a design takes up to a million objects in all, got ", scenes,
            " scenes of ", objects);
  }
};

/// That of the paper's table 1 to 6.
inline Design design_of_table(Index table) {
  require(1 <= table && table <= 6, "the study has tables 1 to 6, not ", table);
  Design design{
      .corners_only = table % 3 == 2, .no_shared_values = table % 3 == 0, .scenes = table == 4 ? 12000 : 6000};
  if (table > 3) design.kinds = {TShirt, Pullover, Coat, Shirt};
  return design;
}

struct Placed {
  /// By Attribute: the place of its kind in the design; its level; up, left, down or right; its cell, row by row.
  std::array<Index, all_attributes.size()> values;
  Index exemplar;  // of its kind
};

/// In the order in which they were drawn, which is random.
using Scene = std::vector<Placed>;

namespace detail {

inline std::vector<Index> open_cells(const Design& design) {
  const Index grid = design.grid;
  if (design.corners_only && grid > 1) return {0, grid - 1, grid * (grid - 1), grid * grid - 1};
  return counting(grid * grid);
}

inline bool shares_a_value(const Scene& scene) {
  for (std::size_t i = 0; i < scene.size(); ++i) {
    for (const Placed& earlier : std::span(scene).first(i)) {
      if (std::ranges::any_of(all_attributes, [&](Attribute a) { return scene[i].values[a] == earlier.values[a]; }))
        return true;
    }
  }
  return false;
}

inline Scene draw_lots(const Design& design, const Wardrobe& wardrobe, const std::vector<Index>& cells,
                       Random& random) {
  const std::vector<Index> order = permutation(std::ssize(cells), random);
  Scene scene;
  for (const Index cell : std::span(order).first(design.objects)) {
    const RandomStream lots = random.next();
    const Index kind = lots.below(0, std::ssize(wardrobe)), exemplar = lots.below(1, std::ssize(wardrobe[kind]));
    scene.push_back({{kind, wardrobe[kind][exemplar].level(), lots.below(2, 4), cells[cell]}, exemplar});
  }
  return scene;
}

}  // namespace detail

/// A scene with a shared value, where the design allows none, is drawn again whole.
inline std::vector<Scene> make_scenes(const Design& design, const Wardrobe& wardrobe, std::uint64_t seed) {
  design.check();
  const std::vector<Index> cells = detail::open_cells(design);
  require(!wardrobe.empty() && std::ranges::none_of(wardrobe, &std::vector<Object>::empty),
          "make_scenes: needs at least one kind, and an object of each");
  std::vector<Scene> scenes(design.scenes);
  parallel_for(design.scenes, [&](Index i) {
    Random random{RandomStream(seed).bits(i)};
    do {
      require(random.draws < 1'000'000, "make_scenes: cannot find ", design.objects,
              " objects that differ in every attribute");
      scenes[i] = detail::draw_lots(design, wardrobe, cells, random);
    } while (design.no_shared_values && detail::shares_a_value(scenes[i]));
  });
  return scenes;
}

/// N x 1 x side x side pictures of the chosen scenes. Painting a batch when it is needed spares a gigabyte.
inline Tensor paint(const Design& design, const Wardrobe& wardrobe, const std::vector<Scene>& scenes,
                    std::span<const Index> chosen) {
  const Index side = design.side();
  Tensor pictures({std::ssize(chosen), 1, side, side});
  parallel_for(std::ssize(chosen), [&](Index i) {
    float* const picture = pictures.raw<float>() + i * side * side;
    std::fill_n(picture, side * side, 0.0F);
    for (const auto& [values, exemplar] : scenes.at(chosen[i])) {
      const Index top = Design::margin + Design::pitch * (values[Location] / design.grid);
      const Index left = Design::margin + Design::pitch * (values[Location] % design.grid);
      require(top + object_side <= side, "paint: cell ", values[Location], " is outside the grid");
      constexpr Index last = object_side - 1;
      // For each quarter turn to the left: which pixel comes to the top left, and the steps down and across from it.
      constexpr Index turns[4][3] = {{0, object_side, 1},
                                     {last, -1, object_side},
                                     {last * object_side + last, -object_side, -1},
                                     {last * object_side, 1, -object_side}};
      const auto [first, down, across] = turns[values[Orientation] % 4];
      const float* const pixels = wardrobe.at(values[Identity]).at(exemplar).pixels.data() + first;
      for (Index y = 0; y < object_side; ++y) {
        float* const row = picture + (top + y) * side + left;
        for (Index x = 0; x < object_side; ++x) row[x] = pixels[y * down + x * across];
      }
    }
  });
  return pictures;
}

}  // namespace gestalt::binding
