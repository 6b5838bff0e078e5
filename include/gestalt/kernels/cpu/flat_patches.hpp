#pragma once

// A convolution and a pool over images with a flat background. The output is cut into small tiles. The patches under
// the background's distinct tiles, and under each tile that an object touches, form a batch of tiny images for the
// ordinary kernels, and their results are the next table.

#include <gestalt/kernels/cpu/flat.hpp>

#include <algorithm>
#include <map>
#include <memory>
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

  /// Some outputs of one tile. A row's bits times a column's are the bits of the outputs where they cross.
  struct Touch {
    Index tile;
    unsigned bits;
  };

  /// For each input, the outputs that it can change. Neighbours' bits lie `spacing` apart.
  std::vector<std::vector<Touch>> influence(Index spacing) const {
    std::vector<std::vector<Touch>> all(conv.in);
    for (Index i = 0; i < conv.in; ++i) {
      const Range mapped = conv.outputs_over({i, i + 1}),
                  outputs = mapped.size() > 0 ? pool.outputs_over(mapped) : Range{};
      for (Index output = outputs.first; output < outputs.end; ++output) {
        if (all[i].empty() || output % tile == 0) all[i].push_back({output / tile, 0});
        all[i].back().bits |= 1U << output % tile * spacing;
      }
    }
    return all;
  }
};

class PatchPieces : public Pieces {
 public:
  PatchPieces(std::shared_ptr<const PixelMap> input, const ConvPool& dense)
      : Pieces(dense),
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

  /// Gathering costs too, so most tiles must be spared.
  bool pays() const {
    return static_cast<double>(whole.conv.batch) < 0.6 * static_cast<double>(input_->images() * y_.count * x_.count);
  }

  std::shared_ptr<const PixelMap> output() const { return output_; }

  Index tasks() const override { return input_->tasks(); }

  void forward(const float* table, const ConvPoolForward& pass) const override {
    for_each([&](Index, const ConvPool& piece, const PixelId* ids, Index offset) {
      pass.run(piece, gather(piece.conv, table, ids).data(), offset);
    });
  }

  void backward(const float* table, ConvPoolBackward& pass, float* dx) const override {
    std::optional<TableErrors> errors;
    if (dx != nullptr) errors.emplace(*input_, tasks(), dx);
    for_each([&](Index task, const ConvPool& piece, const PixelId* ids, Index offset) {
      const Buffer<float> x = table != nullptr ? gather(piece.conv, table, ids) : Buffer<float>();
      const Buffer<float> patches = errors ? room_for(piece.conv) : Buffer<float>();
      pass.run(task, piece, x.data(), offset, patches.data(), false);
      if (errors) errors->add(task, ids, piece.conv.in_pixels(), patches.data());
    });
    if (errors) errors->finish();
  }

 private:
  Size2 patch_size() const { return {whole.conv.y.in, whole.conv.x.in}; }
  Index patch_pixels() const { return patch_size().h * patch_size().w; }
  Index tile_pixels() const { return y_.tile * x_.tile; }

  IdImage id_image() const {
    return {*input_,
            {y_.conv.padding, x_.conv.padding},
            {(y_.count - 1) * y_.step + patch_size().h, (x_.count - 1) * x_.step + patch_size().w}};
  }

