#pragma once

// What a network must say about a scene, and how often even a perfect one could.

#include <gestalt/models/binding/scenes.hpp>

#include <map>
#include <optional>
#include <set>

namespace gestalt::binding {

/// The values of some attributes, object after object.
using Answer = std::vector<Index>;

struct Question {
  std::vector<Attribute> attributes;  // one for a pathway, two for a pair
  /// The attribute that puts the objects in order. Without one, the answer is a set: they go by their own values.
  std::optional<Attribute> map{};

  /// Objects that tie on the map keep the scene's random order. To break ties by location would make every map a
  /// location map.
  Answer answer(Scene scene) const {
    std::ranges::stable_sort(scene, {}, [&](const Placed& object) { return rank_of(object); });
    return listed(scene);
  }

  /// In the order in which the objects stand in the scene.
  Answer listed(const Scene& scene) const {
    Answer all;
    for (const Placed& object : scene) std::ranges::copy(said_of(object), std::back_inserter(all));
    return all;
  }

  /// The chance of guessing how a scene's ties were broken, where that changes the answer.
  double chance_against_ties(const Scene& scene) const {
    std::map<Answer, Index> tied;
    std::map<std::pair<Answer, Answer>, Index> alike;
    double chance = 1;
    for (const Placed& object : scene) {
      chance *= static_cast<double>(++alike[{rank_of(object), said_of(object)}]) /
                static_cast<double>(++tied[rank_of(object)]);
    }
    return chance;
  }

  Answer said_of(const Placed& object) const {
    Answer values;
    for (const Attribute attribute : attributes) values.push_back(object.values.at(attribute));
    return values;
  }

 private:
  Answer rank_of(const Placed& object) const { return map ? Answer{object.values.at(*map)} : said_of(object); }
};

/// Limits on accuracy that have nothing to do with seeing.
struct Ceilings {
  double ties = 0;      // the expected accuracy of one who knows every object
  double coverage = 0;  // the share of test scenes whose answer occurs in training, as one softmax over all needs
};

inline Ceilings ceilings_of(const Question& question, std::span<const Scene> training, std::span<const Scene> test) {
  require(!test.empty(), "ceilings_of: needs at least one test scene");
  std::set<Answer> taught;
  for (const Scene& scene : training) taught.insert(question.answer(scene));
  Ceilings sums;
  for (const Scene& scene : test) {
    sums.ties += question.chance_against_ties(scene);
    sums.coverage += taught.contains(question.answer(scene)) ? 1 : 0;
  }
  const auto count = static_cast<double>(test.size());
  return {sums.ties / count, sums.coverage / count};
}

}  // namespace gestalt::binding
