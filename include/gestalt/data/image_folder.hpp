#pragma once

#include <gestalt/data/picture_files.hpp>
#include <gestalt/data/picture_store.hpp>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace gestalt {

struct ImageFolderOptions {
  Size2 size = 64;
  /// Uses only the first so many pictures of each class folder; 0 uses all.
  Index per_class = 0;
  /// Leaves out the classes that have fewer pictures than this.
  Index least_per_class = 1;
  /// The share of each class kept for testing, and again for validation, unless that part has its own folder.
  double held_out = 1.0 / 16;
  /// Called on the caller's thread as pictures are decoded.
  std::function<void(Index done, Index total)> progress{};
  /// Where up to 2 GiB of pictures are kept, and so where their batches are. Labels stay on the CPU.
  Device device = Device::Cpu;
  /// The memory for decoded pictures; by default half of all. Those that do not fit are decoded for each batch.
  std::optional<Index> memory_bytes{};
};

/// Batches are N x 3 x H x W float32 in 0 to 1, with int64 labels that index `classes`. Each part is ordered by class.
struct ImageFolder {
  std::vector<std::string> classes;
  Dataset train, validation, test;
  /// CRC-32 of the decoded pictures and their labels, to tell one data set from another.
  std::uint32_t checksum = 0;
};

namespace detail {

struct ImageFolderFiles {
  std::vector<std::string> classes;
  LabelledFiles train, validation, test;
};

/// `validation` and `test` are empty where there is no such folder.
struct PartFolders {
  std::filesystem::path train{}, validation{}, test{};
};

/// Whether a folder is named for a part, as "train", "Training Set" and "seg_test" are.
inline bool names_part(const std::filesystem::path& folder, std::initializer_list<std::string_view> words) {
  std::string name = lower_case(folder.filename().string());
  std::ranges::replace_if(name, [](char c) { return c == '_' || c == '-'; }, ' ');
  return std::ranges::any_of(
      words, [&](std::string_view word) { return text(' ', name, ' ').find(text(' ', word, ' ')) != name.npos; });
}

/// train/ is a part only if no other class stands beside it: in a set of vehicles it is a class itself.
inline PartFolders part_folders(const std::filesystem::path& root) {
  PartFolders parts;
  std::filesystem::path other;
  for (const std::filesystem::path& entry : visible_entries(root)) {
    if (!is_directory(entry)) continue;
    if (parts.train.empty() && names_part(entry, {"train", "training"})) {
      parts.train = entry;
    } else if (parts.validation.empty() && names_part(entry, {"val", "valid", "validation"})) {
      parts.validation = entry;
    } else if (parts.test.empty() && names_part(entry, {"test", "testing"})) {
      parts.test = entry;
    } else if (other.empty() && !pictures_below(entry, {canonical(root)}).empty()) {
      other = entry;
    }
  }
  if (parts.train.empty()) return {root};
  if (other.empty()) return parts;
  require((parts.validation.empty() && parts.test.empty()) || class_folders(parts.train).size() < 2, "'",
          parts.train.filename().string(), "' holds classes, but '", other.filename().string(),
          "' beside it is no train, val or test folder; move that away, or give the training folder itself");
  return {root};
}

inline Index pictures_used(const ClassFolder& folder, Index per_class) {
  return per_class == 0 ? std::ssize(folder.pictures) : std::min<Index>(std::ssize(folder.pictures), per_class);
}

/// The pictures of val/ or test/. None if they are not sorted into classes, as in Tiny ImageNet's val/images/.
inline LabelledFiles files_of_part(const std::filesystem::path& part, const std::vector<std::string>& classes,
                                   Index per_class) {
  if (part.empty()) return {};
  const std::vector<ClassFolder> folders = class_folders(part);
  LabelledFiles files;
  for (const ClassFolder& folder : folders) {
    const Index label = std::find(classes.begin(), classes.end(), folder.name) - classes.begin();
    const bool known = label < std::ssize(classes);
    if (!known && folders.size() == 1) return {};
    require(known, part.filename().string(), "/ has the class '", folder.name, "', which has no training pictures");
    for (Index i = 0; i < pictures_used(folder, per_class); ++i) files.push_back({folder.pictures[i], label});
  }
  return files;
}

/// How many of a class's pictures each of `parts` held-out parts gets: at least one, while one is left for training.
inline Index held_out_count(Index pictures, double share, Index parts) {
  if (share == 0 || parts == 0) return 0;
  const Index wanted = std::max<Index>(std::lround(static_cast<double>(pictures) * share), 1);
  return std::min(wanted, (pictures - 1) / parts);
}

inline ImageFolderFiles list_image_folder(const std::filesystem::path& root, const ImageFolderOptions& options) {
  const PartFolders parts = part_folders(root);
  std::vector<ClassFolder> folders = class_folders(parts.train);
  if (folders.size() < 2 && parts.train == root) {
    if (std::vector<ClassFolder> named = classes_by_name(pictures_below(root)); named.size() >= 2)
      folders = std::move(named);
  }
  require(folders.size() >= 2, "needs two or more classes, each a sub-folder with pictures, got ", folders.size());
  std::erase_if(folders,
                [&](const ClassFolder& folder) { return std::ssize(folder.pictures) < options.least_per_class; });
  require(folders.size() >= 2, "needs two or more classes with at least ", options.least_per_class, " pictures, got ",
          folders.size());
  ImageFolderFiles files;
  for (const ClassFolder& folder : folders) files.classes.push_back(folder.name);
  files.validation = files_of_part(parts.validation, files.classes, options.per_class);
  files.test = files_of_part(parts.test, files.classes, options.per_class);

  const bool cut_validation = files.validation.empty(), cut_test = files.test.empty();
  for (Index label = 0; label < std::ssize(folders); ++label) {
    const Index count = pictures_used(folders[label], options.per_class);
    const Index held = held_out_count(count, options.held_out, (cut_validation ? 1 : 0) + (cut_test ? 1 : 0));
    const Index first_test = count - (cut_test ? held : 0), first_validation = first_test - (cut_validation ? held : 0);
    const auto add = [&](LabelledFiles& part, Index first, Index end) {
      for (Index i = first; i < end; ++i) part.push_back({folders[label].pictures[i], label});
    };
    add(files.train, 0, first_validation);
    add(files.validation, first_validation, first_test);
    add(files.test, first_test, count);
  }
  return files;
}

}  // namespace detail

