#pragma once

// Brings the writing in a picture of any size to the size that a model knows, and takes selections back.

#include <gestalt/io/resize.hpp>
#include <gestalt/models/attention/glyph.hpp>
#include <gestalt/models/attention/ink.hpp>
#include <gestalt/models/attention/margins.hpp>

#include <optional>

namespace gestalt::attention {

inline constexpr Index max_canvas_pixels = 2048 * 2048;

/// What a model can take.
struct Reach {
  Index shortest, tallest;      // figure that is left at its size
  double best;                  // the height that any other is scaled to
  std::optional<Index> side{};  // of its only canvas, which then lies on the ink's centre of weight

  double scale_for(const Extent& writing) const {
    if (shortest <= writing.tallest && writing.tallest <= tallest) return 1;
    // In MNIST's pen, a figure that is a little too tall may be one digit, or two that touch. Shrink it gently.
    const bool doubtful = tallest < writing.tallest && writing.tallest <= 56 && writing.stroke_width() < 4.2;
    return (doubtful ? static_cast<double>(tallest) : best) / static_cast<double>(std::max<Index>(writing.tallest, 5));
  }
};

inline constexpr Reach paper_reach{18, 22, 20, 32}, wide_reach{14, 32, 22};

class Frame {
 public:
  /// `known_height`, in pixels, replaces the height of the tallest figure as the measure of scale.
  Frame(const Tensor& ink, const Reach& reach, std::optional<double> known_height = {})
      : ink_(ink.viewed_as({1, 1, ink.size(1), ink.size(2)})),
        window_(ink.size(1), ink.size(2)),
        canvas_size_(window_),
        masks_(!reach.side),
        blank_(std::ranges::all_of(ink.values(), [](float value) { return value == 0; })) {
    if (is_small(ink) && known_height.value_or(digit_height) == digit_height) return;
    const Extent writing = extent_of({ink.raw<float>(), window_, 0.3F}, known_height);
    if (writing.area == 0) {
      window_ = canvas_size_ = 32;
      return;
    }
    scale_ = known_height ? digit_height / *known_height : reach.scale_for(writing);
    if (scale_ == 1 && !reach.side && ink.elements() <= 128 * 128) return;
    place(writing, reach);
    if (scale_ != 1) boldness_ = std::max(1.0, 2.2 / (scale_ * writing.stroke_width()));
  }

  bool is_blank() const { return blank_; }
  double scale() const { return scale_; }
  Size2 canvas_size() const { return canvas_size_; }
  /// Whether the model gets the picture as it is.
  bool is_whole() const { return scale_ == 1 && corner_ == 0 && window_ == Size2(ink_.size(2), ink_.size(3)); }

  /// 1 x 1 x h x w, for the model. A thin pen would fade as it shrinks, so its ink is made stronger.
  Tensor canvas() const {
    return is_whole() ? ink_ : clamp(boldness_ * resized(window_of(ink_, corner_, window_), canvas_size_), 0, 1);
  }

  /// Takes 1 x G x h x w selections on the canvas to where they lie in the picture, and hands each to put(g, it).
  /// A model that only ever picks among the ink keeps the picture's full sharpness.
  void restore(const Tensor& selected, const std::function<void(Index, const Tensor&)>& put) const {
    const auto back = [&](const Tensor& x) {
      return window_of(resized(x, window_), {-corner_.h, -corner_.w}, {ink_.size(2), ink_.size(3)});
    };
    const Tensor sharpness = masks_ && scale_ != 1 ? ink_ / (back(canvas()) + 1e-6) : full({}, blank_ ? 0 : 1);
    parallel_for(selected.size(1), [&](Index g) { put(g, sharpness * back(slice(selected, 1, g, g + 1))); });
  }

 private:
  static Tensor resized(const Tensor& batch_of_one, Size2 size) {
    return stack({fit_picture(entry_of(batch_of_one, 0), size)});
  }

  void place(const Extent& writing, const Reach& reach) {
    const auto along = [&](Index Size2::* axis, Index first, Index length, Index sum) {
      canvas_size_.*axis = reach.side.value_or(std::lround(scale_ * static_cast<double>(length)) + 12);
      window_.*axis = std::max<Index>(std::lround(static_cast<double>(canvas_size_.*axis) / scale_), 1);
      corner_.*axis = reach.side ? (sum + writing.area / 2) / writing.area - window_.*axis / 2
                                 : first - (window_.*axis - length) / 2;
    };
    along(&Size2::h, writing.top, writing.height(), writing.sum_of_rows);
    along(&Size2::w, writing.left, writing.width(), writing.sum_of_columns);
    require(canvas_size_.h * canvas_size_.w <= max_canvas_pixels, "the writing would cover ", canvas_size_,
            " pixels at the model's scale, past the limit of 2048x2048 in all; crop the picture");
    require(window_.h * window_.w <= max_picture_pixels, "the digits would be ", std::lround(digit_height / scale_),
            " pixels high, which is too large; make the picture smaller");
  }

  Tensor ink_;
  Size2 corner_ = 0, window_;  // the part of the picture that the canvas shows
  Size2 canvas_size_;
  bool masks_, blank_;
  double scale_ = 1, boldness_ = 1;
};

}  // namespace gestalt::attention
