#pragma once

// MNIST's digits, which have labels, and EMNIST's letters, which have none.

#include <gestalt/data/mnist.hpp>
#include <gestalt/models/attention/glyph.hpp>

#include <filesystem>
#include <string_view>
#include <vector>

namespace gestalt::attention {

inline constexpr Index goal_count = 10;

struct Digit {
  Glyph glyph;
  Index label;
};

using Digits = std::vector<Digit>;

/// N x 1 x 28 x 28 pictures, and their labels.
inline Batch as_batch(const Digits& digits) {
  const Index count = std::ssize(digits);
  return {generate({count, 1, glyph_side, glyph_side}, float32,
                   [&](Index i) { return digits[i / glyph_pixels].glyph[i % glyph_pixels]; }),
          generate({count}, int64, [&](Index i) { return digits[i].label; })};
}

inline Digits load_digits(const std::filesystem::path& folder, MnistPart part) {
  const Batch all = load_mnist(folder, part);
  require(all.inputs.size(2) == glyph_side && all.inputs.size(3) == glyph_side, folder.string(),
          ": needs digits of 28x28 pixels, got shape ", all.inputs.shape());
  Digits digits(all.inputs.size(0));
  for (Index i = 0; Digit& digit : digits) {
    std::copy_n(all.inputs.raw<float>() + i * glyph_pixels, glyph_pixels, digit.glyph.begin());
    digit.label = all.targets.raw<std::int64_t>()[i++];
    require(0 <= digit.label && digit.label < goal_count, folder.string(), ": label ", digit.label, " is no digit");
  }
  return digits;
}

/// Takes the last twelfth, 5,000 of MNIST's 60,000, out of the training digits. They choose settings and epochs.
inline Digits hold_out(Digits& training) {
  const auto first = training.end() - std::ssize(training) / 12;
  Digits held_out(first, training.end());
  training.erase(first, training.end());
  return held_out;
}

/// The 18 capitals of the paper, which leaves out B I L O S T Y Z as too like digits. Only this class's filter makes
/// one, so whatever takes Letters can hold no digit, and cannot know which letter is which.
class Letters {
 public:
  /// `images` holds N x 28 x 28 bytes, transposed as EMNIST stores them. `labels` are its "byclass" numbers.
  Letters(std::string_view images, std::span<const std::int64_t> labels) {
    require(std::ssize(images) == std::ssize(labels) * glyph_pixels, "needs 28x28 bytes for each of its ",
            labels.size(), " labels, got ", images.size(), " bytes");
    for (std::size_t i = 0; i < labels.size(); ++i) {
      if (is_allowed(labels[i])) bytes_ += images.substr(i * glyph_pixels, glyph_pixels);
    }
    require(!bytes_.empty(), "holds none of the capitals ", capitals);
  }

  Index size() const { return std::ssize(bytes_) / glyph_pixels; }

  Glyph operator[](Index letter) const {
    Glyph upright;
    for (Index i = 0; i < glyph_pixels; ++i) {
      const char stored = bytes_[letter * glyph_pixels + i % glyph_side * glyph_side + i / glyph_side];
      upright[i] = static_cast<float>(static_cast<std::uint8_t>(stored)) / 255;
    }
    return upright;
  }

 private:
  static constexpr std::string_view capitals = "ACDEFGHJKMNPQRUVWX";

  /// Classes 0 to 9 are digits, 10 to 35 capitals, and the rest small letters.
  static bool is_allowed(Index label) {
    return 10 <= label && label < 36 && capitals.find(static_cast<char>('A' + label - 10)) != std::string_view::npos;
  }

  std::string bytes_;
};

/// Reads the official emnist-byclass-train files, or a selection of them named emnist-capitals18.
inline Letters load_letters(const std::filesystem::path& folder) {
  for (const std::string stem : {"emnist-byclass-train", "emnist-capitals18"}) {
    const auto images_path = gestalt::detail::look_for_idx(folder, stem + "-images", 3);
    if (!images_path) continue;
    const gestalt::detail::IdxFile images = gestalt::detail::read_idx(*images_path);
    const Tensor labels = load_idx(gestalt::detail::find_mnist_file(folder, stem + "-labels", 1));
    return gestalt::detail::naming_file(*images_path,
                                        [&] { return Letters(images.big_endian_data, labels.values<std::int64_t>()); });
  }
  fail(folder.string(), ": found no emnist-byclass-train-images-idx3-ubyte; get it with `gestalt data fetch emnist`");
}

}  // namespace gestalt::attention
