#pragma once

// Images that are mostly one flat background. Equal patches give equal outputs, so each is worth computing only
// once. Such images are kept as a table of pixels: first one whole image with nothing in it, and then those pixels of
// each image that differ from it. Going back, the empty image collects the errors of every place that it stands for.

#include <gestalt/core/random.hpp>
#include <gestalt/kernels/cpu/conv_pool.hpp>

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <vector>

namespace gestalt::kernels::cpu {

/// Where the pixels of a table belong.
struct PixelMap {
  /// Neighbours in a row.
  struct Strip {
    std::int32_t row, column, length;
  };

  Index height, width, channels;
  /// For each image, the places that differ from the empty one, in the table's order.
  std::vector<std::vector<Strip>> own{};
  /// Each image's first row in the table, and then the table's end.
  std::vector<Index> first{};

  void count_rows() {
    first = {height * width};
    for (const std::vector<Strip>& strips : own) {
      first.push_back(first.back());
      for (const Strip& strip : strips) first.back() += strip.length;
    }
  }

  Index images() const { return std::ssize(own); }
  Index table_rows() const { return first.back(); }
  /// Each task pays for a whole image or two, so it should take many.
  Index tasks() const { return std::min(images(), std::clamp<Index>(images() / 32, 4, 64)); }
  Range images_of(Index task) const { return piece_of(images(), tasks(), task); }
};

/// Finds the background from a few samples: a pixel that fills most of the patches that a first layer would see.
inline std::optional<Index> find_background(const Conv& conv, const float* x, Layout layout) {
  constexpr Index samples = 64, least_flat = 40, least_pixels = 4096;
  const Size2 patch{conv.y.reach() + 3, conv.x.reach() + 3};
  if (conv.y.in < 4 * patch.h || conv.x.in < 4 * patch.w || conv.in_pixels() < least_pixels ||
      conv.y.in * conv.x.in > std::numeric_limits<std::int32_t>::max()) {
    return std::nullopt;
  }
  const Index channels = conv.in_channels, plane = layout == Layout::ChannelsLast ? 1 : conv.y.in * conv.x.in;
  const auto value = [&](Index pixel, Index c) { return x[(pixel / plane * channels + c) * plane + pixel % plane]; };
  const auto same = [&](Index a, Index b) {
    for (Index c = 0; c < channels; ++c) {
      if (value(a, c) != value(b, c)) return false;
    }
    return true;
  };
  const RandomStream places(0);
  std::vector<Index> flat;
  for (Index i = 0; i < samples; ++i) {
    const Index corner = conv.in_pixel(places.below(3 * i, conv.batch), places.below(3 * i + 1, conv.y.in - patch.h),
                                       places.below(3 * i + 2, conv.x.in - patch.w));
    Index k = 1;
    while (k < patch.h * patch.w && same(corner, corner + k / patch.w * conv.x.in + k % patch.w)) ++k;
    if (k == patch.h * patch.w) flat.push_back(corner);
  }
  for (const Index pixel : flat) {
    if (std::ranges::count_if(flat, [&](Index other) { return same(pixel, other); }) >= least_flat) return pixel;
  }
  return std::nullopt;
}

/// Images taken apart: what each has besides the background. Any of them then make a table.
class Foreground {
 public:
  /// `background` is one pixel.
  Foreground(Size2 size, std::span<const float> background)
      : map_{size.h, size.w, std::ssize(background)}, blank_(size.w * background.size()) {
    for (std::size_t i = 0; i < blank_.size(); ++i) blank_[i] = background[i % background.size()];
  }

  /// They are channels last.
  void add(const float* images, Index count) {
    const Index before = map_.images();
    map_.own.resize(before + count), values_.resize(before + count);
    parallel_for(count, [&](Index image) {
      const float* const pixels = images + image * map_.height * std::ssize(blank_);
      const std::vector<PixelMap::Strip>& strips = map_.own[before + image] = find_strips(pixels);
      std::vector<float>& values = values_[before + image];
      Index size = 0;
      for (const PixelMap::Strip& strip : strips) size += strip.length * map_.channels;
      values.reserve(size);
      for (const auto& [row, column, length] : strips) {
        const float* const from = pixels + (row * map_.width + column) * map_.channels;
        values.insert(values.end(), from, from + length * map_.channels);
      }
    });
  }

  PixelMap map_of(std::span<const Index> chosen) const {
    PixelMap map{map_.height, map_.width, map_.channels};
    map.own.resize(chosen.size());
    parallel_for(map.images(), [&](Index i) { map.own[i] = map_.own.at(chosen[i]); });
    map.count_rows();
    return map;
  }

  void write_table(std::span<const Index> chosen, const PixelMap& map, float* table) const {
    for (Index row = 0; row < map.height; ++row)
      std::copy(blank_.begin(), blank_.end(), table + row * std::ssize(blank_));
    parallel_for(map.images(), [&](Index i) {
      std::copy(values_[chosen[i]].begin(), values_[chosen[i]].end(), table + map.first[i] * map.channels);
    });
  }

 private:
  /// Short gaps are bridged: the next layer's windows would span them anyway.
  std::vector<PixelMap::Strip> find_strips(const float* pixels) const {
    std::vector<PixelMap::Strip> strips;
    strips.reserve(map_.height);
    const auto add = [&](std::int32_t row, Index first_value, Index last_value) {
      const auto first = static_cast<std::int32_t>(map_.channels == 1 ? first_value : first_value / map_.channels);
      const auto last = static_cast<std::int32_t>(map_.channels == 1 ? last_value : last_value / map_.channels);
      if (strips.empty() || strips.back().row != row || first > strips.back().column + strips.back().length + 2)
        strips.push_back({row, first, 0});
      strips.back().length = last + 1 - strips.back().column;
    };
    vectorized([&, blank = blank_.data(), length = std::ssize(blank_)]<class V>() GESTALT_INLINE {
      for (std::int32_t row = 0; row < map_.height; ++row) {
        const float* const line = pixels + row * length;
        for_each_vector<V>(length, [&](Index i, Index width) GESTALT_INLINE {
          __builtin_prefetch(line + i + 512);
          const unsigned lanes = (V::load(line + i, width) - V::load(blank + i, width)).nonzero_lanes();
          if (lanes != 0) add(row, i + __builtin_ctz(lanes), i + 31 - __builtin_clz(lanes));
        });
      }
    });
    return strips;
  }

