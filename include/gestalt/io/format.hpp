#pragma once

// Gestalt's own files are safetensors whose metadata holds their kind, their version and a JSON description.

#include <gestalt/core/state_dict.hpp>
#include <gestalt/io/safetensors.hpp>

#include <nlohmann/json.hpp>

#include <filesystem>
#include <string>
#include <utility>

namespace gestalt {

using Json = nlohmann::json;

/// Bytes that are not UTF-8, as in some file names, become U+FFFD.
inline std::string json_text(const Json& json, int indent = -1) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

struct Format {
  const char* kind;
  int version;

  void save(const std::filesystem::path& path, const StateDict& tensors, const Json& description,
            FloatFormat floats = FloatFormat::Exact) const {
    const std::map<std::string, std::string> metadata{
        {"gestalt.kind", kind}, {"gestalt.version", text(version)}, {"gestalt.description", json_text(description)}};
    save_safetensors(path, {tensors, metadata}, floats);
  }

  /// Returns read(tensors, description). Whatever goes wrong in there is reported with the file's name.
  template <class Read>
  auto load(const std::filesystem::path& path, const Read& read) const {
    TensorFile file = load_safetensors(path);
    return detail::naming_file(path, [&] {
      const std::string& found = file.metadata["gestalt.kind"];
      require(found == kind, "is not a Gestalt ", kind, found.empty() ? "" : ", but a " + found);
      require(file.metadata["gestalt.version"] == text(version), "has format version '",
              file.metadata["gestalt.version"], "', and this release reads version ", version, "; update Gestalt");
      try {
        return read(file.tensors, Json::parse(file.metadata["gestalt.description"]));
      } catch (const Json::exception& failure) {
        fail("has a damaged description: ", failure.what());
      }
    });
  }
};

}  // namespace gestalt
