#pragma once

// Small stand-ins for MNIST and EMNIST.

#include <gestalt/models/attention/drawn_digits.hpp>
#include <gestalt/models/attention/training.hpp>

namespace gestalt::tests {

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

}  // namespace gestalt::tests
