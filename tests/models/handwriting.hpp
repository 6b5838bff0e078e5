#pragma once

// Small stand-ins for MNIST and EMNIST, and the shipped attention models.

#include <gestalt/models/attention/drawn_digits.hpp>
#include <gestalt/models/attention/training.hpp>

#include "files.hpp"

namespace gestalt::tests {

inline std::filesystem::path attention_weights(const std::string& name) {
  return std::filesystem::path(GESTALT_SOURCE_DIR) / "weights/attention" / (name + ".safetensors");
}

inline std::string bytes_of_glyph(const attention::Glyph& glyph) {
  std::string bytes;
  for (const float ink : glyph) bytes += static_cast<char>(std::lround(255 * ink));
  return bytes;
}

/// V, X and H, with their EMNIST classes.
inline std::pair<std::string, std::vector<std::int64_t>> drawn_letters() {
  std::string images;
  for (const std::vector<attention::Stroke>& strokes : {std::vector<attention::Stroke>{{{0, 0}, {10, 4}, {0, 8}}},
                                                        {{{0, 0}, {10, 8}}, {{10, 0}, {0, 8}}},
                                                        {{{0, 0}, {10, 0}}, {{0, 7}, {10, 7}}, {{5, 0}, {5, 7}}}})
    images += bytes_of_glyph(attention::draw_strokes(strokes, 2.5));
  return {images, {31, 33, 17}};
}

inline attention::Corpus drawn_corpus(Index count) {
  const auto [images, labels] = drawn_letters();
  return {attention::drawn_digits(count, 1), attention::drawn_digits(20, 2), {images, labels}};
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
