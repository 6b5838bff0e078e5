#pragma once

// Rearranges weights so that the micro-kernel reads them in a straight line.

#include <gestalt/core/memory.hpp>
#include <gestalt/core/threads.hpp>
#include <gestalt/kernels/cpu/product.hpp>
#include <gestalt/kernels/cpu/transpose.hpp>

#include <vector>

namespace gestalt::kernels::cpu {

/// For each group and panel of target channels, a matrix with one row for each tap and source channel.
/// Forward, the sources are the input channels; backward, they are the output channels.
class PackedWeights {
 public:
  PackedWeights(Index group_count, Index tap_count, Index source_channels, Index target_channels)
      : groups(group_count),
        taps(tap_count),
        sources(source_channels),
        targets(target_channels),
        panels(targets),
        values_(values()) {}

  float* panel(Index group, Index index) const {
    return values_.data() + (group * panels.padded_columns() + panels.first(index)) * taps * sources;
  }

  /// In the first group: the weights from one tap and source to the targets that begin at `target`.
  const float* at(Index tap, Index source, Index target) const {
    const Index index = target / panels.first(1);
    return panel(0, index) + (tap * sources + source) * panels.pitch(index) + target - panels.first(index);
  }

  Index values() const { return groups * taps * sources * panels.padded_columns(); }

  Index groups, taps, sources, targets;
  Panels panels;
  bool paired = false;  // two bfloat16 sources to a row
  /// Whether they hold no NaN or infinity: 1, 0, or -1 until someone looks.
  mutable int finite = -1;

 private:
  Buffer<float> values_;
};

/// Calls fill(group, panel, sources) for pieces that together cover the packed weights.
template <class Fill>
void fill_panels(const PackedWeights& packed, const Fill& fill) {
  const Index piece = round_up(ceil_div(4 * values_per_task, packed.taps * packed.panels.pitch(0)), 16);
  const Index pieces = ceil_div(packed.sources, piece), panels = packed.panels.count();
  parallel_for(packed.groups * panels * pieces, [&](Index task) {
    const Index first = task % pieces * piece;
    fill(task / pieces / panels, task / pieces % panels, Range{first, std::min(first + piece, packed.sources)});
  });
}

/// Where the rows for these sources lie in a panel, in the order that unpacked weights have them.
inline std::vector<Index> packed_rows(const PackedWeights& packed, Index panel, const Range& sources) {
  std::vector<Index> rows;
  rows.reserve(sources.size() * packed.taps);
  const Index pitch = packed.panels.pitch(panel);
  for (Index source = sources.first; source < sources.end; ++source) {
    for (Index tap = 0; tap < packed.taps; ++tap) rows.push_back((tap * packed.sources + source) * pitch);
  }
  return rows;
}

inline PackedWeights pack_forward(const Conv& conv, const float* w) {
  PackedWeights packed(conv.groups, conv.taps(), conv.group_in(), conv.group_out());
  const Index filter = conv.group_in() * conv.taps();
  fill_panels(packed, [&](Index group, Index panel, const Range& ins) {
    const float* const from = w + (group * conv.group_out() + packed.panels.first(panel)) * filter;
    transpose(from + ins.first * conv.taps(), filter, packed.panels.columns(panel), packed.panels.pitch(panel),
              packed.panel(group, panel), packed_rows(packed, panel, ins));
  });
  return packed;
}

inline PackedWeights pack_backward(const Conv& conv, const float* w) {
  PackedWeights packed(conv.groups, conv.taps(), conv.group_out(), conv.group_in());
  const Index taps = conv.taps(), filter = conv.group_in() * taps;
  const auto fill = [&](Index group, Index panel, const Range& outs) {
    const Index columns = packed.panels.columns(panel), pitch = packed.panels.pitch(panel);
    const float* const from = w + (group * conv.group_out() + outs.first) * filter + packed.panels.first(panel) * taps;
    float* const to = packed.panel(group, panel) + outs.first * pitch;
    if (taps == 1) return copy_padded(from, filter, outs.size(), columns, to, pitch);
    const std::vector<Index> tap_rows = packed_rows(packed, panel, {0, 1});
    for (Index out = 0; out < outs.size(); ++out) {
      transpose(from + out * filter, /*from_pitch=*/taps, columns, /*padded_rows=*/packed.panels.pitch(panel),
                to + out * pitch, tap_rows);
    }
  };
  // A few filters at a time go to all the panels, so that w is read in order.
  const Index piece = std::max<Index>(8, values_per_task / filter), pieces = ceil_div(packed.sources, piece);
  parallel_for(conv.groups * pieces, [&](Index task) {
    const Range outs{task % pieces * piece, std::min((task % pieces + 1) * piece, packed.sources)};
    for (Index panel = 0; panel < packed.panels.count(); ++panel) fill(task / pieces, panel, outs);
  });
  return packed;
}

/// The same weights in bfloat16, each row joined with the next.
inline PackedWeights pair_sources(const PackedWeights& single) {
  PackedWeights packed(single.groups, single.taps, single.sources / 2, single.targets);
  packed.paired = true;
  fill_panels(packed, [&](Index group, Index panel, const Range& sources) {
    const Index pitch = packed.panels.pitch(panel);
    for (Index tap = 0; tap < packed.taps; ++tap) {
      const Index first = (tap * packed.sources + sources.first) * pitch;
      const float* const from = single.panel(group, panel) + 2 * first;
      pair_up(from, from + pitch, pitch, sources.size(), packed.panel(group, panel) + first);
    }
  });
  return packed;
}

}  // namespace gestalt::kernels::cpu
