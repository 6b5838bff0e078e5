#pragma once

// The whole study. Its folder holds cells/, with a file for each finished cell, and pathways/, where trained pathways
// wait for their pairs.

#include <gestalt/models/binding/model.hpp>

#include <atomic>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <vector>

namespace gestalt::binding {

/// In the paper's order.
inline const std::vector<std::vector<Attribute>> attribute_pairs{{Identity, Luminance},    {Orientation, Location},
                                                                 {Identity, Orientation},  {Identity, Location},
                                                                 {Luminance, Orientation}, {Luminance, Location}};

/// Cells that are trained together: four pathways, and then the pairs that stand on them.
using Group = std::vector<Cell>;

struct Plan {
  std::vector<Index> tables{1, 2, 3, 4, 5, 6};
  std::vector<Attribute> maps{all_attributes.begin(), all_attributes.end()};
  Index runs = 3;
  /// Adds to Table 4 a softmax for each object, and single pathways.
  bool beyond = false;
  /// Takes every `shards`-th group, from number `shard` on.
  Index shard = 0, shards = 1;

  std::vector<Group> groups() const {
    require(0 <= shard && shard < shards, "a shard is I/N with I from 0 to N - 1, got ", shard, "/", shards);
    std::vector<Group> all, own;
    for (const Index table : std::set(tables.begin(), tables.end())) add_table(all, table, Output::Joint);
    if (beyond && std::ranges::count(tables, 4) > 0) {
      add_table(all, 4, Output::PerObject);
      for (const auto& pair : attribute_pairs) {
        for (Index run = 1; run <= runs; ++run) all.push_back({{4, Role::Single, Output::Joint, pair, Location, run}});
      }
    }
    for (Index i = 0; i < std::ssize(all); ++i) {
      if (i % shards == shard) own.push_back(all[i]);
    }
    return own;
  }

 private:
  void add_table(std::vector<Group>& all, Index table, Output output) const {
    for (const Attribute map : std::set(maps.begin(), maps.end())) {
      for (Index run = 1; run <= runs; ++run) {
        Group& group = all.emplace_back();
        for (const Attribute attribute : all_attributes)
          group.push_back({table, Role::Pathway, output, {attribute}, map, run});
        for (const auto& pair : attribute_pairs) {
          group.push_back({table, Role::Pair, output, pair, map, run});
          if (table == 1) group.push_back({table, Role::Listed, output, pair, map, run});
        }
      }
    }
  }
};

/// One table's scenes and settings.
class Table {
 public:
  Table(const Settings& settings, const Batch& fashion)
      : world_(make_world(settings.design, fashion, settings.seed)), settings_(settings) {
    settings_.objects_checksum = checksum_of(world_.wardrobe);
  }

  const World& world() const { return world_; }
  const Gallery& gallery() const { return gallery_; }
  const Settings& settings() const { return settings_; }

  /// A pair needs its two pathways' features.
  Part train(const Cell& cell, const std::vector<Tensor>& features = {}, Device device = Device::Cpu,
             const std::function<void(const Progress&)>& on_progress = {}) const {
    const Lesson lesson{cell.question(), cell.output, settings_.recipe, seed_of(cell, settings_.seed),
                        device,          on_progress};
    manual_seed(lesson.seed);
    const nn::Sequential body = body_for(cell, settings_);
    if (!cell.has_pathways()) return {cell, train_pathway(gallery_, body, lesson)};
    require(features.size() == 2, "a pair needs the features of two pathways, got ", features.size());
    return {cell, train_pair(world_, features[0], features[1], body, lesson)};
  }

 private:
  World world_;
  Gallery gallery_{world_};
  Settings settings_;
};

struct Study {
  std::filesystem::path folder;
  Plan plan{};
  std::function<Settings(Index table)> settings_of = [](Index table) { return Settings{design_of_table(table)}; };
  Device device = Device::Cpu;
  /// Both are called from several threads at once. The first may throw, to stop.
  std::function<void(const Progress&)> on_progress{};
  std::function<void(const Result&)> on_result{};

  std::filesystem::path file_of(const Cell& cell) const { return folder / "cells" / (cell.label() + ".json"); }
  bool is_done(const Cell& cell) const { return exists(file_of(cell)); }

