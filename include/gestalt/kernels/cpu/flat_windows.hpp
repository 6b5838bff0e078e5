#pragma once

// A convolution and a pool over images with a flat background. Only the pooling windows of the empty image, and those
// that an object touches, are computed. Their results are the next table.

#include <gestalt/kernels/cpu/conv_pool_narrow.hpp>
#include <gestalt/kernels/cpu/flat.hpp>

#include <algorithm>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace gestalt::kernels::cpu {

/// The pool must have no padding.
class TouchedWindows : public Pieces {
 public:
  TouchedWindows(std::shared_ptr<const PixelMap> input, const ConvPool& dense)
      : Pieces(dense),
        dense_(dense),
        input_(std::move(input)),
        output_(std::make_shared<PixelMap>(PixelMap{dense.pool.y.out, dense.pool.x.out, dense.pool.channels})),
        canvas_(dense.conv) {
    // To the ordinary kernels, each window is a tiny image of its own.
    const auto one_window = [](Slide& conv, Slide& pool) {
      pool = {pool.kernel, 1, pool.kernel, pool.kernel};
      conv = {(pool.in - 1) * conv.stride + conv.reach(), pool.in, conv.kernel, conv.stride, 0, conv.dilation};
    };
    one_window(whole.conv.y, whole.pool.y), one_window(whole.conv.x, whole.pool.x);
    for (Slide* const slide : {&canvas_.y, &canvas_.x}) slide->in += 2 * std::exchange(slide->padding, 0);
    find_touched();
    whole = whole.with_batch(output_->table_rows());
  }

  /// Copying costs too, so much of the work must be spared. Patches overlap, the more so for wide kernels and pools.
  bool pays() const {
    return narrow() || (10 * whole.conv.out_pixels() < 6 * dense_.conv.out_pixels() &&
                        (thin() || whole.conv.in_pixels() < 3 * dense_.conv.in_pixels()));
  }

  std::shared_ptr<const PixelMap> output() const { return output_; }

  Index tasks() const override { return input_->tasks(); }
  bool reads_weights_itself() const override { return thin() || narrow(); }

  void forward(const float* table, const ConvPoolForward& pass) const override {
    std::optional<NarrowForward> fast;
    if (narrow()) fast.emplace(canvas_, pass.weights, pass.bias, pass.relu);
    parallel_for(tasks(), [&](Index task) {
      walk(task, table, nullptr, nullptr, [&](const float* x, Corners corners, Index offset, Index next) {
        float* const y = pass.y + offset;
        Winner* const winners = pass.winners + offset;
        if (fast) return fast->run(x, corners, y, winners, upcoming(table, next));
        if (thin()) return ThinConvPool(canvas_, x, corners).forward(pass.weights, pass.bias, pass.relu, y, winners);
        pass.run(whole.with_batch(std::ssize(corners)), cut_patches(x, corners).data(), offset);
      });
    });
  }

  void backward(const float* table, ConvPoolBackward& pass, float* dx) const override {
    if (dx == nullptr) return parallel_for(tasks(), [&](Index task) { go_back(task, table, pass, nullptr, nullptr); });
    collect_empty_errors(*input_, dx, [&](Index task, float* empty) {
      const Canvas errors = new_canvas(nullptr);
      go_back(task, table, pass, &errors, dx);
      errors.read_whole(empty);
    });
  }

 private:
  /// Where on the canvas the patches under some windows begin.
  using Corners = std::span<const Index>;

  bool thin() const { return ThinConvPool::applies(dense_.conv, dense_.pool); }
  bool narrow() const { return !thin() && is_narrow(dense_.conv, dense_.pool); }

  Canvas new_canvas(const float* image) const {
    return {*input_, {dense_.conv.y.padding, dense_.conv.x.padding}, {canvas_.y.in, canvas_.x.in}, image};
  }

  /// For each input, the first pooled output that it or a later one can change, and the end of those that it or an
  /// earlier one can.
  static std::vector<Range> influence(const Slide& conv, const Slide& pool) {
    std::vector<Range> all;
    for (Index i = 0; i < conv.in; ++i) all.push_back(pool.outputs_over(conv.outputs_over({i, i + 1})));
    return all;
  }

  void find_touched() {
    const std::vector<Range> rows = influence(dense_.conv.y, dense_.pool.y),
                             columns = influence(dense_.conv.x, dense_.pool.x);
    const auto pitch = static_cast<std::uint32_t>(output_->width + 1);  // a gap ends each row's last strip
    output_->own.resize(input_->images());
    parallel_for(input_->images(), [&](Index image) {
      std::string touched(output_->height * pitch, '\0');
      for (const auto& [row, column, length] : input_->own[image]) {
        const Range across{columns[column].first, columns[column + length - 1].end};
        for (Index out = rows[row].first; out < rows[row].end; ++out)
          std::fill_n(touched.data() + out * pitch + across.first, across.size(), 1);
      }
      std::vector<PixelMap::Strip>& strips = output_->own[image];
      strips.reserve(input_->own[image].size());
      for (std::size_t at = touched.find('\1'); at != std::string::npos;) {
        const std::size_t end = touched.find('\0', at);
        strips.push_back({static_cast<std::int32_t>(at / pitch), static_cast<std::int32_t>(at % pitch),
                          static_cast<std::int32_t>(end - at)});
        at = touched.find('\1', end);
      }
    });
    output_->count_rows();
  }

