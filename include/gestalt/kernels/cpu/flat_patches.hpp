#pragma once

// A convolution and a pool over images with a flat background. The output is cut into small tiles. The patches under
// the background's distinct tiles, and under each tile that an object touches, form a batch of tiny images for the
// ordinary kernels, and their results are the next table.

#include <gestalt/kernels/cpu/flat.hpp>

#include <algorithm>
#include <limits>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace gestalt::kernels::cpu {

/// How tiles cover one axis. The pool must have no padding.
struct Tiling {
  Slide conv, pool;
  Index tile = std::clamp<Index>(4 / pool.stride, 1, pool.out);  // pooled outputs
  Index count = ceil_div(pool.out, tile);
  Index step = tile * pool.stride * conv.stride;  // between patches

  Slide patch_pool() const { return {(tile - 1) * pool.stride + pool.kernel, tile, pool.kernel, pool.stride}; }
  Slide patch_conv() const {
    const Index out = patch_pool().in;
    return {(out - 1) * conv.stride + conv.reach(), out, conv.kernel, conv.stride, 0, conv.dilation};
  }

  /// For each input, the first pooled output that it or a later one can change, and the end of those that it or an
  /// earlier one can.
  std::vector<Range> influence() const {
    std::vector<Range> all;
    for (Index i = 0; i < conv.in; ++i) all.push_back(pool.outputs_over(conv.outputs_over({i, i + 1})));
    return all;
  }
};

class PatchPieces : public Pieces {
 public:
  PatchPieces(std::shared_ptr<const PixelMap> input, const ConvPool& dense)
      : Pieces(dense),
        dense_(dense.conv),
        input_(std::move(input)),
        y_{dense.conv.y, dense.pool.y},
        x_{dense.conv.x, dense.pool.x},
        output_(std::make_shared<PixelMap>(PixelMap{y_.pool.out, x_.pool.out, dense.pool.channels})) {
    whole.conv.y = y_.patch_conv(), whole.conv.x = x_.patch_conv();
    whole.pool.y = y_.patch_pool(), whole.pool.x = x_.patch_pool();
    const std::vector<PixelId> shared = list_background_patches();
    const std::vector<std::vector<Size2>> tiles = find_touched_tiles();
    first_patch_ = {std::ssize(shared) / patch_pixels()};
    for (const std::vector<Size2>& own : tiles) first_patch_.push_back(first_patch_.back() + std::ssize(own));
    whole = whole.with_batch(first_patch_.back());
    output_->shared_rows = first_patch_.front() * tile_pixels();
    output_->table_rows = first_patch_.back() * tile_pixels();
    if (pays()) list_patches(shared, tiles);
  }

  /// Gathering costs too, so most of the work must be spared. Patches overlap, the more so for wide kernels and pools.
  bool pays() const {
    return 10 * whole.conv.out_pixels() < 6 * dense_.out_pixels() && whole.conv.in_pixels() < 3 * dense_.in_pixels() &&
           output_->table_rows <= std::numeric_limits<PixelId>::max();
  }

  std::shared_ptr<const PixelMap> output() const { return output_; }

  Index tasks() const override { return input_->tasks(); }

  void forward(const float* table, const ConvPoolForward& pass) const override {
    for_each([&](Index, const ConvPool& piece, Index first) {
      pass.run(piece, gather(piece.conv, table, first).data(), offset_of(first));
    });
  }

  void backward(const float* table, ConvPoolBackward& pass, float* dx) const override {
    std::optional<TableErrors> errors;
    if (dx != nullptr) errors.emplace(*input_, tasks(), dx);
    for_each([&](Index task, const ConvPool& piece, Index first) {
      const Buffer<float> x = table != nullptr ? gather(piece.conv, table, first) : Buffer<float>();
      const Buffer<float> patches = errors ? room_for(piece.conv) : Buffer<float>();
      pass.run(task, piece, x.data(), offset_of(first), patches.data(), false);
      if (errors) errors->add(task, ids_.data() + first * patch_pixels(), piece.conv.in_pixels(), patches.data());
    });
    if (errors) errors->finish();
  }

 private:
  Size2 patch_size() const { return {whole.conv.y.in, whole.conv.x.in}; }
  Index patch_pixels() const { return patch_size().h * patch_size().w; }
  Index tile_pixels() const { return y_.tile * x_.tile; }

  Index offset_of(Index patch) const { return patch * tile_pixels() * whole.pool.channels; }

  IdImage id_image() const {
    return {*input_,
            {y_.conv.padding, x_.conv.padding},
            {(y_.count - 1) * y_.step + patch_size().h, (x_.count - 1) * x_.step + patch_size().w}};
  }

  std::vector<PixelId> list_background_patches() {
    const IdImage empty = id_image();
    std::map<std::vector<PixelId>, Index> numbers;
    std::vector<PixelId> all, patch(patch_pixels());
    output_->background.resize(output_->height * output_->width);
    for (Index i = 0; i < y_.count * x_.count; ++i) {
      const Size2 tile{i / x_.count, i % x_.count};
      empty.copy_patch({tile.h * y_.step, tile.w * x_.step}, patch_size(), patch.data());
      const auto found = numbers.try_emplace(patch, std::ssize(numbers));
      if (found.second) all.insert(all.end(), patch.begin(), patch.end());
      for (Index place = 0; place < tile_pixels(); ++place) {
        const Index row = tile.h * y_.tile + place / x_.tile, column = tile.w * x_.tile + place % x_.tile;
        if (row >= output_->height || column >= output_->width) continue;
        output_->background[row * output_->width + column] =
            static_cast<PixelId>(found.first->second * tile_pixels() + place);
      }
    }
    return all;
  }

