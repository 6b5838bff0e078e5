#pragma once

#include <gestalt/core/threads.hpp>
#include <gestalt/kernels/cpu/blocks.hpp>
#include <gestalt/kernels/cpu/stencil.hpp>
#include <gestalt/kernels/cpu/vec.hpp>

#include <span>
#include <vector>

namespace gestalt::kernels::cpu {

/// A block of a stencil's targets, sorted into regions that the same taps reach. Positions become offsets here.
class Regions {
 public:
  struct Region {
    Range rows, taps;
  };

  Regions(const Stencil& stencil, const Block& block, Index source_channels, Index target_channels)
      : rows_(block.pixels()) {
    const StencilAxis &y = stencil.y, &x = stencil.x;
    const Row step{x.source_step * source_channels, x.target_step * target_channels};
    Row* next = rows_.data();
    for (const Stretch& down : y.stretches) {
      const Range is = y.part_of(down, block.rows);
      if (is.size() == 0) continue;
      for (const Stretch& across : x.stretches) {
        const Range js = x.part_of(across, block.columns);
        if (js.size() == 0) continue;
        const Index first = next - rows_.data();
        for (Index image = block.images.first; image < block.images.end; ++image) {
          for (Index i = is.first; i < is.end; ++i) {
            const Index a = (image * y.sources + i * y.source_step) * x.sources * source_channels;
            const Index c =
                ((image * y.targets + down.first + i * y.target_step) * x.targets + across.first) * target_channels;
            for (Index j = js.first; j < js.end; ++j) *next++ = {a + j * step.a, c + j * step.c};
          }
        }
        all.push_back({{first, next - rows_.data()}, add_taps(stencil, down, across, source_channels)});
      }
    }
  }

  std::span<const Row> rows_of(const Region& region) const {
    return {rows_.data() + region.rows.first, rows_.data() + region.rows.end};
  }
  std::span<const Tap> taps_of(const Region& region) const {
    return {taps_.data() + region.taps.first, taps_.data() + region.taps.end};
  }

  std::vector<Region> all;

 private:
  Range add_taps(const Stencil& stencil, const Stretch& down, const Stretch& across, Index source_channels) {
    const Index first = std::ssize(taps_);
    for (const Tap& y : down.taps) {
      for (const Tap& x : across.taps) {
        taps_.push_back(
            {y.index * stencil.kernel_width + x.index, (y.source * stencil.x.sources + x.source) * source_channels});
      }
    }
    return {first, std::ssize(taps_)};
  }

  std::vector<Row> rows_;
  std::vector<Tap> taps_;
};

/// One vector of channels of one target pixel.
struct Target {
  Index offset;
  Index source;          // add a tap's source to this
  Index channel, width;  // the first of the vector, and how many there are from there on
  std::span<const Tap> taps;
};

/// For work that keeps channels apart: calls visit<V>(target) all over a stencil.
template <class Visit>
void for_each_target(const Stencil& stencil, Index channels, const Visit& visit) {
  const Index work = channels * stencil.y.source_step * stencil.x.source_step;
  const Blocks blocks(stencil.batch, stencil.y.targets, stencil.x.targets, ceil_div(2 * values_per_task, work));
  parallel_for(blocks.count(), [&](Index i) {
    const Regions regions(stencil, blocks[i], channels, channels);
    vectorized([&regions, visit, channels]<class V>() GESTALT_INLINE {
      const Visit local = visit;  // stores cannot change a copy, so what it captured stays in registers
      const Index count = channels;
      for (const Regions::Region& region : regions.all) {
        const std::span<const Tap> taps = regions.taps_of(region);
        for (const Row row : regions.rows_of(region)) {
          Index c = 0;
          for (; c + V::lanes <= count; c += V::lanes)
            local.template operator()<V>(Target{row.c + c, row.a + c, c, V::lanes, taps});
          if (c < count) local.template operator()<V>(Target{row.c + c, row.a + c, c, count - c, taps});
        }
      }
    });
  });
}

}  // namespace gestalt::kernels::cpu