  /// Sixteen at a time, which spares a wrong guess at the end of most strips. So `to` needs room for 15 more.
  Index* list_corners(const PixelMap::Strip& strip, Index* to) const {
    const Index step = dense_.pool.x.stride * canvas_.x.stride * canvas_.in_channels;
    Index corner = canvas_.in_pixel(0, strip.row * dense_.pool.y.stride * canvas_.y.stride, 0) * canvas_.in_channels +
                   strip.column * step;
    for (Index first = 0; first < strip.length; first += 16) {
      GESTALT_UNROLL for (Index i = 0; i < 16; ++i, corner += step) to[first + i] = corner;
    }
    return to + strip.length;
  }

  static void fetch_strips(const std::vector<PixelMap::Strip>& strips) {
    for (std::size_t i = 0; i < strips.size(); i += 5) __builtin_prefetch(&strips[i]);
  }

  /// Where an image's pixels begin. Any address is safe to fetch ahead.
  std::uintptr_t upcoming(const float* table, Index image) const {
    return reinterpret_cast<std::uintptr_t>(table) + input_->first[image] * input_->channels * sizeof(float);
  }

  /// Shows a task's images in turn, and calls visit(canvas, corners, offset of their outputs, next image).
  /// Each task also takes a band of the empty image. Without a table there is no canvas.
  void walk(Index task, const float* table, const Canvas* errors, float* dx,
            const std::function<void(const float*, Corners, Index, Index)>& visit) const {
    std::optional<Canvas> canvas;
    if (table != nullptr) canvas.emplace(new_canvas(table));
    const Buffer<Index> corners(output_->first.front() + 15);
    Index* end = corners.data();
    const Index room = narrow() ? 1 : whole.with_batch(1).map_values() + patch_values();
    const Index most = std::max<Index>(1, ConvPool::cached_values / room);
    const auto visit_listed = [&](Index first_row, Index next) {
      const Corners all(corners.data(), std::exchange(end, corners.data()));
      for (Index i = 0; i < std::ssize(all); i += most) {
        visit(canvas ? canvas->data() : nullptr, all.subspan(i, std::min(most, std::ssize(all) - i)),
              (first_row + i) * output_->channels, next);
      }
    };
    const Range band = piece_of(output_->height, tasks(), task), images = input_->images_of(task);
    for (Index row = band.first; row < band.end; ++row)
      end = list_corners({static_cast<std::int32_t>(row), 0, static_cast<std::int32_t>(output_->width)}, end);
    visit_listed(band.first * output_->width, images.first);
    for (Index image = images.first; image < images.end; ++image) {
      if (image + 1 < images.end) fetch_strips(input_->own[image + 1]), fetch_strips(output_->own[image + 1]);
      for (const PixelMap::Strip& strip : output_->own[image]) end = list_corners(strip, end);
      if (canvas) canvas->show(image, table);
      if (errors != nullptr) errors->set_aside(image, dx);
      visit_listed(output_->first[image], image + 1);
      if (errors != nullptr) errors->swap_back(image, dx);
      if (canvas) canvas->hide(image, table);
    }
  }

  void go_back(Index task, const float* table, ConvPoolBackward& pass, const Canvas* errors, float* dx) const {
    std::optional<NarrowBackward> fast;
    if (narrow()) fast.emplace(canvas_, pass.weights);
    float* const error_canvas = errors != nullptr ? errors->data() : nullptr;
    walk(task, table, errors, dx, [&](const float* x, Corners corners, Index offset, Index next) {
      if (fast)
        return fast->run(x, corners, pass.dy + offset, pass.winners + offset, error_canvas,
                         {upcoming(table, next), upcoming(dx, next)});
      if (thin() && x != nullptr && errors == nullptr) return pass.run(task, ThinConvPool(canvas_, x, corners), offset);
      const Buffer<float> patches = x != nullptr ? cut_patches(x, corners) : Buffer<float>();
      const Buffer<float> patch_errors =
          errors != nullptr ? Buffer<float>(std::ssize(corners) * patch_values()) : Buffer<float>();
      pass.run(task, whole.with_batch(std::ssize(corners)), patches.data(), offset, patch_errors.data(), false);
      if (errors == nullptr) return;
      for_each_patch_vector(corners, [from = patch_errors.data(), to = error_canvas]<class V>(
                                         Index patch, Index place, Index width) GESTALT_INLINE {
        (V::load(to + place, width) + V::load(from + patch, width)).store(to + place, width);
      });
    });
    if (fast) fast->write_sums(pass.sums_of(task));
  }

  Index patch_values() const { return whole.conv.y.in * whole.conv.x.in * whole.conv.in_channels; }

  Buffer<float> cut_patches(const float* x, Corners corners) const {
    Buffer<float> patches(std::ssize(corners) * patch_values());
    for_each_patch_vector(corners, [x, to = patches.data()]<class V>(Index patch, Index place, Index width)
                                       GESTALT_INLINE { V::load(x + place, width).store(to + patch, width); });
    return patches;
  }

  /// Calls visit<V>(offset among the patches, offset on the canvas, width).
  template <class Visit>
  void for_each_patch_vector(Corners corners, const Visit& visit) const {
    vectorized([=, rows = whole.conv.y.in, line = whole.conv.x.in * canvas_.in_channels,
                pitch = canvas_.x.in * canvas_.in_channels]<class V>() GESTALT_INLINE {
      Index patch = 0;
      for (const Index corner : corners) {
        for (Index row = 0; row < rows; ++row, patch += line) {
          for_each_vector<V>(line, [&](Index i, Index width) GESTALT_INLINE {
            visit.template operator()<V>(patch + i, corner + row * pitch + i, width);
          });
        }
      }
    });
  }

  ConvPool dense_;
  std::shared_ptr<const PixelMap> input_;
  std::shared_ptr<PixelMap> output_;
  Conv canvas_;  // the same convolution, with its padding written out
};

}  // namespace gestalt::kernels::cpu
