#pragma once

#include <gestalt/core/error.hpp>

#include <cstdlib>
#include <filesystem>

namespace gestalt {

/// Where data sets are kept: $GESTALT_DATA, else $XDG_CACHE_HOME/gestalt, else ~/.cache/gestalt.
inline std::filesystem::path data_folder() {
  const auto variable = [](const char* name) {
    const char* const value = std::getenv(name);
    return std::filesystem::path(value == nullptr ? "" : value);
  };
  if (auto chosen = variable("GESTALT_DATA"); !chosen.empty()) return chosen;
  if (const auto cache = variable("XDG_CACHE_HOME"); cache.is_absolute()) return cache / "gestalt";
  const auto home = variable("HOME");
  require(!home.empty(), "data_folder: HOME is not set; set GESTALT_DATA to the folder that holds the data sets");
  return home / ".cache" / "gestalt";
}

/// In the data folder, or else where Debian's package puts it.
inline std::filesystem::path fashion_mnist_folder() {
  const std::filesystem::path own = data_folder() / "fashion-mnist", debian = "/usr/share/datasets/fashion-mnist";
  return exists(own) || !exists(debian) ? own : debian;
}

}  // namespace gestalt