  PixelMap map_;
  std::vector<float> blank_;  // one row
  std::vector<std::vector<float>> values_;
};

/// Room for one whole image inside a margin of zeros, where the images of a table appear in turn.
class Canvas {
 public:
  /// `size` includes the margin, which puts the image's first pixel at `corner`. Without an image, it is all zeros.
  Canvas(const PixelMap& map, Size2 corner, Size2 size, const float* image = nullptr)
      : map_(map),
        pitch_(size.w * map.channels),
        values_(size.h * pitch_),
        origin_(values_.data() + corner.h * pitch_ + corner.w * map.channels) {
    float* written = values_.data();
    for (Index row = 0; image != nullptr && row < map.height; ++row) {
      std::fill(written, origin_ + row * pitch_, 0.0F);
      written = std::copy_n(image + row * line(), line(), origin_ + row * pitch_);
    }
    std::fill(written, values_.data() + size.h * pitch_, 0.0F);
  }

  float* data() const { return values_.data(); }

  void add_whole(const float* image) const {
    for (Index row = 0; row < map_.height; ++row) add_values(image + row * line(), line(), origin_ + row * pitch_);
  }
  void read_whole(float* image) const {
    for (Index row = 0; row < map_.height; ++row) std::copy_n(origin_ + row * pitch_, line(), image + row * line());
  }

  /// On a canvas that holds the empty image, these two put up an image and take it down again.
  void show(Index image, const float* table) const {
    for_each_own(image, [table]<class V>(const Place& at)
                            GESTALT_INLINE { V::load(table + at.own, at.width).store(at.canvas, at.width); });
  }
  void hide(Index image, const float* table) const {
    for_each_own(image, [table]<class V>(const Place& at)
                            GESTALT_INLINE { V::load(table + at.empty, at.width).store(at.canvas, at.width); });
  }

  /// A canvas of errors sums those of the empty image. Between these two calls, what falls on an image's own pixels
  /// is counted apart, and it ends up in their rows of the table.
  void set_aside(Index image, float* table) const {
    for_each_own(image, [table]<class V>(const Place& at) GESTALT_INLINE {
      V::load(at.canvas, at.width).store(table + at.own, at.width);
      V(0.0F).store(at.canvas, at.width);
    });
  }
  void swap_back(Index image, float* table) const {
    for_each_own(image, [table]<class V>(const Place& at) GESTALT_INLINE {
      const V aside = V::load(table + at.own, at.width);
      V::load(at.canvas, at.width).store(table + at.own, at.width);
      aside.store(at.canvas, at.width);
    });
  }

 private:
  /// One vector of an image's own values: on the canvas, in the table, and in the table's empty image.
  struct Place {
    float* canvas;
    Index own, empty, width;
  };

  Index line() const { return map_.width * map_.channels; }

  template <class Visit>
  void for_each_own(Index image, const Visit& visit) const {
    vectorized([visit, strips = std::span(map_.own[image]), first = map_.first[image], channels = map_.channels,
                origin = origin_, pitch = pitch_, line = line()]<class V>() GESTALT_INLINE {
      Index own = first * channels;
      for (const PixelMap::Strip strip : strips) {
        float* const canvas = origin + strip.row * pitch + strip.column * channels;
        const Index empty = strip.row * line + strip.column * channels;
        for_each_vector<V>(strip.length * channels, [&](Index i, Index width) GESTALT_INLINE {
          visit.template operator()<V>(Place{canvas + i, own + i, empty + i, width});
        });
        own += strip.length * channels;
      }
    });
  }

  const PixelMap& map_;
  Index pitch_;
  Buffer<float> values_;
  float* origin_;
};

/// Runs task(number, where to leave its errors of the empty image), and sums those into the table.
inline void collect_empty_errors(const PixelMap& map, float* table, const std::function<void(Index, float*)>& task) {
  const Index size = map.first.front() * map.channels;
  const Buffer<float> parts(map.tasks() * size);
  parallel_for(map.tasks(), [&](Index i) { task(i, parts.data() + i * size); });
  sum_parts(parts.data(), map.tasks(), size, table);
}

/// Writes the images out in full.
inline void expand(const PixelMap& map, const float* table, float* images) {
  parallel_for(map.images(), [&](Index image) {
    float* const whole = images + image * map.first.front() * map.channels;
    std::copy_n(table, map.first.front() * map.channels, whole);
    const float* from = table + map.first[image] * map.channels;
    for (const auto& [row, column, length] : map.own[image]) {
      std::copy_n(from, length * map.channels, whole + (row * map.width + column) * map.channels);
      from += length * map.channels;
    }
  });
}

inline void expand_grad(const PixelMap& map, const float* images, float* table) {
  collect_empty_errors(map, table, [&](Index task, float* empty) {
    const Canvas errors(map, 0, {map.height, map.width});
    for (Index image = map.images_of(task).first; image < map.images_of(task).end; ++image) {
      errors.set_aside(image, table);
      errors.add_whole(images + image * map.first.front() * map.channels);
      errors.swap_back(image, table);
    }
    errors.read_whole(empty);
  });
}

}  // namespace gestalt::kernels::cpu