  /// Trains the plan's cells that have no file yet. Each thread takes whole groups, so none waits for another.
  void run(const Batch& fashion) const {
    std::map<Index, std::shared_ptr<const Table>> tables;
    for (const Index table : plan.tables) tables[table] = std::make_shared<Table>(settings_of(table), fashion);
    for (const auto& [path, result] : load_results(folder)) {
      const Index table = result.cell.table;
      require_same_settings(
          path, result.settings,
          tables.contains(table) ? tables.at(table)->settings() : with_scenes_of(settings_of(table), result.settings),
          "this run has");
    }
    for (const char* const below : {"cells", "pathways"}) create_directories(folder / below);
    std::vector<std::pair<Group, std::shared_ptr<const Table>>> jobs;
    for (const Group& group : plan.groups()) {
      if (!std::ranges::all_of(group, std::bind_front(&Study::is_done, this)))
        jobs.emplace_back(group, tables.at(group[0].table));
    }
    tables.clear();  // a table's pictures now go with its last group
    const Index threads = device == Device::Cpu ? thread_count() : std::min(thread_count(), threads_for_a_card);
    std::atomic<std::size_t> next = 0;
    parallel_for(std::min(threads, std::ssize(jobs)), [&](Index) {
      try {
        for (std::size_t i = next++; i < jobs.size(); i = next++)
          run_group(*std::exchange(jobs[i].second, {}), jobs[i].first);
      } catch (...) {
        next = jobs.size();
        throw;
      }
    });
  }

  /// Every finished cell in a study's folder, by its file.
  static std::map<std::filesystem::path, Result> load_results(const std::filesystem::path& folder) {
    std::map<std::filesystem::path, Result> results;
    if (!exists(folder / "cells")) return results;
    for (const auto& file : std::filesystem::directory_iterator(folder / "cells")) {
      const std::filesystem::path& path = file.path();
      if (path.extension() != ".json" || path.filename().string().starts_with('.')) continue;
      const Result& result = results.emplace(path, load_result(path)).first->second;
      require(path.stem() == result.cell.label(), path.string(), ": holds the cell ", result.cell.label(),
              "; give it that name again, or move it away");
    }
    return results;
  }

 private:
  /// Enough that the card has work while some of them wait for a loss.
  static constexpr int threads_for_a_card = 4;

  std::filesystem::path weights_of(const Cell& pathway) const {
    return folder / "pathways" / (pathway.label() + ".safetensors");
  }

  void keep(const Table& table, const Part& part) const {
    if (is_done(part.cell)) return;
    const Result result{part.cell, table.settings(), part.network.scores,
                        device == Device::Cpu ? text(active_isa()) : text(device)};
    save_result(file_of(part.cell), result);
    if (on_result) on_result(result);
  }

  /// One whose weights are gone is trained again, which gives the same.
  Part pathway(const Table& table, const Cell& cell) const {
    const std::filesystem::path path = weights_of(cell);
    if (!exists(path)) save_model(path, {table.settings(), {table.train(cell, {}, device, on_progress)}});
    const Model model = [&] {
      try {
        return load_model(path);
      } catch (const Error& failure) {
        fail(failure.what(), "; delete it, and the study trains that pathway again");
      }
    }();
    require(model.parts[0].cell.label() == cell.label(), path.string(), ": holds another pathway; delete it");
    require_same_settings(path, model.settings, table.settings(), "this run has");
    model.parts[0].network.whole().to(device);
    return model.parts[0];
  }

  void run_group(const Table& table, const Group& group) const {
    std::map<Attribute, Tensor> features;
    for (const Cell& cell : group) {
      if (is_done(cell)) continue;
      std::vector<Tensor> inputs;
      if (cell.has_pathways()) {
        for (const Attribute attribute : cell.attributes) {
          if (!features.contains(attribute))
            features[attribute] =
                features_of(table.gallery(), pathway(table, cell.pathway_for(attribute)).network.body);
          inputs.push_back(features[attribute]);
        }
      }
      keep(table, cell.role == Role::Pathway ? pathway(table, cell) : table.train(cell, inputs, device, on_progress));
    }
    for (const Cell& cell : group) remove(weights_of(cell));
  }
};

}  // namespace gestalt::binding
