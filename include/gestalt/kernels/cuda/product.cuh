#pragma once

// The kernel under all three passes of convolution. A block works out one tile of the product. While it multiplies
// one pair of panels, the next pairs are on their way to shared memory, and each thread keeps its sums in registers.

#include <gestalt/kernels/cuda/panel.cuh>

namespace gestalt::kernels::cuda {

struct Tile {
  int rows, columns;
  int depth;                  // of a panel
  int own_rows, own_columns;  // of a thread
  int slices;        // teams of threads that share the depth of each panel, so that a small tile has enough threads
  int stages;        // pairs of panels
  int least_blocks;  // that must fit on a multiprocessor, which limits the registers

  constexpr int team() const { return rows / own_rows * (columns / own_columns); }
  constexpr int threads() const { return team() * slices; }
};

/// How a pass is cut into blocks. With several parts, each block sums only a part of the depth.
template <class T>
struct Cuts {
  Divider column_tiles, row_tiles, parts;
  Pack<T>* part_sums;  // [part][slab][row][pack of columns]
  unsigned slabs;
};

template <class Problem, int Rows, int Columns, int Depth, int OwnRows, int OwnColumns, int Slices, int Stages,
          int LeastBlocks>
struct Product {
  using T = typename Problem::Value;
  using Left = Panel<T, Rows, Depth, Problem::left_depth_first>;
  using Right = Panel<T, Columns, Depth, Problem::right_depth_first>;
  static constexpr int threads_across = Columns / OwnColumns, team = Rows / OwnRows * threads_across;
  static constexpr int threads = team * Slices, least_blocks = LeastBlocks, packs_across = Columns / 4;

  struct Stage {
    Left left;
    Right right;
  };

  struct Shared {
    union {
      Stage stages[Stages];
      alignas(16) T sums[Slices][Rows][Columns + 8];  // once the panels are done with
    };
    Place rows[Rows], columns[Columns];
  };

  Problem problem;
  Cuts<T> cuts;

  void end_with(const Ending& ending) { problem.output.end_with(ending); }

  __device__ void operator()() const {
    Shared& memory = shared<Shared>();
    unsigned number = blockIdx.x;
    const unsigned first_column = cuts.column_tiles.take(number) * Columns,
                   first_row = cuts.row_tiles.take(number) * Rows;
    const unsigned part = cuts.parts.take(number);
    const Slab slab = problem.slab(number);
    for (int i = threadIdx.x; i < Rows; i += threads) memory.rows[i] = problem.left_row(slab, first_row + i);
    for (int i = threadIdx.x; i < Columns; i += threads)
      memory.columns[i] = problem.right_column(slab, first_column + i);
    __syncthreads();
    sum_tile(slab, part);
    __syncthreads();
    if (cuts.part_sums != nullptr)
      return store_part((part * cuts.slabs + number) * problem.most_rows, first_row, first_column);
    if (Problem::pass == Pass::Forward && problem.output.winners != nullptr)
      return store_pooled(slab, first_row, first_column);
    store_tile(slab, first_row, first_column);
  }

 private:
  /// Leaves each slice's sums in shared memory.
  __device__ void sum_tile(const Slab& slab, unsigned part) const {
    Shared& memory = shared<Shared>();
    // Shared memory serves a warp twice as fast if each square of four threads asks for only two packs.
    const int slice = threadIdx.x / team, member = threadIdx.x % team, square = member / 4;
    const int across = square % (threads_across / 2) * 2 + member % 2,
              down = square / (threads_across / 2) * 2 + member / 2 % 2;

    const unsigned panels = (problem.depth(slab) + Depth - 1) / Depth;
    unsigned each = panels + cuts.parts.size - 1;
    cuts.parts.take(each);
    const int first = part * each, end = std::min(panels, (part + 1) * each);

    T sums[OwnRows][OwnColumns] = {};
    int filling = 0;
    for (int panel = first - (Stages - 1); panel < end; ++panel) {
      if (panel >= first) {
        __pipeline_wait_prior(Stages - 2);
        __syncthreads();  // all have their part of this panel, and are done with the one that is overwritten next
      }
      if (const int ahead = panel + Stages - 1; ahead < end) {
        auto& [left, right] = memory.stages[filling];
        left.template fetch<threads>(problem.left, memory.rows,
                                     [&](int k) { return problem.left_depth(slab, ahead * Depth + k); });
        right.template fetch<threads>(problem.right, memory.columns,
                                      [&](int k) { return problem.right_depth(slab, ahead * Depth + k); });
      }
      __pipeline_commit();
      filling = filling + 1 == Stages ? 0 : filling + 1;  // which is the oldest stage, and so holds this panel
      if (panel < first) continue;
      GESTALT_UNROLLED for (int step = 0; step < Depth / Slices; step += 4) {
        T a[OwnRows][4], b[OwnColumns][4];
        memory.stages[filling].left.read(down, slice * (Depth / Slices) + step, a);
        memory.stages[filling].right.read(across, slice * (Depth / Slices) + step, b);
        add_products(a, b, sums);
      }
    }

    __syncthreads();
    GESTALT_UNROLLED for (int i = 0; i < OwnRows; ++i) {
      T* const row = memory.sums[slice][Left::template line_of<OwnRows>(down, i)];
      GESTALT_UNROLLED for (int j = 0; j < OwnColumns; ++j) row[Right::template line_of<OwnColumns>(across, j)] =
          sums[i][j];
    }
  }

