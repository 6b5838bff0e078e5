#pragma once

// The weight gradient. In the micro-kernel's product each row is one tap of one input channel, the columns are
// output channels, and the sum runs over pixels.

#include <gestalt/core/memory.hpp>
#include <gestalt/core/threads.hpp>
#include <gestalt/kernels/cpu/blocks.hpp>
#include <gestalt/kernels/cpu/product.hpp>
#include <gestalt/kernels/cpu/sums.hpp>
#include <gestalt/kernels/cpu/transpose.hpp>

#include <algorithm>
#include <vector>

namespace gestalt::kernels::cpu {

/// Works out dW with the output channel last: [group][input channel][tap][output channel].
class TransposedWeightGrad {
 public:
  TransposedWeightGrad(const Conv& conv, bool paired)
      : conv_(conv),
        paired_(paired),
        panels_(conv.group_out()),
        blocks_(conv.batch, conv.y.out, conv.x.out, block_pixels()) {
    for (Index tap = 0; tap < conv.taps(); ++tap) {
      const Range rows = conv.y.outputs_inside(tap / conv.x.kernel);
      const Range columns = conv.x.outputs_inside(tap % conv.x.kernel);
      const auto same = [&](const TapSet& set) { return set.rows == rows && set.columns == columns; };
      auto set = std::ranges::find_if(tap_sets_, same);
      if (set == tap_sets_.end()) set = tap_sets_.insert(set, {rows, columns});
      set->taps.push_back(tap);
    }
  }

  /// Large weights are shared out among tasks. Small ones give too few tasks, so the pixels are cut into parts as
  /// well. The cuts depend on the shape alone, which keeps the order of each sum the same at any thread count.
  void run(const float* x, const float* dy, float* result) const {
    const Index slices = std::clamp<Index>(conv_.group_in() * conv_.taps() / 288, 1, ceil_div(conv_.group_in(), 48));
    const Index shares = conv_.groups * panels_.count() * slices;
    const Index worthwhile = std::min(conv_.out_pixels() / 1024, blocks_.count());
    const Index parts = std::max<Index>(1, std::min(ceil_div(32, shares), worthwhile));
    const Buffer<float> partial(parts > 1 ? parts * conv_.weights() : 0);
    parallel_for(parts * shares, [&](Index task) {
      // A slice of x stays in the cache while the panels take their turns.
      const Index part = task / shares, panel = task % panels_.count(), slice = task % shares / panels_.count();
      add_up({slice / slices, panel, channel_slice(slices, slice % slices)}, piece_of(blocks_.count(), parts, part), x,
             dy, parts > 1 ? partial.data() + part * conv_.weights() : result);
    });
    if (parts > 1) sum_parts(partial.data(), parts, conv_.weights(), result);
  }

 private:
  /// Taps that fall inside the image for the same output pixels.
  struct TapSet {
    Range rows, columns;
    std::vector<Index> taps{};
  };

  struct Share {
    Index group, panel;
    Range channels;
  };

  /// One block of one panel of dy fits the first-level cache.
  Index block_pixels() const { return 8192 / panels_.pitch(0); }

  /// Cut at even channels, which the smallest tile covers without waste.
  Range channel_slice(Index slices, Index slice) const {
    const Range pairs = piece_of(ceil_div(conv_.group_in(), 2), slices, slice);
    return {2 * pairs.first, std::min(2 * pairs.end, conv_.group_in())};
  }

  void add_up(const Share& share, const Range& blocks, const float* x, const float* dy, float* result) const {
    const Index columns = panels_.columns(share.panel), pitch = panels_.pitch(share.panel);
    const Index first_column = panels_.first(share.panel);
    std::vector<std::vector<Row>> rows;
    for (const TapSet& set : tap_sets_) rows.push_back(list_rows(set, share.channels));
    float* const c = result + share.group * conv_.weights() / conv_.groups + first_column;
    const Buffer<float> packed(block_pixels() * pitch);
    const Index slice_pitch = round_up(share.channels.size(), 32) + 16;  // an odd number of cache lines
    const Buffer<float> slice(is_wide() ? block_pixels() * slice_pitch : 0);
    std::vector<Run> runs;
    for (Index i = blocks.first; i < blocks.end; ++i) {
      const Block block = blocks_[i];
      const float* b = dy +
                       conv_.out_pixel(block.images.first, block.rows.first, block.columns.first) * conv_.out_channels +
                       share.group * conv_.group_out() + first_column;
      if (pitch != conv_.out_channels || columns != pitch) {
        copy_padded(b, conv_.out_channels, block.pixels(), columns, packed.data(), pitch);
        b = packed.data();
      }
      const float* a = x + share.group * conv_.group_in();
      if (is_wide()) {
        copy_padded(x + conv_.in_pixel(block.images.first, block.rows.first, block.columns.first) * conv_.in_channels +
                        share.channels.first,
                    conv_.in_channels, block.pixels(), share.channels.size(), slice.data(), slice_pitch);
        a = slice.data();
      }
      for (std::size_t set = 0; set < tap_sets_.size(); ++set) {
        list_runs(tap_sets_[set], block, runs);
        if (is_wide()) runs = {{-share.channels.first, 0, block.pixels()}};
        multiply({.a = a,
                  .b = b,
                  .c = c,
                  .rows = rows[set],
                  .runs = runs,
                  .columns = columns,
                  .a_step = is_wide() ? slice_pitch : pixel_step(),
                  .finish = {.residual = i > blocks.first ? c : nullptr},
                  .paired = paired_});
      }
    }
  }