/// Loads a folder with one sub-folder of pictures for each class, or one with such folders as train/, val/ and test/.
/// Without class folders, names such as Ada_Lovelace_0001.jpg give the classes.
/// A part without a folder is cut from the end of each class, in natural order of names: validation, then test.
inline ImageFolder load_image_folder(const std::filesystem::path& root, const ImageFolderOptions& options = {}) {
  detail::require_picture_size(options.size);
  require(options.per_class >= 0, "load_image_folder: per_class needs 0 or more, got ", options.per_class);
  require(0 <= options.held_out && options.held_out < 0.5, "load_image_folder: held_out needs 0 to under 0.5, got ",
          options.held_out);
  require(options.memory_bytes.value_or(0) >= 0, "load_image_folder: memory_bytes needs 0 or more");
  const auto files = detail::naming_file(root, [&] { return detail::list_image_folder(root, options); });
  detail::LabelledFiles all = files.train;
  all.insert(all.end(), files.validation.begin(), files.validation.end());
  all.insert(all.end(), files.test.begin(), files.test.end());
  const Index train = std::ssize(files.train), held = train + std::ssize(files.validation), total = std::ssize(all);
  const auto store = std::make_shared<detail::PictureStore>(std::move(all), options.size,
                                                            options.memory_bytes.value_or(detail::usable_memory() / 2),
                                                            options.device, options.progress);
  const Dataset whole{total, [store](std::span<const Index> rows) { return store->fetch({rows.begin(), rows.end()}); },
                      [store](std::span<const Index> rows) { store->expect({rows.begin(), rows.end()}); }};
  return {files.classes, subset(whole, 0, train), subset(whole, train, held), subset(whole, held, total),
          store->checksum()};
}

}  // namespace gestalt
