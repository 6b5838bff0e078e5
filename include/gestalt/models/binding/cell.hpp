#pragma once

// A cell is one network of the study, trained once. This is what names it, and the file that keeps its result.

#include <gestalt/io/format.hpp>
#include <gestalt/models/binding/training.hpp>

#include <zlib.h>

#include <array>
#include <filesystem>
#include <string>
#include <string_view>

namespace gestalt::binding {

enum class Role {
  Pathway,  // reports one attribute, in the map's order
  Pair,     // two pathways and shared layers; reports the set of bound pairs
  Listed,   // the same, but reports them in the map's order
  Single    // one pathway as large as a pair, which reports the set and needs no map
};

inline constexpr std::array<std::string_view, 4> attribute_names{"identity", "luminance", "orientation", "location"};
inline constexpr std::array<std::string_view, 4> role_names{"pathway", "pair", "listed", "single"};
inline constexpr std::array<std::string_view, 2> output_names{"joint", "per-object"};
inline constexpr std::array<std::string_view, 10> kind_names{"t-shirt", "trouser", "pullover", "dress", "coat",
                                                             "sandal",  "shirt",   "sneaker",  "bag",   "ankle-boot"};

constexpr const auto& names_of(Attribute /*any*/) { return attribute_names; }
constexpr const auto& names_of(Role /*any*/) { return role_names; }
constexpr const auto& names_of(Output /*any*/) { return output_names; }
constexpr const auto& names_of(Kind /*any*/) { return kind_names; }

template <class Enum>
concept Named = std::is_enum_v<Enum> && requires(Enum value) { names_of(value); };

template <Named Enum>
std::string name(Enum value) {
  return std::string(names_of(value).at(static_cast<std::size_t>(value)));
}

template <Named Enum>
Enum named(std::string_view word) {
  const auto& names = names_of(Enum{});
  const auto found = std::ranges::find(names, word);
  require(found != names.end(), "'", word, "' is none of ", Json(names).dump());
  return static_cast<Enum>(found - names.begin());
}

struct Cell {
  Index table = 1;
  Role role = Role::Pathway;
  Output output = Output::Joint;
  std::vector<Attribute> attributes{Identity};
  Attribute map = Location;  // a single pathway ignores it
  Index run = 1;

  void check() const {
    design_of_table(table);
    const std::size_t needed = role == Role::Pathway ? 1 : 2;
    require(attributes.size() == needed && std::set(attributes.begin(), attributes.end()).size() == needed,
            role == Role::Pathway ? "a pathway needs one attribute" : "a pair needs two different attributes");
  }

  Question question() const {
    return {attributes, role == Role::Pathway || role == Role::Listed ? std::optional(map) : std::nullopt};
  }

  bool has_pathways() const { return role == Role::Pair || role == Role::Listed; }

  /// That of a pair for one of its attributes.
  Cell pathway_for(Attribute attribute) const { return {table, Role::Pathway, output, {attribute}, map, run}; }

  /// Such as 1-pair-identity-luminance-by-location-run1.
  std::string label() const {
    std::string words = text(table, output == Output::Joint ? "" : "-" + name(output), '-', name(role));
    for (const Attribute attribute : attributes) words += text('-', name(attribute));
    return text(words, role == Role::Single ? "" : "-by-" + name(map), "-run", run);
  }
};

/// All that a cell's result depends on, besides the cell itself and the processor's rounding.
struct Settings {
  Design design{};
  Architecture network{};
  Recipe recipe{};
  std::uint64_t seed = 0;
  std::uint32_t objects_checksum = 0;
};

/// The tables of one study differ in their scenes, and in nothing else.
inline Settings with_scenes_of(Settings settings, const Settings& other) {
  settings.design = other.design, settings.objects_checksum = other.objects_checksum;
  return settings;
}

inline std::uint32_t checksum_of(const Wardrobe& wardrobe) {
  uLong sum = 0;
  for (const std::vector<Object>& kind : wardrobe)
    sum = crc32_z(sum, reinterpret_cast<const Bytef*>(kind.data()), kind.size() * sizeof(Object));
  return static_cast<std::uint32_t>(sum);
}

/// Each cell has random numbers of its own, so it does not matter where or in which order cells are trained.
inline std::uint64_t seed_of(const Cell& cell, std::uint64_t seed) {
  for (const char letter : cell.label()) seed = RandomStream(seed).bits(letter);
  return seed;
}

struct Result {
  Cell cell;
  Settings settings;
  Scores scores;
  std::string processor;  // the instruction set, or cuda
};

}  // namespace gestalt::binding

/// These enumerations are stored by name.
template <gestalt::binding::Named Enum>
struct nlohmann::adl_serializer<Enum> {
  static void to_json(json& to, Enum value) { to = gestalt::binding::name(value); }
  static void from_json(const json& from, Enum& value) {
    value = gestalt::binding::named<Enum>(from.get<std::string>());
  }
};

namespace gestalt::binding {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Cell, table, role, output, attributes, map, run)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Design, kinds, objects, grid, corners_only, no_shared_values, scenes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Architecture, channels, dense, shared, dropout)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Recipe, learning_rate, batch_size, patience, most_epochs)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Settings, design, network, recipe, seed, objects_checksum)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Ceilings, ties, coverage)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Scores, validation_accuracy, test_accuracy, novel_accuracy, ceilings, outputs,
                                   epochs, best_epoch, seconds, curve)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Result, cell, settings, scores, processor)

inline constexpr Format result_format{"binding cell", 1};

inline void save_result(const std::filesystem::path& path, const Result& result) {
  Json json = result;
  json.update({{"format", result_format.kind}, {"format_version", result_format.version}});
  write_file(path, json.dump() + "\n");
}

inline Result load_result(const std::filesystem::path& path) {
  const std::string contents = read_file(path, 1 << 20);
  return gestalt::detail::naming_file(path, [&] {
    try {
      const Json json = Json::parse(contents);
      require(json.value("format", "") == result_format.kind, "is not a Gestalt ", result_format.kind);
      require(json.at("format_version") == result_format.version, "has format version ", json.at("format_version"),
              ", and this release reads version ", result_format.version, "; update Gestalt");
      Result result = json;
      result.cell.check(), result.settings.design.check();
      const Scores& scores = result.scores;
      for (const double share : {scores.validation_accuracy, scores.test_accuracy, scores.novel_accuracy})
        require(0 <= share && share <= 1, "has an accuracy of ", share, ", which is not from 0 to 1");
      require(result.settings.design.scenes >= 6, "has too few scenes to split");
      return result;
    } catch (const Json::exception& failure) {
      fail("is damaged (", failure.what(), "); delete it, and the study trains that cell again");
    }
  });
}

/// Names the first setting that differs.
inline void require_same_settings(const std::filesystem::path& path, const Settings& found, const Settings& wanted,
                                  std::string_view others) {
  const Json stored = found, given = wanted;
  const Json changes = Json::diff(stored, given);
  if (changes.empty()) return;
  Json::json_pointer place(changes[0]["path"].get<std::string>());
  while (!place.parent_pointer().empty() && stored.at(place.parent_pointer()).is_array()) place.pop_back();
  fail(path.string(), ": was made with ", place.to_string().substr(1), " = ", stored.at(place), ", but ", others, " ",
       given.at(place), "; keep each setting's results in a folder of their own");
}

}  // namespace gestalt::binding
