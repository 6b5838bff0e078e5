#pragma once

#include <gestalt/core/memory.hpp>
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

  Buffer<Row> rows_;
  std::vector<Tap> taps_;
};

/// One vector of channels of one target pixel.
struct Target {
  Index offset;
  Index source;  // add a tap's source to this
  Index width;
  std::span<const Tap> taps;
};

/// For work that keeps channels apart: calls visit<V>(rows, taps) for each region of a stencil.
template <class Visit>
void for_each_region(const Stencil& stencil, Index channels, const Visit& visit) {
  const Index work = channels * stencil.y.source_step * stencil.x.source_step;
  const Blocks blocks(stencil.batch, stencil.y.targets, stencil.x.targets, ceil_div(2 * values_per_task, work));
  parallel_for(blocks.count(), [&](Index i) {
    const Regions regions(stencil, blocks[i], channels, channels);
    vectorized([&regions, visit]<class V>() GESTALT_INLINE {
      for (const Regions::Region& region : regions.all) {
        visit.template operator()<V>(regions.rows_of(region), regions.taps_of(region));
      }
    });
  });
}

/// The same, one vector at a time: calls visit<V>(target).
template <class Visit>
void for_each_target(const Stencil& stencil, Index channels, const Visit& visit) {
  for_each_region(stencil, channels, [=]<class V>(std::span<const Row> rows, std::span<const Tap> taps) GESTALT_INLINE {
    for (const Row row : rows) {
      for_each_vector<V>(channels, [&](Index c, Index width) GESTALT_INLINE {
        visit.template operator()<V>(Target{row.c + c, row.a + c, width, taps});
      });
    }
  });
}

}  // namespace gestalt::kernels::cpu