  /// A byte for each output: 1 if these inputs can change it.
  std::string mark_outputs(const std::vector<PixelMap::Own>& own) const {
    std::string touched(output_->background.size() + 1, '\0');
    for (std::size_t first = 0, end = 0; first < own.size(); first = end) {
      // Neighbours in a row mostly touch the same outputs, so each stretch of them is marked as one.
      for (++end; end < own.size() && own[end].row == own[first].row && own[end].column == own[end - 1].column + 1;)
        ++end;
      const Range down = rows_[own[first].row],
                  across = {columns_[own[first].column].first, columns_[own[end - 1].column].end};
      for (Index row = down.first; row < down.end; ++row) {
        std::fill_n(touched.data() + row * output_->width + across.first, across.size(), 1);
      }
    }
    return touched;
  }

  /// Also lists each image's own outputs, with ids that count from its first tile.
  std::vector<std::vector<Size2>> find_touched_tiles() {
    std::vector<std::vector<Size2>> tiles(input_->images());
    output_->own.resize(tiles.size());
    parallel_for(input_->images(), [&](Index image) {
      const std::string touched = mark_outputs(input_->own[image]);
      // In rows, as the next layer wants them. A tile gets its number when it is first met.
      std::vector<PixelMap::Own> outputs;
      outputs.reserve(touched.size());
      std::vector<Index> first_id(y_.count * x_.count, -1);
      for (std::int32_t row = 0; row < output_->height; ++row) {
        const std::string_view line(touched.data() + row * output_->width, output_->width);
        const Index band = row / y_.tile, place = row % y_.tile * x_.tile;
        for (std::size_t at = line.find('\1'); at != line.npos; at = line.find('\1', at + 1)) {
          const auto column = static_cast<std::int32_t>(at), tile = column / static_cast<std::int32_t>(x_.tile);
          Index& id = first_id[band * x_.count + tile];
          if (id < 0) {
            id = std::ssize(tiles[image]) * tile_pixels();
            tiles[image].emplace_back(band, tile);
          }
          outputs.push_back({row, column, static_cast<PixelId>(id + place + column - tile * x_.tile)});
        }
      }
      output_->own[image].assign(outputs.begin(), outputs.end());
    });
    return tiles;
  }

  void list_patches(const std::vector<PixelId>& shared, const std::vector<std::vector<Size2>>& tiles) {
    with_ids_ = input_->is_of_images() ? first_patch_.front() : whole.conv.batch;
    ids_ = Buffer<PixelId>(with_ids_ * patch_pixels());
    corners_ = Buffer<Corner>(whole.conv.batch);
    std::ranges::copy(shared, ids_.data());
    parallel_for(tasks(), [&](Index task) {
      IdImage ids = id_image();
      const Range images = piece_of(input_->images(), tasks(), task);
      for (Index image = images.first; image < images.end; ++image) {
        Index patch = first_patch_[image];
        if (patch < with_ids_) ids.show(image);
        for (PixelMap::Own& own : output_->own[image]) own.id += static_cast<PixelId>(patch * tile_pixels());
        for (const Size2& tile : tiles[image]) {
          const Size2 first{tile.h * y_.step, tile.w * x_.step};
          if (patch < with_ids_) ids.copy_patch(first, patch_size(), ids_.data() + patch * patch_pixels());
          corners_.data()[patch++] = {static_cast<std::int32_t>(image),
                                      static_cast<std::int32_t>(first.h - y_.conv.padding),
                                      static_cast<std::int32_t>(first.w - x_.conv.padding)};
        }
      }
    });
  }

  static Buffer<float> room_for(const Conv& patches) {
    return Buffer<float>(patches.in_pixels() * patches.in_channels);
  }

  Buffer<float> gather(const Conv& patches, const float* table, Index first) const {
    Buffer<float> x = room_for(patches);
    const Index by_id = std::clamp<Index>(with_ids_ - first, 0, patches.batch), pixels = by_id * patch_pixels();
    if (by_id > 0) gather_pixels(table, patches.in_channels, ids_.data() + first * patch_pixels(), pixels, x.data());
    cut_patches(dense_, table, {corners_.data() + first + by_id, corners_.data() + first + patches.batch}, patch_size(),
                x.data() + pixels * patches.in_channels);
    return x;
  }

  /// Calls visit(task, piece, number of its first patch). The first task takes the background's patches too.
  void for_each(const std::function<void(Index, const ConvPool&, Index)>& visit) const {
    const Index values = patch_pixels() * whole.conv.in_channels + whole.with_batch(1).map_values();
    parallel_for(tasks(), [&](Index task) {
      const Range images = piece_of(input_->images(), tasks(), task);
      const Index first = task == 0 ? 0 : first_patch_[images.first], count = first_patch_[images.end] - first;
      const Index pieces = std::min(count, ceil_div(count * values, ConvPool::cached_values));
      for (Index i = 0; i < pieces; ++i) {
        const Range piece = piece_of(count, pieces, i);
        visit(task, whole.with_batch(piece.size()), first + piece.first);
      }
    });
  }

  Conv dense_;
  std::shared_ptr<const PixelMap> input_;
  Tiling y_, x_;
  std::vector<Range> rows_ = y_.influence(), columns_ = x_.influence();
  std::shared_ptr<PixelMap> output_;
  std::vector<Index> first_patch_;  // of each image, and then the end
  Index with_ids_ = 0;              // the patches after these are cut from the images
  Buffer<PixelId> ids_;
  Buffer<Corner> corners_;
};

}  // namespace gestalt::kernels::cpu
