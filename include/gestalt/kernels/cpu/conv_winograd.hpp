#pragma once

// The three passes of a 3x3 convolution of stride 1, as 36 matrix products between transformed tiles.

#include <gestalt/core/threads.hpp>
#include <gestalt/kernels/cpu/conv_weight_grad.hpp>
#include <gestalt/kernels/cpu/pack.hpp>
#include <gestalt/kernels/cpu/winograd.hpp>

#include <algorithm>
#include <utility>
#include <vector>

namespace gestalt::kernels::cpu::winograd {

inline bool applies(const Conv& conv) {
  const auto fits = [](const Slide& slide) { return slide.kernel == 3 && slide.stride == 1 && slide.dilation == 1; };
  return fits(conv.y) && fits(conv.x) && conv.groups == 1 && conv.in_channels % active_lanes() == 0 &&
         conv.out_channels % active_lanes() == 0;
}

/// Compares costs for one input channel and one vector of output channels, counted in multiply-adds.
inline bool pays(const Conv& conv) {
  constexpr Index transform_in = 300, transform_out = 250, larger_weights = 450;
  const Index tile_cost = points + transform_in / conv.out_channels + transform_out / conv.in_channels;
  const auto taps_inside = [](const Slide& slide) { return 3 * slide.out - 2 * std::min<Index>(slide.padding, 1); };
  return Tiles(conv).count() * tile_cost + larger_weights < conv.batch * taps_inside(conv.y) * taps_inside(conv.x);
}

/// The input gradient is itself a convolution: from outputs to inputs, with the kernel turned half a circle.
inline Conv reversed(Conv conv) {
  std::swap(conv.in_channels, conv.out_channels);
  for (Slide* const slide : {&conv.y, &conv.x}) {
    std::swap(slide->in, slide->out);
    slide->padding = 2 - slide->padding;
  }
  return conv;
}

/// From weights packed for the direct method.
inline PackedWeights pack(const PackedWeights& direct, bool turned) {
  PackedWeights packed(1, points, direct.sources, direct.targets);
  packed.method = Method::Winograd;
  fill_panels(packed, [&](Index, Index panel, const Range& sources) {
    const Index pitch = packed.panels.pitch(panel), first = sources.first * pitch, step = packed.sources * pitch;
    const Square kernel = turned ? even_square<3>(first + 8 * step, -step) : even_square<3>(first, step);
    transform<KernelToPoints>(direct.panel(0, panel), kernel, packed.panel(0, panel), even_square<patch>(first, step),
                              sources.size() * pitch);
  });
  return packed;
}

inline std::vector<Row> even_rows(Index count, const Row& step) {
  std::vector<Row> rows(count);
  for (Index i = 0; i < count; ++i) rows[i] = {i * step.a, i * step.c};
  return rows;
}

/// A block of tiles goes through all three steps while it is in the cache.
inline void convolve(const Conv& conv, const float* x, const PackedWeights& weights, float* y,
                     const Finish<float>& finish) {
  const Tiles tiles(conv);
  const Panels& panels = weights.panels;
  const Index channels = conv.in_channels;
  // Larger weights come from further away, and take more tiles to repay the trip.
  const Index tall = tile_rows(static_cast<int>(active_lanes()), static_cast<int>(panels.pitch(0) / active_lanes()));
  const Index longest = round_up(conv.weights() > 64 * 64 * 9 ? 30 : 18, tall),
              blocks = ceil_div(tiles.count(), longest);
  const Index block_size = round_up(ceil_div(tiles.count(), blocks), tall);
  const Index block_count = ceil_div(tiles.count(), block_size);
  const Index shares = std::min(panels.count(), ceil_div(free_threads(), block_count));
  const Run all_channels{0, 0, channels};

  parallel_for(block_count * shares, [&](Index task) {
    const Index first = task / shares * block_size, count = std::min(block_size, tiles.count() - first);
    const Index in_step = point_step(block_size, channels), out_step = point_step(block_size, panels.pitch(0));
    const Buffer<float> room(points * (in_step + out_step));
    float *const inputs = room.data(), *const outputs = inputs + points * in_step;
    for (Index i = 0; i < count; ++i) {
      transform<PatchToPoints>(x, tiles.input_patch(first + i), inputs, even_square<patch>(i * channels, in_step),
                               channels);
    }
    const std::vector<Row> rows = even_rows(count, {channels, panels.pitch(0)});
    const Range share = piece_of(panels.count(), shares, task % shares);
    for (Index panel = share.first; panel < share.end; ++panel) {
      const Index columns = panels.columns(panel), channel = panels.first(panel);
      for (Index point = 0; point < points; ++point) {
        multiply({.a = inputs + point * in_step,
                  .b = weights.panel(0, panel) + point * channels * columns,
                  .c = outputs + point * out_step,
                  .rows = rows,
                  .runs = {&all_channels, 1},
                  .columns = columns});
      }
      for (Index i = 0; i < count; ++i) {
        transform<PointsToTile>(outputs, even_square<patch>(rows[i].c, out_step), y + channel,
                                tiles.output_tile(first + i), columns, finish.from(channel, channel));
      }
    }
  });
}

/// The backward pass of `convolve` to its weights. Blocks of tiles take turns, which fixes the order of the sums.
inline void weight_grad(const Conv& conv, const float* x, const float* dy, float* dw) {
  const Tiles tiles(conv);
  const Index ins = conv.in_channels, outs = conv.out_channels;
  const Panels panels(outs);
  const Index blocks = ceil_div(tiles.count(), conv.weights() > 64 * 64 * 9 ? 128 : 64),
              block_size = ceil_div(tiles.count(), blocks);
  const Index in_step = point_step(block_size, ins), out_step = point_step(block_size, outs),
              sum_step = point_step(ins, outs);
  const Buffer<float> inputs(points * in_step), errors(points * out_step), sums(points * sum_step);
  const std::vector<Row> rows = even_rows(ins, {1, outs});

  for (Index block = 0; block < blocks; ++block) {
    const Range range = piece_of(tiles.count(), blocks, block);
    parallel_ranges(range.size(), 4, [&](Index first, Index end) {
      for (Index i = first; i < end; ++i) {
        transform<PatchToPoints>(x, tiles.input_patch(range.first + i), inputs.data(),
                                 even_square<patch>(i * ins, in_step), ins);
        const Square error_tile = tiles.output_tile(range.first + i);
        for (Index panel = 0; panel < panels.count(); ++panel) {
          const Index corner = panels.first(panel) * block_size + i * panels.pitch(panel);
          transform<TileToPoints>(dy + panels.first(panel), error_tile, errors.data(),
                                  even_square<patch>(corner, out_step), panels.columns(panel));
        }
      }
    });
    const Run all_tiles{0, 0, range.size()};
    parallel_for(points * panels.count(), [&](Index task) {
      const Index point = task / panels.count(), panel = task % panels.count();
      float* const c = sums.data() + point * sum_step + panels.first(panel);
      multiply({.a = inputs.data() + point * in_step,
                .b = errors.data() + point * out_step + panels.first(panel) * block_size,
                .c = c,
                .rows = rows,
                .runs = {&all_tiles, 1},
                .columns = panels.columns(panel),
                .a_step = ins,
                .finish = {.residual = block > 0 ? c : nullptr}});
    });
  }
  const Buffer<float> transposed(conv.weights());
  parallel_ranges(ins, 16, [&](Index first, Index end) {
    for (Index in = first; in < end; ++in) {
      transform<PointsToKernel>(sums.data(), even_square<patch>(in * outs, sum_step), transposed.data(),
                                even_square<3>(in * 9 * outs, outs), outs);
    }
  });
  transpose_weights(conv, transposed.data(), dw);
}

}  // namespace gestalt::kernels::cpu::winograd
