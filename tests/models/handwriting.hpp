#pragma once

// The stand-ins for MNIST and EMNIST as files, and the shipped attention models.

#include "drawn_corpus.hpp"
#include "files.hpp"

namespace gestalt::tests {

inline std::filesystem::path attention_weights(const std::string& name) {
  return std::filesystem::path(GESTALT_SOURCE_DIR) / "weights/attention" / (name + ".safetensors");
}

/// Gzipped IDX files, with the given start to their names.
inline void put_idx(const file_tests::ScratchFolder& folder, const std::string& stem, const std::string& images,
                    const std::vector<std::int64_t>& labels) {
  folder.put_gzipped(stem + "-images-idx3-ubyte.gz", file_tests::idx_bytes(8, {std::ssize(labels), 28, 28}, images));
  folder.put_gzipped(stem + "-labels-idx1-ubyte.gz",
                     file_tests::idx_bytes(8, {std::ssize(labels)}, std::string(labels.begin(), labels.end())));
}

/// Lays out data/mnist and data/emnist.
inline void put_drawn_data(const file_tests::ScratchFolder& folder) {
  for (const std::string part : {"train", "t10k"}) {
    std::string images;
    std::vector<std::int64_t> labels;
    for (const attention::Digit& digit : attention::drawn_digits(part == "train" ? 120 : 30, part.size()))
      images += bytes_of_glyph(digit.glyph), labels.push_back(digit.label);
    put_idx(folder, "data/mnist/" + part, images, labels);
  }
  put_idx(folder, "data/emnist/emnist-byclass-train", drawn_letters().first, drawn_letters().second);
}

}  // namespace gestalt::tests
