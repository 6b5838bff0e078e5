#pragma once

// The micro-kernel. Every pass of every convolution and dense layer is a matrix product, C = A B, whose left
// matrix is never built: its rows are offsets into the image, and each row is read in a few straight runs.

#include <gestalt/kernels/cpu/blocks.hpp>
#include <gestalt/kernels/cpu/vec.hpp>
#include <gestalt/kernels/geometry.hpp>

#include <algorithm>
#include <span>
#include <vector>

namespace gestalt::kernels::cpu {

/// A stretch of the sum: `length` terms, from offset `a` in each row of A and from row `b` of B.
struct Run {
  Index a, b, length;
};

/// c[row.c + j] = finish(sum over runs and k of a[row.a + run.a + k * a_step] * B[run.b + k][j])
struct Product {
  const float* a;
  const float* b;  // one panel: rows of `columns` values, each padded to whole vectors
  float* c;
  std::span<const Row> rows;
  std::span<const Run> runs;
  Index columns;
  Index a_step = 1;
  Finish<float> finish{};  // to add to C, pass it as the residual
};

/// A tile's sums must leave registers free for one row of B. AVX-512 has 32 registers, and the others 16.
constexpr int panel_vectors(Index lanes) { return lanes == 16 ? 4 : 2; }
constexpr int tile_rows(int lanes, int vectors) {
  if (vectors == panel_vectors(lanes)) return 6;
  return vectors == 3 ? 8 : 10;  // each row's pointer takes an integer register too
}

/// Cuts the columns of B into panels of nearly equal width, each narrow enough for one tile.
class Panels {
 public:
  explicit Panels(Index columns) : columns_(columns), lanes_(active_lanes()) {
    const Index vectors = ceil_div(columns, lanes_);
    width_ = ceil_div(vectors, ceil_div(vectors, panel_vectors(lanes_))) * lanes_;
  }

  Index count() const { return ceil_div(columns_, width_); }
  Index first(Index panel) const { return panel * width_; }
  Index columns(Index panel) const { return std::min(width_, columns_ - first(panel)); }
  /// The distance between the rows of a packed panel.
  Index pitch(Index panel) const { return round_up(columns(panel), lanes_); }
  Index padded_columns() const { return round_up(columns_, lanes_); }

 private:
  Index columns_, lanes_, width_;
};

/// Adds a run to a list, or lengthens the last one if the new one carries straight on from it.
inline void append_run(std::vector<Run>& runs, const Run& run, Index a_step = 1) {
  if (run.length == 0) return;
  if (!runs.empty() && runs.back().a + runs.back().length * a_step == run.a &&
      runs.back().b + runs.back().length == run.b) {
    runs.back().length += run.length;
  } else {
    runs.push_back(run);
  }
}

/// Rows x Vectors sums that stay in registers from the first term to the last.
template <class V, int Rows, int Vectors>
struct Tile {
  V sums[Rows][Vectors];

  /// Takes up to Rows rows. A tile with fewer repeats the last, which writes the same values twice.
  GESTALT_INLINE static void compute(const Product& p, const Row* rows, Index count) {
    const Row* row[Rows];
    GESTALT_UNROLL for (int r = 0; r < Rows; ++r) row[r] = rows + (r < count ? r : count - 1);
    Tile tile;
    tile.start(p);
    tile.accumulate(p, row);
    tile.finish(p, row);
  }

  /// Only the last vector of a row can be short.
  GESTALT_INLINE static V load(const Product& p, const float* from, int v) {
    return v + 1 < Vectors ? V::load(from + v * V::lanes) : V::load(from + v * V::lanes, p.columns - v * V::lanes);
  }

  GESTALT_INLINE void start(const Product& p) {
    GESTALT_UNROLL for (int v = 0; v < Vectors; ++v) {
      const V bias = p.finish.bias ? load(p, p.finish.bias, v) : V(0.0F);
      GESTALT_UNROLL for (int r = 0; r < Rows; ++r) sums[r][v] = bias;
    }
  }

  GESTALT_INLINE void accumulate(const Product& p, const Row* const* row) {
    constexpr Index pitch = Vectors * V::lanes;
    const float* a[Rows];
    GESTALT_UNROLL for (int r = 0; r < Rows; ++r) a[r] = p.a + row[r]->a;
    const Index a_step = p.a_step;
    for (const Run& run : p.runs) {
      const float* b = p.b + run.b * pitch;
      const float* const end = b + run.length * pitch;
      for (Index k = run.a; b != end; k += a_step, b += pitch) {
        asm("" : "+r"(k));  // or g++ gives each row a counter of its own, and runs out of registers
        V b_row[Vectors];
        GESTALT_UNROLL for (int v = 0; v < Vectors; ++v) b_row[v] = V::load(b + v * V::lanes);
        GESTALT_UNROLL for (int r = 0; r < Rows; ++r) {
          GESTALT_UNROLL for (int v = 0; v < Vectors; ++v) sums[r][v].add_product(a[r][k], b_row[v]);
        }
      }
    }
  }

  GESTALT_INLINE void finish(const Product& p, const Row* const* row) {
    if (p.finish.residual) {
      GESTALT_UNROLL for (int r = 0; r < Rows; ++r) {
        GESTALT_UNROLL for (int v = 0; v < Vectors; ++v) sums[r][v] += load(p, p.finish.residual + row[r]->c, v);
      }
    }
    if (p.finish.relu) {
      GESTALT_UNROLL for (int r = 0; r < Rows; ++r) {
        GESTALT_UNROLL for (int v = 0; v < Vectors; ++v) sums[r][v] = sums[r][v].rectified();
      }
    }
    constexpr int last = Vectors - 1;
    const Index last_columns = p.columns - last * V::lanes;
    float* const c = p.c;
    GESTALT_UNROLL for (int r = 0; r < Rows; ++r) {
      float* const to = c + row[r]->c;
      GESTALT_UNROLL for (int v = 0; v < last; ++v) sums[r][v].store(to + v * V::lanes);
      sums[r][last].store(to + last * V::lanes, last_columns);
    }
  }
};

/// Covers the rows with the tallest tiles that fit the panel's width, and the rest with shorter ones.
template <class V, int Vectors = panel_vectors(V::lanes)>
GESTALT_INLINE inline void multiply_in_tiles(const Product& p) {
  if constexpr (Vectors > 1) {
    if (p.columns <= (Vectors - 1) * V::lanes) return multiply_in_tiles<V, Vectors - 1>(p);
  }
  constexpr int tall = tile_rows(V::lanes, Vectors);
  const Row* const rows = p.rows.data();
  const auto count = static_cast<Index>(p.rows.size());
  Index done = 0;
  for (; count - done >= tall - 1; done += tall) {
    if (tall == 6 && count - done == 8) break;  // two tiles of 4 beat one of 6 and one of 2
    Tile<V, tall, Vectors>::compute(p, rows + done, count - done);
  }
  for (; count - done > 2; done += 4) Tile<V, 4, Vectors>::compute(p, rows + done, count - done);
  if (count > done) Tile<V, 2, Vectors>::compute(p, rows + done, count - done);
}

inline void multiply(const Product& product) {
  vectorized([&]<class V>() GESTALT_INLINE { multiply_in_tiles<V>(product); });
}

}  // namespace gestalt::kernels::cpu
