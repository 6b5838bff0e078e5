#pragma once

// From a drawing or a scan to what the models know: ink from 0 to 1, on black.

#include <gestalt/gestalt.hpp>
#include <gestalt/models/attention/extent.hpp>
#include <gestalt/models/attention/sheet.hpp>

namespace gestalt::attention {

/// Such a picture is taken to be at MNIST's scale already.
inline bool is_small(const Tensor& picture) { return std::max(picture.size(-2), picture.size(-1)) <= 40; }

namespace detail {

/// Takes away lines that run right across, as on ruled paper. Darker ink over them stays.
inline void erase_rules(Grey& marks, float faintest) {
  const auto erase_along = [&](auto lines) {
    for (auto line : lines) {
      if (100 * (line > faintest).count() >= 97 * line.size()) line -= quantile({line.begin(), line.end()}, 0.5);
    }
  };
  erase_along(marks.rowwise());
  erase_along(marks.colwise());
}

/// Takes away what lies along the picture's edge: a desk, a shadow, a scanner's lid.
inline void erase_surroundings(Grey& marks, float faintest) {
  const Index height = marks.rows(), width = marks.cols();
  for_each_figure({marks.data(), {height, width}, faintest}, [&](const Extent&, std::span<const Index> pixels) {
    const auto on_edge = [&](Index i) { return i < width || i / width == height - 1 || (i + 1) % width < 2; };
    if (2 * std::ranges::count_if(pixels, on_edge) < std::min(height, width)) return;
    for (const Index pixel : pixels) marks(pixel) = 0;
  });
}

/// In a tight crop, strokes run right across and along the edge too. It is known by what erasing would leave.
inline void erase_all_but_writing(Grey& marks, float faintest) {
  Grey rest = marks;
  erase_rules(rest, faintest);
  erase_surroundings(rest, faintest);
  if ((rest == marks).all()) return;
  const Extent writing = extent_of({rest.data(), {rest.rows(), rest.cols()}, 2 * faintest});
  if (10 * writing.tallest < 7 * rest.rows() && writing.tallest >= 10) marks = std::move(rest);
}

}  // namespace detail

/// 1 x H x W ink from a C x H x W picture in 0 to 1. White ink on pure black comes through as it is.
inline Tensor ink_of(const Tensor& picture, Polarity polarity = Polarity::Found) {
  require(picture.rank() == 3 && picture.elements() > 0 && picture.dtype() == float32,
          "ink_of: needs a float32 picture of shape C x H x W, got ", picture.dtype(), picture.shape());
  const Index height = picture.size(1), width = picture.size(2);
  const Tensor luminance = picture.size(0) == 1 ? picture : mean(picture.detach(), {0});
  detail::Grey marks = Eigen::Map<const detail::Grey>(luminance.raw<float>(), height, width);
  const float grain =
      is_small(picture) ? detail::subtract_even_paper(marks, polarity) : detail::subtract_shaded_paper(marks, polarity);
  const float faintest = std::clamp(6 * grain, 0.08F, 0.4F);  // mark that is surely no grain
  if (std::max(height, width) > 64) detail::erase_all_but_writing(marks, faintest);

  Tensor ink = zeros({1, height, width});
  std::vector<float> strokes;
  std::copy_if(marks.data(), marks.data() + marks.size(), std::back_inserter(strokes),
               [&](float mark) { return mark > faintest; });
  if (strokes.empty()) return ink;
  const float usual = detail::quantile(std::move(strokes), 0.85), full = usual > 0.9F && grain == 0 ? 1 : usual;
  const float floor = std::min(3 * grain, 0.4F * full);
  Eigen::Map<detail::Grey>(ink.raw<float>(), height, width) = ((marks - floor) / (full - floor)).max(0.0F).min(1.0F);
  return ink;
}

}  // namespace gestalt::attention
