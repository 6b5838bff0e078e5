#pragma once

// Convolutions with so few channels that a tile would be nearly empty.

#include <gestalt/kernels/cuda/pointwise.cuh>
#include <gestalt/kernels/cuda/problem.cuh>
#include <gestalt/kernels/cuda/reduce.cuh>

namespace gestalt::kernels::cuda {

/// Numbers the entries of all slabs' results. Neighbouring groups come first, since they are neighbours in memory.
struct Entries {
  Divider columns, rows;

  struct Entry {
    Slab slab;
    unsigned row, column;
  };

  template <class Problem>
  __device__ Entry at(const Problem& problem, unsigned number) const {
    const unsigned group = problem.groups.take(number), column = columns.take(number), row = rows.take(number);
    return {problem.slab(number * problem.groups.size + group), row, column};
  }
};

/// One sum for each entry.
template <class Problem>
void multiply_narrow(Problem problem) {
  using T = typename Problem::Value;
  const Entries entries{problem.columns, problem.most_rows};
  Output<T>& output = problem.output;
  output.wide = false;
  reduce<T>(
      {Index{problem.slabs()} * problem.columns * problem.most_rows, problem.depth({0, problem.phases[0]}),
       Problem::to_weights ? 32 : 256},
      {problem.left.values, problem.right.values, output.finish.bias, output.finish.residual, output.target},
      [=] __device__(unsigned number, unsigned k) {
        const auto [slab, row, column] = entries.at(problem, number);
        return problem.left.at(problem.left_row(slab, row), problem.left_depth(slab, k)) *
               problem.right.at(problem.right_column(slab, column), problem.right_depth(slab, k));
      },
      [=] __device__(unsigned number, T total) {
        const auto [slab, row, column] = entries.at(problem, number);
        problem.output.store(problem.spot(slab, row, column, 1), Pack<T>{{total}});
      });
}

/// The second half of an input gradient by scatter: adds up what the patches, [output pixel][tap][channel], hold for
/// each input.
template <class T>
void add_patches(const Conv& conv, const T* patches, const Finish<T>& finish, T* dx) {
  const WindowOnCard window(conv, conv.in_channels);
  const unsigned taps = narrow(conv.taps());
  for_each(conv.in_pixels() * conv.in_channels, {patches, finish.bias, finish.residual, dx},
           [=] __device__(unsigned i) {
             const Cell cell = window.input_cell(i);
             Pack<T, 1> total{};
             window.for_each_output(cell, [&](unsigned tap, unsigned pixel) {
               total[0] += patches[(pixel * taps + tap) * window.channels.size + cell.channel];
             });
             finished(total, finish, cell.channel, i).store(dx + i);
           });
}

/// The weight and bias gradients of a convolution under a 2x2 max pool. Three quarters of its error are zeros, so each
/// pooled error goes straight to its winner's patch. A thread sums nine weights of one output channel.
inline void pooled_weight_grad(const Conv& conv, const float* x, const float* dy, const Winner* winners, float* dw,
                               float* db) {
  constexpr unsigned own = 9;
  using Sum = Pack<float, own + 1>;  // the last is the bias's
  const WindowOnCard window(conv, conv.in_channels);
  const Divider outputs(conv.out_channels), width(conv.x.out / 2), height(conv.y.out / 2);
  const unsigned weights_each = narrow(conv.taps() * conv.in_channels);
  reduce<Sum>(
      {conv.out_channels * ceil_div(weights_each, own), conv.batch * height.size * width.size, 32},
      {x, dy, winners, dw, db},
      [=] __device__(unsigned number, unsigned pixel) {
        const unsigned offset = pixel * outputs.size + outputs.take(number), winner = winners[offset];
        const float error = winner == no_winner ? 0 : dy[offset];
        const unsigned across = 2 * width.take(pixel) + winner % 2, down = 2 * height.take(pixel) + winner / 2 % 2;
        Sum term{};
        GESTALT_UNROLLED for (unsigned j = 0; j < own; ++j) {
          unsigned tap = std::min(number * own + j, weights_each - 1);
          const unsigned channel = window.channels.take(tap);
          const unsigned column = window.x.input_at(across, window.x.kernel.take(tap)),
                         row = window.y.input_at(down, tap);
          if (window.holds(row, column)) term[j] = error * x[window.input_offset({pixel, row, column, channel})];
        }
        term[own] = error;
        return term;
      },
      [=] __device__(unsigned number, const Sum& total) {
        const unsigned output = outputs.take(number);
        GESTALT_UNROLLED for (unsigned j = 0; j < own; ++j) {
          if (number * own + j < weights_each) dw[output * weights_each + number * own + j] = total[j];
        }
        if (number == 0) db[output] = total[own];
      });
}

}  // namespace gestalt::kernels::cuda
