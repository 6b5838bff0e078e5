#pragma once

// From a pass of a convolution to its kernels.

#include <gestalt/kernels/cuda/dense.cuh>
#include <gestalt/kernels/cuda/move.cuh>
#include <gestalt/kernels/cuda/narrow.cuh>
#include <gestalt/kernels/cuda/plan.cuh>

#include <utility>

namespace gestalt::kernels::cuda {

template <class Problem, std::size_t Number = 0>
void multiply_tiled(const Problem& problem, const CardPlan& plan) {
  constexpr auto tiles = tiles_for<typename Problem::Value, Problem::pass>();
  constexpr Tile tile = tiles[Number];
  using Job = Product<Problem, tile.rows, tile.columns, tile.depth, tile.own_rows, tile.own_columns, tile.slices,
                      tile.stages, tile.least_blocks>;
  if (plan.tile == Number) return multiply<Job>(problem, tile, plan.parts);
  if constexpr (Number + 1 < tiles.size()) multiply_tiled<Problem, Number + 1>(problem, plan);
}

/// Each pass has a source file of its own, so that they compile side by side.
template <class T, Pass Which>
void run_plan(const Conv& conv, const CardPlan& plan, std::span<const Phase> phases, const T* first, const T* second,
              const Output<T>& output) {
  constexpr std::size_t most = Problem<T, Which>::most_phases;
  for (std::size_t i = 0; i < phases.size(); i += most) {
    const Problem<T, Which> problem(conv, phases.subspan(i, std::min(most, phases.size() - i)), first, second, output);
    plan.kind == CardPlan::Narrow ? multiply_narrow(problem) : multiply_tiled(problem, plan);
  }
}

#define GESTALT_PASS(prefix, T, which)                                                                          \
  prefix template void run_plan<T, Pass::which>(const Conv&, const CardPlan&, std::span<const Phase>, const T*, \
                                                const T*, const Output<T>&)

GESTALT_PASS(extern, float, Forward);
GESTALT_PASS(extern, double, Forward);
GESTALT_PASS(extern, float, InputGrad);
GESTALT_PASS(extern, double, InputGrad);
GESTALT_PASS(extern, float, WeightGrad);
GESTALT_PASS(extern, double, WeightGrad);

/// A kernel that covers its whole image makes a dense layer, since both lie channels last.
inline Conv simplified(const Conv& conv) {
  const auto covers = [](const Slide& slide) {
    return slide.kernel == slide.in && slide.padding == 0 && slide.dilation == 1;
  };
  if (conv.groups > 1 || !covers(conv.y) || !covers(conv.x)) return conv;
  return {{conv.batch}, conv.taps() * conv.in_channels, conv.out_channels};
}

/// `first` and `second` are as a ConvKernel takes them.
template <class T>
void conv_pass(const Conv& given, Pass pass, const T* first, const T* second, T* result, const Finish<T>& finish = {}) {
  if (given.batch == 0) return fill(result, pass == Pass::WeightGrad ? given.weights() : 0, T{0});
  const Conv conv = simplified(given);
  const CardPlan plan = choose_plan(conv, pass, dtype_of<T>);
  if (plan.kind == CardPlan::Scatter) {
    const Conv patches{{conv.batch, {conv.y.out, conv.y.out}, {conv.x.out, conv.x.out}},
                       conv.taps() * conv.in_channels,
                       conv.out_channels};
    const Scratch<T> values(patches.in_pixels() * patches.in_channels);
    conv_pass(patches, pass, first, second, values.data());
    return add_patches(conv, values.read(), finish, result);
  }
  // A simplified input gradient has lost sight of its channels, which the bias needs.
  const bool finish_apart =
      plan.kind == CardPlan::Dense || (pass == Pass::InputGrad && conv.in_channels != given.in_channels);
  if (plan.kind == CardPlan::Dense) {
    dense_pass(conv, pass, first, second, result);
  } else {
    const auto run_pass =
        pass == Pass::Forward
            ? run_plan<T, Pass::Forward>
            : (pass == Pass::InputGrad ? run_plan<T, Pass::InputGrad> : run_plan<T, Pass::WeightGrad>);
    run_pass(conv, plan, phases_of(conv, pass), first, second, {result, finish_apart ? Finish<T>{} : finish});
  }
  if (!finish_apart) return;
  const Table table = pass == Pass::Forward ? Table{given.out_pixels(), given.out_channels}
                                            : Table{given.in_pixels(), given.in_channels};
  GESTALT_WIDEST(apply_finish, table.channels)(table, finish, result);
}

/// A pool needs whole sums in one block, so the tiles alone must fill the card.
inline bool can_pool(const Conv& conv, const Pool& pool) {
  const auto halves = [](const Slide& slide) { return slide.kernel == 2 && slide.stride == 2 && slide.padding == 0; };
  if (conv.batch == 0 || !halves(pool.y) || !halves(pool.x)) return false;
  const CardPlan plan = choose_plan(conv, Pass::Forward, float32);
  return plan.kind == CardPlan::Tiled && plan.parts == 1;
}

inline void conv_pool(const Conv& conv, const float* x, const float* w, const Finish<float>& finish, float* y,
                      Winner* winners) {
  Conv squares = conv;
  squares.y.out /= 2, squares.x.out /= 2;
  std::vector<Phase> phases = phases_of(squares, Pass::Forward);
  phases[0].pixels = narrow(4 * squares.out_pixels());
  run_plan<float, Pass::Forward>(conv, choose_plan(conv, Pass::Forward, float32), phases, x, w,
                                 {y, finish, nullptr, winners});
}

}  // namespace gestalt::kernels::cuda
