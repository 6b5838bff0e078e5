#pragma once

#include <gestalt/core/create.hpp>
#include <gestalt/data/dataset.hpp>
#include <gestalt/io/idx.hpp>

#include <filesystem>
#include <optional>
#include <string>

namespace gestalt {

enum class MnistPart { Train, Test };

namespace detail {

/// Tries the official name, the one that some unpackers give, and the sub-folders of EMNIST and torchvision.
inline std::optional<std::filesystem::path> look_for_idx(const std::filesystem::path& folder, const std::string& stem,
                                                         int rank) {
  for (const char* const below : {"", "raw", "gzip", "MNIST/raw", "FashionMNIST/raw", "EMNIST/raw"}) {
    for (const char separator : {'-', '.'}) {
      for (const char* const ending : {"", ".gz"}) {
        std::filesystem::path path = folder / below / text(stem, separator, "idx", rank, "-ubyte", ending);
        if (std::error_code ignored; is_regular_file(path, ignored)) return path;
      }
    }
  }
  return std::nullopt;
}

inline std::filesystem::path find_mnist_file(const std::filesystem::path& folder, const std::string& stem, int rank) {
  if (const auto path = look_for_idx(folder, stem, rank)) return *path;
  fail(folder.string(), ": found no ", stem, "-idx", rank,
       "-ubyte, gzipped or not; put the data set's four files there, or get them with `gestalt data fetch`");
}

}  // namespace detail

/// MNIST or Fashion-MNIST: inputs N x 1 x 28 x 28 in 0 to 1, and int64 labels. `most` keeps only the first so many.
inline Batch load_mnist(const std::filesystem::path& folder, MnistPart part = MnistPart::Train,
                        Index most = max_elements) {
  const std::string prefix = part == MnistPart::Train ? "train" : "t10k";
  const std::filesystem::path images_path = detail::find_mnist_file(folder, prefix + "-images", 3);
  const std::filesystem::path labels_path = detail::find_mnist_file(folder, prefix + "-labels", 1);
  const detail::IdxFile images = detail::read_idx(images_path);
  require(images.type == NumberType::U8, images_path.string(), ": needs one unsigned byte for each pixel");
  require(images.shape.rank() == 3, images_path.string(), ": needs shape N x H x W, got ", images.shape);
  const Index count = images.shape[0];
  const Tensor labels = load_idx(labels_path);
  require(labels.dtype() == int64 && labels.shape() == Shape{count}, labels_path.string(), ": needs ", count,
          " integer labels, one for each image, got ", labels.dtype(), " of shape ", labels.shape());
  const auto pixel = [&](Index i) { return static_cast<std::uint8_t>(images.big_endian_data[i]) / 255.0; };
  const Index kept = std::min(count, most);
  return {generate({kept, 1, images.shape[1], images.shape[2]}, float32, pixel),
          generate({kept}, int64, [all = labels.values<std::int64_t>()](Index i) { return all[i]; })};
}

}  // namespace gestalt