  /// The product walks down the columns of x. If each pixel has a page of memory to itself, a copy is quicker to walk.
  bool is_wide() const { return conv_.is_matrix_product() && conv_.in_channels >= 1024; }

  Index pixel_step() const { return conv_.x.stride * conv_.in_channels; }

  std::vector<Row> list_rows(const TapSet& set, const Range& channels) const {
    std::vector<Row> rows;
    rows.reserve(set.taps.size() * channels.size());
    for (const Index tap : set.taps) {
      const Index pixel =
          conv_.in_pixel(0, tap / conv_.x.kernel * conv_.y.dilation, tap % conv_.x.kernel * conv_.x.dilation);
      for (Index channel = channels.first; channel < channels.end; ++channel) {
        rows.push_back({pixel * conv_.in_channels + channel, (channel * conv_.taps() + tap) * conv_.group_out()});
      }
    }
    return rows;
  }

  void list_runs(const TapSet& set, const Block& block, std::vector<Run>& runs) const {
    runs.clear();
    const Range rows = set.rows.within(block.rows), columns = set.columns.within(block.columns);
    const Index first = conv_.out_pixel(block.images.first, block.rows.first, block.columns.first);
    for (Index image = block.images.first; image < block.images.end; ++image) {
      for (Index row = rows.first; row < rows.end; ++row) {
        const Index corner = conv_.in_pixel(image, conv_.y.input_at(row, 0), conv_.x.input_at(columns.first, 0));
        append_run(runs,
                   {corner * conv_.in_channels, conv_.out_pixel(image, row, columns.first) - first, columns.size()},
                   pixel_step());
      }
    }
  }

  Conv conv_;
  bool paired_;
  Panels panels_;
  Blocks blocks_;
  std::vector<TapSet> tap_sets_;
};

/// From [group][input channel][tap][output channel] to PyTorch's order.
inline void transpose_weights(const Conv& conv, const float* transposed, float* dw) {
  transpose_each(conv.groups, conv.group_in() * conv.taps(), conv.group_out(), transposed, dw);
}

/// Copies x with its padding written out, and turns `conv` into the same convolution without padding.
inline Buffer<float> write_out_padding(Conv& conv, const float* x) {
  const Conv given = conv;
  for (Slide* const slide : {&conv.y, &conv.x}) {
    const Index before = std::exchange(slide->padding, 0);
    slide->in = std::max(before + slide->in, slide->input_at(slide->out - 1, 0) + slide->reach());
  }
  const Index channels = conv.in_channels;
  Buffer<float> padded(conv.in_pixels() * channels);
  parallel_for(conv.batch, [&](Index image) {
    std::fill_n(padded.data() + conv.in_pixel(image, 0, 0) * channels, conv.y.in * conv.x.in * channels, 0.0F);
    for (Index row = 0; row < given.y.in; ++row) {
      std::copy_n(x + given.in_pixel(image, row, 0) * channels, given.x.in * channels,
                  padded.data() + conv.in_pixel(image, row + given.y.padding, given.x.padding) * channels);
    }
  });
  return padded;
}

inline void direct_weight_grad(Conv conv, const float* x, const float* dy, float* dw, bool paired) {
  if (conv.is_matrix_product() && (conv.in_channels >= 64 || conv.in_channels >= conv.out_channels)) {
    // Here x and dy can swap roles, and then the transposed result is already in PyTorch's order.
    std::swap(conv.in_channels, conv.out_channels);
    return TransposedWeightGrad(conv, paired).run(dy, x, dw);
  }
  Buffer<float> padded;
  if (conv.in_channels <= 16 && conv.y.padding + conv.x.padding > 0) {
    // Few channels fill a tile only if it can hold several taps, and those must all see the same pixels.
    padded = write_out_padding(conv, x);
    x = padded.data();
  }
  const Buffer<float> transposed(conv.weights());
  TransposedWeightGrad(conv, paired).run(x, dy, transposed.data());
  transpose_weights(conv, transposed.data(), dw);
}

}  // namespace gestalt::kernels::cpu
