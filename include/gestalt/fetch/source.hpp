#pragma once

// How a data set or a network is described, so that it can be fetched.

#include <gestalt/core/shape.hpp>

#include <functional>
#include <string>
#include <vector>

namespace gestalt::fetch {

using Strings = std::vector<std::string>;

/// Called as work goes on. `total` is 0 where it is not known.
using OnProgress = std::function<void(Index done, Index total)>;

struct RemoteFile {
  std::string name;
  /// Tried in turn.
  Strings addresses{};
  /// "sha256:" or "md5:", then lower-case hex. Empty where none is known.
  std::string checksum{};
  /// Makes this a zip file, of which only these files and folders are kept. "gzip/a.txt" is kept as "a.txt".
  Strings members{};
  /// Limits the download, and again what is unpacked from it.
  Index max_bytes = Index{1} << 30;
};

struct Source {
  std::string name;
  /// Where its files go, within the data folder.
  std::string folder;
  std::vector<RemoteFile> files;
  std::string about{}, credit{}, terms{};
};

}  // namespace gestalt::fetch
