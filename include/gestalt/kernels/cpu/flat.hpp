#pragma once

// Images that are mostly one flat background. Equal patches give equal outputs, so each is worth computing only
// once. Such images are kept as a table of pixels, and a map from places to its rows. The background's few rows come
// first and are shared by all images; going back, they collect the errors of every place that they stand for.

#include <gestalt/core/random.hpp>
#include <gestalt/kernels/cpu/conv_pool.hpp>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <limits>
#include <optional>
#include <span>
#include <vector>

namespace gestalt::kernels::cpu {

/// A row of the table.
using PixelId = std::int32_t;
inline constexpr PixelId zero_padding = -1;

struct PixelMap {
  struct Own {
    std::int32_t row, column;
    PixelId id;
  };

  Index height, width, channels;
  Index table_rows = 0, shared_rows = 0;
  /// What an image with nothing in it has at each place. Padding makes its border differ from its middle.
  std::vector<PixelId> background{};
  /// For each image, the places that differ from that.
  std::vector<std::vector<Own>> own{};

  /// Only the first map has no shared rows.
  bool is_of_images() const { return shared_rows == 0; }
  Index images() const { return std::ssize(own); }
  /// Tasks take whole images, so no two add to the same row of their own.
  Index tasks() const { return std::min<Index>(images(), 16); }
};

/// Finds the background from a few samples: a pixel that fills most of the patches that a first layer would see.
inline std::optional<Index> find_background(const Conv& conv, const float* x, Layout layout) {
  constexpr Index samples = 64, least_flat = 40, least_pixels = 4096;
  const Size2 patch{conv.y.reach() + 3, conv.x.reach() + 3};
  if (conv.y.in < 4 * patch.h || conv.x.in < 4 * patch.w || conv.in_pixels() < least_pixels ||
      conv.in_pixels() > std::numeric_limits<PixelId>::max()) {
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

/// The map whose table is x itself.
inline PixelMap map_pixels(const Conv& conv, const float* x, Index background) {
  const Index channels = conv.in_channels, width = conv.x.in, length = width * channels;
  PixelMap map{conv.y.in, width, channels, conv.in_pixels()};
  map.background.assign(map.height * width, static_cast<PixelId>(background));
  map.own.resize(conv.batch);
  std::vector<float> blank(length);
  for (Index i = 0; i < length; ++i) blank[i] = x[background * channels + i % channels];
  parallel_for(conv.batch, [&](Index image) {
    std::vector<PixelMap::Own> own;
    own.reserve(map.background.size() / 4);
    vectorized([&]<class V>() GESTALT_INLINE {
      for (std::int32_t row = 0; row < map.height; ++row) {
        const Index first = conv.in_pixel(image, row, 0);
        const float* const line = x + first * channels;
        std::int32_t column = 0;  // the first that is not yet listed
        for (Index i = 0; i < length; i += V::lanes) {
          const V difference = V::load(line + i, length - i) - V::load(blank.data() + i, length - i);
          for (unsigned lanes = difference.nonzero_lanes(); lanes != 0; lanes &= lanes - 1) {
            const Index value = i + __builtin_ctz(lanes);
            if (value < column * channels) continue;
            column = static_cast<std::int32_t>(channels == 1 ? value : value / channels);
            own.push_back({row, column, static_cast<PixelId>(first + column)});
            ++column;
          }
        }
      }
    });
    map.own[image].assign(own.begin(), own.end());
  });
  return map;
}

/// The ids of one image at a time, inside a margin of padding.
class IdImage {
 public:
  IdImage(const PixelMap& map, Size2 corner, Size2 least_size)
      : map_(map),
        corner_(corner),
        pitch_(std::max(least_size.w, corner.w + map.width)),
        ids_(std::max(least_size.h, corner.h + map.height) * pitch_, zero_padding) {
    for (Index row = 0; row < map.height; ++row) std::copy_n(&map.background[row * map.width], map.width, &at(row, 0));
  }

  void show(Index image) {
    if (shown_ >= 0) {
      for (const PixelMap::Own& own : map_.own[shown_])
        at(own.row, own.column) = map_.background[own.row * map_.width + own.column];
    }
    shown_ = image;
    for (const PixelMap::Own& own : map_.own[image]) at(own.row, own.column) = own.id;
  }

  /// `first` counts from the margin's corner.
  void copy_patch(Size2 first, Size2 size, PixelId* to) const {
    const PixelId* from = &ids_[first.h * pitch_ + first.w];
    for (Index row = 0; row < size.h; ++row, from += pitch_) {
      Index column = 0;
      for (; column + 2 <= size.w; column += 2) std::memcpy(to + column, from + column, 2 * sizeof(PixelId));
      if (column < size.w) to[column] = from[column];
      to += size.w;
    }
  }

 private:
  PixelId& at(Index row, Index column) { return ids_[(corner_.h + row) * pitch_ + corner_.w + column]; }

  const PixelMap& map_;
  Size2 corner_;
  Index pitch_, shown_ = -1;
  std::vector<PixelId> ids_;
};

/// The processor cannot guess where ids lead, so loops ask for the pixel that lies this far ahead.
inline constexpr Index ids_ahead = 72;

GESTALT_INLINE inline void fetch_pixel(const float* table, Index channels, PixelId id) {
  for (Index c = 0; c < channels; c += 16) __builtin_prefetch(table + std::max(id, 0) * channels + c);
}

inline void gather_pixels(const float* table, Index channels, const PixelId* ids, Index count, float* to) {
  const std::vector<float> zeros(channels);
  vectorized([=, blank = zeros.data()]<class V>() GESTALT_INLINE {
    for (Index i = 0; i < count; ++i) {
      fetch_pixel(table, channels, ids[std::min(i + ids_ahead, count - 1)]);
      const float* const from = ids[i] == zero_padding ? blank : table + ids[i] * channels;
      for_each_vector<V>(channels, [&](Index c, Index width) GESTALT_INLINE {
        V::load(from + c, width).store(to + i * channels + c, width);
      });
    }
  });
}

/// Where a patch begins. It may reach into the padding.
struct Corner {
  std::int32_t image, row, column;
};

/// Gathers without ids, from a table that is still the images themselves.
inline void cut_patches(const Conv& conv, const float* x, std::span<const Corner> corners, Size2 size, float* patches) {
  vectorized([=, channels = conv.in_channels]<class V>() GESTALT_INLINE {
    const Index pitch = size.w * channels;
    float* patch = patches;
    for (const Corner& corner : corners) {
      const Range rows = Range{0, conv.y.in}.within({corner.row, corner.row + size.h});
      const Range columns = Range{0, conv.x.in}.within({corner.column, corner.column + size.w});
      if (rows.size() * columns.size() < size.h * size.w) std::fill_n(patch, size.h * pitch, 0.0F);
      for (Index row = rows.first; row < rows.end; ++row) {
        const float* const from = x + conv.in_pixel(corner.image, row, columns.first) * channels;
        float* const to = patch + (row - corner.row) * pitch + (columns.first - corner.column) * channels;
        for_each_vector<V>(columns.size() * channels,
                           [&](Index i, Index width) GESTALT_INLINE { V::load(from + i, width).store(to + i, width); });
      }
      patch += size.h * pitch;
    }
  });
}

/// The backward rule of gathering. Each task has a copy of the shared rows, and the copies meet at the end.
class TableErrors {
 public:
  TableErrors(const PixelMap& map, Index tasks, float* table)
      : table_(table),
        channels_(map.channels),
        shared_rows_(map.shared_rows),
        tasks_(tasks),
        shared_(tasks * map.shared_rows * map.channels) {
    clear_values(table, map.table_rows * channels_);
  }

  void add(Index task, const PixelId* ids, Index count, const float* errors) {
    float* const shared = shared_.data() + task * shared_rows_ * channels_;
    vectorized([=, table = table_, channels = channels_, shared_rows = shared_rows_]<class V>() GESTALT_INLINE {
      for (Index i = 0; i < count; ++i) {
        fetch_pixel(table, channels, ids[std::min(i + ids_ahead, count - 1)]);
        if (ids[i] == zero_padding) continue;
        float* const to = (ids[i] < shared_rows ? shared : table) + ids[i] * channels;
        for_each_vector<V>(channels, [&](Index c, Index width) GESTALT_INLINE {
          (V::load(to + c, width) + V::load(errors + i * channels + c, width)).store(to + c, width);
        });
      }
    });
  }

  void finish() const { sum_parts(shared_.data(), tasks_, shared_rows_ * channels_, table_); }

 private:
  float* table_;
  Index channels_, shared_rows_, tasks_;
  std::vector<float> shared_;
};

/// Calls visit(task, ids, offset in the whole images) for each image.
template <class Visit>
void for_each_image(const PixelMap& map, const Visit& visit) {
  parallel_for(map.tasks(), [&](Index task) {
    IdImage ids(map, 0, 0);
    std::vector<PixelId> all(map.background.size());
    const Range images = piece_of(map.images(), map.tasks(), task);
    for (Index image = images.first; image < images.end; ++image) {
      ids.show(image);
      ids.copy_patch(0, {map.height, map.width}, all.data());
      visit(task, all, image * std::ssize(all) * map.channels);
    }
  });
}

/// Writes the images out in full.
inline void expand(const PixelMap& map, const float* table, float* images) {
  for_each_image(map, [&](Index, const std::vector<PixelId>& ids, Index offset) {
    gather_pixels(table, map.channels, ids.data(), std::ssize(ids), images + offset);
  });
}

inline void expand_grad(const PixelMap& map, const float* images, float* table) {
  TableErrors errors(map, map.tasks(), table);
  for_each_image(map, [&](Index task, const std::vector<PixelId>& ids, Index offset) {
    errors.add(task, ids.data(), std::ssize(ids), images + offset);
  });
  errors.finish();
}

}  // namespace gestalt::kernels::cpu
