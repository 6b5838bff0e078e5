#pragma once

// The scenes of one table, split as in the paper.

#include <gestalt/kernels/geometry.hpp>
#include <gestalt/models/binding/scenes.hpp>

#include <span>
#include <vector>

namespace gestalt::binding {

using kernels::Range;

/// The networks learn from the first so many objects of each kind. As many again are kept for a second test.
inline constexpr Index known_objects = 200;

/// The scenes that validate, and as many again that test.
inline Index held_out(const Design& design) { return design.scenes / 6; }

struct World {
  Design design;
  Wardrobe wardrobe;
  std::vector<Scene> scenes{};
  /// The first three split the design's scenes 4:1:1. `novel` is as large as `test`, and has only new objects.
  Range training{}, validation{}, test{}, novel{};

  std::span<const Scene> scenes_of(const Range& part) const {
    return std::span(scenes).subspan(part.first, part.size());
  }
  Tensor pictures(std::span<const Index> chosen) const { return paint(design, wardrobe, scenes, chosen); }
};

/// The first half of each kind in the wardrobe is known, and the second novel.
inline World make_world(const Design& design, const Wardrobe& wardrobe, std::uint64_t seed) {
  require(design.scenes >= 6, "make_world: needs at least 6 scenes to split 4:1:1, got ", design.scenes);
  Wardrobe known, novel;
  for (const std::vector<Object>& kind : wardrobe) {
    known.emplace_back(kind.begin(), kind.begin() + std::ssize(kind) / 2);
    novel.emplace_back(kind.begin() + std::ssize(kind) / 2, kind.end());
  }
  const Index all = design.scenes, sixth = held_out(design);
  World world{design,
              wardrobe,
              make_scenes(design, known, RandomStream(seed).bits(0)),
              {0, all - 2 * sixth},
              {all - 2 * sixth, all - sixth},
              {all - sixth, all},
              {all, all + sixth}};
  Design fewer = design;
  fewer.scenes = sixth;
  for (Scene scene : make_scenes(fewer, novel, RandomStream(seed).bits(1))) {
    for (Placed& object : scene) object.exemplar += std::ssize(known[object.values[Identity]]);
    world.scenes.push_back(scene);
  }
  return world;
}

inline World make_world(const Design& design, const Batch& fashion, std::uint64_t seed) {
  return make_world(design, choose_objects(fashion, design.kinds, 2 * known_objects), seed);
}

}  // namespace gestalt::binding
