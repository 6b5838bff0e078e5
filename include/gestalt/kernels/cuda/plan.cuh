#pragma once

// Chooses how to compute a pass, from its shape and the size of the card, and never from timing, so results repeat.

#include <gestalt/kernels/cuda/backend.hpp>
#include <gestalt/kernels/cuda/product.cuh>

#include <array>
#include <optional>

namespace gestalt::kernels::cuda {

inline constexpr std::array image_tiles{Tile{128, 64, 16, 8, 8, 1, 3, 2}, Tile{64, 64, 32, 8, 4, 2, 3, 2},
                                        Tile{128, 32, 16, 8, 4, 1, 3, 3}, Tile{256, 16, 16, 8, 4, 1, 2, 3},
                                        Tile{32, 32, 64, 8, 4, 8, 3, 2}};

/// 96 and 144 columns divide the weights of the usual 3x3 kernels.
inline constexpr std::array weight_tiles{Tile{64, 128, 16, 8, 8, 1, 3, 2}, Tile{64, 64, 32, 8, 8, 2, 3, 2},
                                         Tile{32, 96, 32, 8, 8, 4, 3, 2}, Tile{16, 144, 32, 8, 4, 4, 3, 2},
                                         Tile{32, 32, 64, 8, 4, 8, 3, 2}};

inline constexpr std::array float64_tiles{Tile{32, 32, 16, 4, 4, 1, 2, 1}};

template <class T, Pass Which>
constexpr auto tiles_for() {
  if constexpr (std::is_same_v<T, double>) {
    return float64_tiles;
  } else if constexpr (Which == Pass::WeightGrad) {
    return weight_tiles;
  } else {
    return image_tiles;
  }
}

inline std::span<const Tile> tiles_for(DType dtype, Pass pass) {
  if (dtype == float64) return float64_tiles;
  return pass == Pass::WeightGrad ? std::span<const Tile>(weight_tiles) : image_tiles;
}

inline std::optional<CardPlan>& forced_plan() {
  thread_local std::optional<CardPlan> plan;
  return plan;
}

/// The sizes of the matrix product. Phases count as equal.
struct Sizes {
  Index rows, columns, depth, slabs;

  Sizes(const Conv& conv, Pass pass)
      : rows(conv.out_pixels()), columns(conv.group_out()), depth(conv.taps() * conv.group_in()), slabs(conv.groups) {
    if (pass == Pass::WeightGrad) std::swap(rows, columns), std::swap(columns, depth);
    if (pass != Pass::InputGrad) return;
    const Index phases = std::min(conv.y.stride, conv.y.kernel) * std::min(conv.x.stride, conv.x.kernel);
    rows = ceil_div(conv.in_pixels(), conv.y.stride * conv.x.stride), columns = conv.group_in();
    depth = ceil_div(conv.taps() * conv.group_out(), phases), slabs *= phases;
  }
};

/// In cycles.
inline double cost(const Sizes& sizes, const Tile& tile, Index parts) {
  const auto real = [](Index number) { return static_cast<double>(number); };
  const Index blocks = ceil_div(sizes.rows, tile.rows) * ceil_div(sizes.columns, tile.columns) * sizes.slabs * parts;
  const double turns = real(ceil_div(blocks, queue().properties().multiProcessorCount));
  const double panels = real(ceil_div(ceil_div(sizes.depth, tile.depth), parts));
  const double area = tile.rows * tile.columns, edge = tile.rows + tile.columns;
  const double each = panels * tile.depth * (area / 100 + edge / 12) + area * tile.slices / 8;
  const double alone = 1 + 1.0 / (turns * tile.threads() / 128);
  return turns * each * alone + (parts > 1 ? 3500 + real(parts * sizes.rows * sizes.columns * sizes.slabs) / 300 : 0);
}

inline bool is_dense(const Conv& conv) { return conv.is_pointwise() && conv.y.in * conv.x.in == 1; }

inline std::size_t shared_bytes_of(const Tile& tile, DType dtype) {
  const std::size_t panels = tile.stages * (tile.rows + tile.columns + 8) * (tile.depth + 4),
                    sums = tile.slices * tile.rows * (tile.columns + 8);
  return std::max(panels, sums) * bytes_of(dtype) + (tile.rows + tile.columns) * sizeof(Place);
}

/// Calls visit(plan, cost) for each tile that fits the card, with each number of parts that is worth a look.
template <class Visit>
void for_each_tiling(const Conv& conv, Pass pass, DType dtype, const Visit& visit) {
  const Sizes sizes(conv, pass);
  const Index processors = queue().properties().multiProcessorCount;
  for (int number = 0; const Tile& tile : tiles_for(dtype, pass)) {
    const int own = number++;
    if (shared_bytes_of(tile, dtype) > queue().properties().sharedMemPerBlockOptin) continue;
    const Index blocks =
        std::max<Index>(ceil_div(sizes.rows, tile.rows) * ceil_div(sizes.columns, tile.columns) * sizes.slabs, 1);
    const Index panels = std::max<Index>(ceil_div(sizes.depth, tile.depth), 1);
    Index last = 0;
    for (const Index turns : {0, 1, 2, 3, 4, 6, 8}) {  // the blocks that each multiprocessor gets
      const Index parts = ceil_div(panels, ceil_div(panels, std::clamp<Index>(turns * processors / blocks, 1, panels)));
      if (std::exchange(last, parts) != parts)
        visit(CardPlan{CardPlan::Tiled, own, static_cast<int>(parts)}, cost(sizes, tile, parts));
    }
  }
}

inline CardPlan best_tiling(const Conv& conv, Pass pass, DType dtype) {
  CardPlan best;
  double least = INFINITY;
  for_each_tiling(conv, pass, dtype, [&](const CardPlan& plan, double cycles) {
    if (cycles < least) best = plan, least = cycles;
  });
  return best;
}

inline bool applies(const CardPlan& plan, const Conv& conv, Pass pass, DType dtype) {
  if (plan.kind == CardPlan::Dense) return is_dense(conv);
  if (plan.kind == CardPlan::Scatter)
    return pass == Pass::InputGrad && conv.groups == 1 && conv.taps() > 1 &&
           conv.out_pixels() * conv.taps() * conv.in_channels < 1 << 28;
  return plan.kind == CardPlan::Narrow || plan.tile < std::ssize(tiles_for(dtype, pass));
}

inline CardPlan choose_plan(const Conv& conv, Pass pass, DType dtype) {
  if (forced_plan() && applies(*forced_plan(), conv, pass, dtype)) return *forced_plan();
  if (is_dense(conv)) return {CardPlan::Dense};
  if (conv.in_channels <= 4 && conv.out_channels >= 8 && applies({CardPlan::Scatter}, conv, pass, dtype))
    return {CardPlan::Scatter};
  if (conv.group_in() * conv.group_out() <= 4) return {CardPlan::Narrow};
  return best_tiling(conv, pass, dtype);
}

}  // namespace gestalt::kernels::cuda
