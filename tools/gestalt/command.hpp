#pragma once

// What every command shares: its common options, and how it hands over its result.

#include "device.hpp"

#include <gestalt/core/state_dict.hpp>
#include <gestalt/core/threads.hpp>
#include <gestalt/data/folder.hpp>
#include <gestalt/io/file.hpp>
#include <gestalt/io/format.hpp>
#include <gestalt/io/npy.hpp>
#include <gestalt/kernels/cpu/method.hpp>

#include <CLI/CLI.hpp>

#include <cstdint>
#include <filesystem>
#include <map>
#include <print>
#include <string>

namespace gestalt::command {

inline void require_no_model(const std::filesystem::path& folder) {
  const std::filesystem::path model = folder / "model.safetensors";
  require(!exists(model), model.string(), ": already holds a model; choose another --out, or delete it");
}

/// Calls save(path), unless the folder holds these very weights. Another model there is an error.
inline void keep_model(const std::filesystem::path& folder, const StateDict& weights,
                       const std::function<void(const std::filesystem::path&)>& save) {
  const std::filesystem::path path = folder / "model.safetensors";
  if (!exists(path)) return save(path);
  const auto same = [](const auto& a, const auto& b) {
    return a.first == b.first && detail::bytes_in(a.second) == detail::bytes_in(b.second);
  };
  if (!std::ranges::equal(load_safetensors(path).tensors, weights, same)) require_no_model(folder);
}

/// What --data says, or else the usual place.
inline std::filesystem::path data_or_default(const std::string& given) {
  return given.empty() ? data_folder() : std::filesystem::path(given);
}

struct Common {
  std::filesystem::path out;
  std::uint64_t seed = 0;
  int threads = thread_count();
  bool json = false;
  const CLI::Option* seed_option = nullptr;

  void add_to(CLI::App& command, const std::string& default_out) {
    out = default_out;
    // As a string, because CLI11 2.1 cuts a path at its first space.
    command
        .add_option_function<std::string>(
            "--out", [this](const std::string& folder) { out = folder; }, "Folder for the results")
        ->default_str(default_out);
    seed_option = command.add_option("--seed", seed, "Seed of all random numbers")->check(CLI::NonNegativeNumber);
    command.add_option("--threads", threads, "Threads to use; results do not depend on it")
        ->check(CLI::Range(1, max_threads));
    command
        .add_option_function<std::string>(
            "--device", [](const std::string& name) { chosen_device = name == "cuda" ? Device::Cuda : Device::Cpu; },
            "Where to compute")
        ->check(CLI::IsMember({"cpu", "cuda"}))
        ->default_str("cpu");
    command.add_flag("--json", json, "Print result.json instead of a summary");
  }

  /// Call before the work, so that a folder that cannot be made costs nothing.
  void start() const {
    require(chosen_device == Device::Cpu || active_precision() == Precision::Float32,
            "--precision bf16 is for the cpu; cuda computes in float32");
    require_available(chosen_device);
    set_thread_count(threads);
    std::error_code failure;
    create_directories(out, failure);
    require(!failure, out.string(), ": cannot make this folder (", failure.message(), "); choose another with --out");
  }

  /// With its checkpoint beside it, only the same settings are let through, and they give the same model.
  void protect_model(const std::string& checkpoint) const {
    if (!exists(out / checkpoint)) require_no_model(out);
  }

  /// Writes these arrays, removes any others that the last run here listed as its "arrays", and returns their names.
  Json replace_arrays(const std::map<std::string, Tensor>& arrays) const {
    Json names;
    for (const auto& [name, values] : arrays) save_npy(out / name, values), names.push_back(name);
    const Json last =
        exists(out / "result.json") ? Json::parse(read_file(out / "result.json"), nullptr, false) : Json();
    for (const Json& entry : last.contains("arrays") ? last["arrays"] : Json()) {
      const std::filesystem::path name =
          std::filesystem::path(entry.is_string() ? entry.get<std::string>() : "").filename();
      if (name.extension() == ".npy" && !arrays.contains(name)) remove(out / name);
    }
    return names;
  }

  /// Writes result.json, with the settings that all commands have, and prints it or the summary.
  void finish(const std::string& command, Json result, const std::string& summary) const {
    result.update({{"format_version", 1},
                   {"gestalt_version", GESTALT_VERSION},
                   {"command", command},
                   {"seed", seed},
                   {"threads", threads},
                   {"isa", name_of(active_isa())},
                   {"device", text(chosen_device)}});
    if (chosen_device == Device::Cuda) result["card"] = card().name();
    const std::string contents = json_text(result, 2) + "\n";
    write_file(out / "result.json", contents);
    std::print("{}", json ? contents : summary);
  }
};

// Each adds one subcommand, with its options and what it does.
void add_attend(CLI::App& app);
void add_bench(CLI::App& app);
void add_bind_cells(CLI::App& bind);
void add_bind_report(CLI::App& bind);
void add_bind_study(CLI::App& bind);
void add_classify(CLI::App& app);
void add_data(CLI::App& app);
void add_demo(CLI::App& app);
void add_explain(CLI::App& app);
void add_figures_feedback(CLI::App& figures);
void add_figures_attention(CLI::App& figures);
void add_figures_illusion(CLI::App& figures);
void add_illusion(CLI::App& app);
void add_train_attention(CLI::App& train);
void add_train_robust(CLI::App& train);

}  // namespace gestalt::command
