#pragma once

// Direct convolution, forward or to the input: each target pixel is a row of the micro-kernel's product.

#include <gestalt/core/threads.hpp>
#include <gestalt/kernels/cpu/blocks.hpp>
#include <gestalt/kernels/cpu/pack.hpp>
#include <gestalt/kernels/cpu/product.hpp>
#include <gestalt/kernels/cpu/regions.hpp>

#include <algorithm>
#include <vector>

namespace gestalt::kernels::cpu {

class DirectConv {
 public:
  DirectConv(const Stencil& stencil, const PackedWeights& weights) : stencil_(stencil), weights_(weights) {}

  void run(const float* source, float* target, const Finish<float>& finish) const {
    const Index pixels = stencil_.batch * stencil_.y.targets * stencil_.x.targets;
    const Index panels = weights_.groups * weights_.panels.count();
    const Index tasks = tasks_wanted(pixels);
    // Whichever of weights and pixels is larger is the one to share out, so that each thread reads only its part.
    const bool many_weights = weights_.taps * weights_.targets > pixels;
    const Index pixel_tasks = many_weights ? ceil_div(tasks, panels) : tasks;
    const Blocks blocks(stencil_.batch, stencil_.y.targets, stencil_.x.targets,
                        std::clamp(ceil_div(pixels, pixel_tasks), fewest_pixels, most_pixels()));
    const Index shares = std::min(panels, ceil_div(tasks, blocks.count()));
    parallel_for(shares * blocks.count(), [&](Index task) {
      const Regions block(stencil_, blocks[task % blocks.count()], source_channels(), target_channels());
      const Range share = piece_of(panels, shares, task / blocks.count());
      for (Index panel = share.first; panel < share.end; ++panel) run_panel(block, panel, source, target, finish);
    });
  }

 private:
  static constexpr Index fewest_pixels = 48;
  // In floats. A block's sources and one slice of a panel share the second-level cache.
  static constexpr Index block_budget = 80 * 1024, slice_budget = 40 * 1024;

  Index source_channels() const { return weights_.groups * weights_.sources; }
  Index target_channels() const { return weights_.groups * weights_.targets; }

  Index tasks_wanted(Index pixels) const {
    constexpr Index products_per_task = 1 << 18;
    const Index products = pixels * weights_.taps * source_channels() * weights_.panels.padded_columns();
    return free_threads() == 1 ? 1 : std::clamp<Index>(products / products_per_task, 1, Index{8} * free_threads());
  }

  Index most_pixels() const {
    const Index sources_per_pixel = ceil_div(source_channels() * stencil_.y.source_step * stencil_.x.source_step,
                                             stencil_.y.target_step * stencil_.x.target_step);
    return std::clamp<Index>(block_budget / sources_per_pixel, 200, 2048);
  }

  /// A deep panel goes in slices of its rows, each adding to the one before.
  void run_panel(const Regions& block, Index panel_of_all, const float* source, float* target,
                 const Finish<float>& finish) const {
    const Panels& panels = weights_.panels;
    const Index group = panel_of_all / panels.count(), panel = panel_of_all % panels.count();
    const Index channel = group * weights_.targets + panels.first(panel), pitch = panels.pitch(panel);
    const Index depth = weights_.taps * weights_.sources, slices = ceil_div(depth * panels.pitch(0), slice_budget);
    const float* const b = weights_.panel(group, panel);
    Index terms = 0;
    for (const Regions::Region& region : block.all) terms += region.rows.size() * region.taps.size() * weights_.sources;
    Lookahead ahead(b + depth / slices * pitch, depth * pitch, terms);
    std::vector<Run> runs;
    for (Index slice = 0; slice < slices; ++slice) {
      Finish<float> step = slice == 0 ? finish.from(channel, channel) : Finish<float>{.residual = target + channel};
      step.relu = finish.relu && slice == slices - 1;
      for (const Regions::Region& region : block.all) {
        list_runs(block.taps_of(region), piece_of(depth, slices, slice), runs);
        if (runs.empty() && slice > 0 && !step.relu) continue;
        multiply({.a = source + group * weights_.sources,
                  .b = b,
                  .c = target + channel,
                  .rows = block.rows_of(region),
                  .runs = runs,
                  .columns = panels.columns(panel),
                  .finish = step,
                  .ahead = &ahead,
                  .paired = weights_.paired});
      }
    }
  }

  void list_runs(std::span<const Tap> taps, const Range& slice, std::vector<Run>& runs) const {
    runs.clear();
    for (const Tap& tap : taps) {
      const Index first = tap.index * weights_.sources;
      const Range rows = slice.within({first, first + weights_.sources});
      append_run(runs, {tap.source + rows.first - first, rows.first, rows.size()});
    }
  }

  const Stencil& stencil_;
  const PackedWeights& weights_;
};

}  // namespace gestalt::kernels::cpu