  __device__ static void add_products(const T (&a)[OwnRows][4], const T (&b)[OwnColumns][4],
                                      T (&sums)[OwnRows][OwnColumns]) {
    GESTALT_UNROLLED for (int k = 0; k < 4; ++k) {
      GESTALT_UNROLLED for (int i = 0; i < OwnRows; ++i) {
        GESTALT_UNROLLED for (int j = 0; j < OwnColumns; ++j) sums[i][j] += a[i][k] * b[j][k];
      }
    }
  }

  /// Four finished sums, over all slices.
  __device__ static Pack<T> total(int row, int column) {
    Shared& memory = shared<Shared>();
    auto pack = Pack<T>::load(&memory.sums[0][row][column]);
    GESTALT_UNROLLED for (int slice = 1; slice < Slices; ++slice) pack =
        pack + Pack<T>::load(&memory.sums[slice][row][column]);
    return pack;
  }

  __device__ void store_tile(const Slab& slab, unsigned first_row, unsigned first_column) const {
    constexpr int packs = Rows * packs_across, together = std::min(4, (packs + threads - 1) / threads);
    _Pragma("unroll 1") for (int first = threadIdx.x; first < packs; first += together * threads) {
      Spot<T> spots[together];
      GESTALT_UNROLLED for (int n = 0; n < together; ++n) {
        const int i = first + n * threads;
        spots[n] = problem.spot(slab, i < packs ? first_row + i / packs_across : problem.most_rows,
                                first_column + i % packs_across * 4);
      }
      GESTALT_UNROLLED for (int n = 0; n < together; ++n) {
        const int i = first + n * threads;
        if (i < packs) problem.output.store(spots[n], total(i / packs_across, i % packs_across * 4));
      }
    }
  }

  __device__ void store_pooled(const Slab& slab, unsigned first_row, unsigned first_column) const {
    _Pragma("unroll 1") for (int i = threadIdx.x; i < Rows / 4 * packs_across; i += threads) {
      const int row = i / packs_across * 4, column = i % packs_across * 4;
      if (first_row + row >= problem.rows(slab)) return;
      const Spot<T> spot = problem.spot(slab, (first_row + row) / 4, first_column + column);
      Maxima<T, 4> best;
      GESTALT_UNROLLED for (int tap = 0; tap < 4; ++tap) best.meet(tap, total(row + tap, column) + spot.addend);
      problem.output.store(spot, best);
    }
  }

  __device__ void store_part(unsigned rows_before, unsigned first_row, unsigned first_column) const {
    _Pragma("unroll 2") for (int i = threadIdx.x; i < Rows * packs_across; i += threads) {
      const unsigned row = first_row + i / packs_across, column = first_column + i % packs_across * 4;
      if (row < problem.most_rows && column < problem.columns)
        cuts.part_sums[(rows_before + row) * ((problem.columns + 3) / 4) + column / 4] =
            total(row - first_row, column - first_column);
    }
  }
};

/// Stores the total of a pack's parts.
template <class Problem>
struct StoreTotal {
  Problem problem;
  Divider packs_across, rows;

  void end_with(const Ending& ending) { problem.output.end_with(ending); }

  __device__ void operator()(unsigned number, const Pack<typename Problem::Value>& total) const {
    const unsigned column = packs_across.take(number) * 4, row = rows.take(number);
    problem.output.store(problem.spot(problem.slab(number), row, column), total);
  }
};

template <class Job, class Problem>
void multiply(const Problem& problem, const Tile& tile, Index parts) {
  using T = typename Problem::Value;
  const Output<T>& output = problem.output;
  const Index column_tiles = ceil_div(problem.columns, tile.columns),
              row_tiles = ceil_div(problem.most_rows, tile.rows);
  const Grid grid{column_tiles * row_tiles * parts * problem.slabs(), sizeof(typename Job::Shared)};
  Job job{problem, {column_tiles, row_tiles, parts, nullptr, problem.slabs()}};
  if (parts == 1) {
    return launch(job, grid,
                  {problem.left.values, problem.right.values, output.finish.bias, output.finish.residual, output.target,
                   output.winners},
                  problem.open_result());
  }
  const Index packs_across = ceil_div(problem.columns, 4), packs = packs_across * problem.most_rows * problem.slabs();
  const Scratch<Pack<T>> part_sums(parts * packs);
  job.cuts.part_sums = part_sums.data();
  launch(job, grid, {problem.left.values, problem.right.values, part_sums.data()});
  const Reduce<Pack<T>, PartAsTerm<Pack<T>>, StoreTotal<Problem>> totals(
      {packs, parts, 8}, 1, {part_sums.read(), narrow(packs)}, {problem, packs_across, problem.most_rows});
  launch(totals, totals.grid(1), {part_sums.read(), output.finish.bias, output.finish.residual, output.target},
         problem.open_result());
}

}  // namespace gestalt::kernels::cuda
