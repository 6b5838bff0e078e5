#pragma once

#include <gestalt/core/memory.hpp>
#include <gestalt/core/threads.hpp>
#include <gestalt/data/dataset.hpp>
#include <gestalt/data/picture_files.hpp>
#include <gestalt/io/picture.hpp>
#include <gestalt/kernels/cuda/backend.hpp>

#include <zlib.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <functional>
#include <memory>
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
};

/// Batches are N x 3 x H x W float32 in 0 to 1, with int64 labels that index `classes`. Each part is ordered by class.
struct ImageFolder {
  std::vector<std::string> classes;
  Dataset train, validation, test;
  /// CRC-32 of the decoded pictures and their labels, to tell one data set from another.
  std::uint32_t checksum = 0;
};

inline constexpr Index max_image_folder_bytes = Index{64} << 30;
/// A larger folder stays on the CPU, to leave a small card room for the network.
inline constexpr Index max_bytes_on_card = Index{2} << 30;

namespace detail {

struct LabelledFile {
  std::filesystem::path path;
  Index label;
};
using LabelledFiles = std::vector<LabelledFile>;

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
  std::ranges::replace_if(
      name, [](char c) { return c == '_' || c == '-'; }, ' ');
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

/// Pictures of one size as H x W x 3 bytes, a quarter of the memory that floats would take.
class DecodedPictures {
 public:
  DecodedPictures(const LabelledFiles& files, const ImageFolderOptions& options)
      : size_(options.size), length_(3 * size_.h * size_.w), pixels_(files.size() * length_), labels_(files.size()) {
    constexpr Index between_reports = 256;
    const Index total = std::ssize(files);
    for (Index first = 0; first < total; first += between_reports) {
      const Index count = std::min(between_reports, total - first);
      parallel_for(count, [&](Index i) { decode(files[first + i], first + i); });
      if (options.progress) options.progress(first + count, total);
    }
    if (options.device == Device::Cuda && total * length_ <= max_bytes_on_card)
      on_card_ = card().upload(pixels_.data(), total, length_);
  }

  /// `examples` count from the start of a part, which is `count` pictures from number `first`.
  Batch fetch(std::span<const Index> examples, Index first, Index count) const {
    const Index batch_size = std::ssize(examples);
    const Tensor rows = generate({batch_size}, int64, [&](Index i) {
      require(0 <= examples[i] && examples[i] < count, "image folder: example ", examples[i],
              " is outside a data set of ", count);
      return first + examples[i];
    });
    Batch batch{
        Tensor({batch_size, 3, size_.h, size_.w}, float32, Layout::ChannelsLast, on_card_ ? Device::Cuda : Device::Cpu),
        generate({batch_size}, int64, [&](Index i) { return labels_[first + examples[i]]; })};
    if (on_card_) {
      kernels::backend().gather_levels(batch.inputs.address<float>(), static_cast<const std::uint8_t*>(on_card_.get()),
                                       rows.on(Device::Cuda).address<Index>(), batch_size, length_);
      return batch;
    }
    parallel_for(batch_size, [&](Index i) {
      const std::uint8_t* const pixels = pixels_.data() + (first + examples[i]) * length_;
      float* const values = batch.inputs.raw<float>() + i * length_;
      for (Index k = 0; k < length_; ++k) values[k] = static_cast<float>(pixels[k]) / UINT8_MAX;
    });
    return batch;
  }

  std::uint32_t checksum() const {
    const uLong of_labels = crc32_z(0, reinterpret_cast<const Bytef*>(labels_.data()), labels_.size() * sizeof(Index));
    return static_cast<std::uint32_t>(crc32_z(of_labels, pixels_.data(), labels_.size() * length_));
  }

 private:
  void decode(const LabelledFile& file, Index number) {
    write_pixels(fit_picture(load_picture(file.path), size_), pixels_.data() + number * length_);
    labels_[number] = file.label;
  }

  Size2 size_;
  Index length_;
  Buffer<std::uint8_t> pixels_;
  CardMemory on_card_;  // a copy of the pixels
  std::vector<Index> labels_;
};

}  // namespace detail

/// Loads a folder with one sub-folder of pictures for each class, or one with such folders as train/, val/ and test/.
/// Without class folders, names such as Ada_Lovelace_0001.jpg give the classes.
/// A part without a folder is cut from the end of each class, in natural order of names: validation, then test.
inline ImageFolder load_image_folder(const std::filesystem::path& root, const ImageFolderOptions& options = {}) {
  detail::require_picture_size(options.size);
  require(options.per_class >= 0, "load_image_folder: per_class needs 0 or more, got ", options.per_class);
  require(0 <= options.held_out && options.held_out < 0.5, "load_image_folder: held_out needs 0 to under 0.5, got ",
          options.held_out);
  const auto files = detail::naming_file(root, [&] { return detail::list_image_folder(root, options); });
  detail::LabelledFiles all = files.train;
  all.insert(all.end(), files.validation.begin(), files.validation.end());
  all.insert(all.end(), files.test.begin(), files.test.end());
  require(std::ssize(all) * 3 * options.size.h * options.size.w <= max_image_folder_bytes, root.string(), ": ",
          all.size(), " pictures of ", options.size, " are past the limit of ", max_image_folder_bytes >> 30,
          " GiB; choose a smaller size or fewer for each class");

  const auto pictures = std::make_shared<const detail::DecodedPictures>(all, options);
  const auto part = [&](Index first, Index count) {
    return Dataset{count, [=](std::span<const Index> examples) { return pictures->fetch(examples, first, count); }};
  };
  const Index train = std::ssize(files.train), validation = std::ssize(files.validation);
  return {files.classes, part(0, train), part(train, validation), part(train + validation, std::ssize(files.test)),
          pictures->checksum()};
}

}  // namespace gestalt