  /// Calls visit(row, column, place in the tile) for the outputs of a tile that exist.
  template <class Visit>
  void for_each_output(Size2 tile, const Visit& visit) const {
    const Index top = tile.h * y_.tile, left = tile.w * x_.tile;
    for (Index i = 0; i < std::min(y_.tile, output_->height - top); ++i) {
      for (Index j = 0; j < std::min(x_.tile, output_->width - left); ++j) visit(top + i, left + j, i * x_.tile + j);
    }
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
      for_each_output(tile, [&](Index row, Index column, Index place) {
        output_->background[row * output_->width + column] =
            static_cast<PixelId>(found.first->second * tile_pixels() + place);
      });
    }
    return all;
  }

  /// Also lists each image's own outputs, with ids that count from its first tile.
  std::vector<std::vector<Size2>> find_touched_tiles() {
    const auto rows = y_.influence(x_.tile), columns = x_.influence(1);
    std::vector<std::vector<Size2>> tiles(input_->images());
    output_->own.resize(tiles.size());
    parallel_for(input_->images(), [&](Index image) {
      // For each tile, a bit for each of its outputs.
      std::vector<std::uint16_t> touched(y_.count * x_.count);
      for (const PixelMap::Own& own : input_->own[image]) {
        for (const Tiling::Touch& down : rows[own.row]) {
          for (const Tiling::Touch& across : columns[own.column])
            touched[down.tile * x_.count + across.tile] |= down.bits * across.bits;
        }
      }
      std::vector<PixelMap::Own> outputs;
      outputs.reserve(output_->background.size());
      for (Index i = 0; i < std::ssize(touched); ++i) {
        if (touched[i] == 0) continue;
        const Size2 tile{i / x_.count, i % x_.count};
        for_each_output(tile, [&](Index row, Index column, Index place) {
          if ((touched[i] >> place & 1) == 0) return;
          outputs.push_back({static_cast<std::int32_t>(row), static_cast<std::int32_t>(column),
                             static_cast<PixelId>(std::ssize(tiles[image]) * tile_pixels() + place)});
        });
        tiles[image].push_back(tile);
      }
      output_->own[image].assign(outputs.begin(), outputs.end());
    });
    return tiles;
  }

  void list_patches(const std::vector<PixelId>& shared, const std::vector<std::vector<Size2>>& tiles) {
    ids_ = Buffer<PixelId>(whole.conv.in_pixels());
    std::ranges::copy(shared, ids_.data());
    parallel_for(tasks(), [&](Index task) {
      IdImage ids = id_image();
      const Range images = piece_of(input_->images(), tasks(), task);
      for (Index image = images.first; image < images.end; ++image) {
        ids.show(image);
        Index patch = first_patch_[image];
        for (PixelMap::Own& own : output_->own[image]) own.id += static_cast<PixelId>(patch * tile_pixels());
        for (const Size2& tile : tiles[image]) {
          ids.copy_patch({tile.h * y_.step, tile.w * x_.step}, patch_size(), ids_.data() + patch++ * patch_pixels());
        }
      }
    });
  }

  static Buffer<float> room_for(const Conv& patches) {
    return Buffer<float>(patches.in_pixels() * patches.in_channels);
  }

  static Buffer<float> gather(const Conv& patches, const float* table, const PixelId* ids) {
    Buffer<float> x = room_for(patches);
    gather_pixels(table, patches.in_channels, ids, patches.in_pixels(), x.data());
    return x;
  }

  /// Calls visit(task, piece, its ids, offset of its results). The first task takes the background's patches too.
  void for_each(const std::function<void(Index, const ConvPool&, const PixelId*, Index)>& visit) const {
    const Index values = patch_pixels() * whole.conv.in_channels + whole.with_batch(1).map_values();
    parallel_for(tasks(), [&](Index task) {
      const Range images = piece_of(input_->images(), tasks(), task);
      const Index first = task == 0 ? 0 : first_patch_[images.first], count = first_patch_[images.end] - first;
      const Index pieces = std::min(count, ceil_div(count * values, ConvPool::cached_values));
      for (Index i = 0; i < pieces; ++i) {
        const Range piece = piece_of(count, pieces, i);
        visit(task, whole.with_batch(piece.size()), ids_.data() + (first + piece.first) * patch_pixels(),
              (first + piece.first) * tile_pixels() * whole.pool.channels);
      }
    });
  }

  std::shared_ptr<const PixelMap> input_;
  Tiling y_, x_;
  std::shared_ptr<PixelMap> output_;
  std::vector<Index> first_patch_;  // of each image, and then the end
  Buffer<PixelId> ids_;
};

}  // namespace gestalt::kernels::cpu
