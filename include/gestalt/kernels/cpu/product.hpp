#pragma once

// The micro-kernel. Every pass of every convolution and dense layer is a matrix product, C = A B, whose left
// matrix is never built: its rows are offsets into the image, and each row is read in a few straight runs.

#include <gestalt/kernels/cpu/bfloat16.hpp>
#include <gestalt/kernels/cpu/blocks.hpp>
#include <gestalt/kernels/cpu/vec.hpp>
#include <gestalt/kernels/geometry.hpp>

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

namespace gestalt::kernels::cpu {

/// A stretch of the sum: `length` terms, from offset `a` in each row of A and from row `b` of B.
struct Run {
  Index a, b, length;
};

/// Weights that the next product will need. Each step of this one asks for a few bytes of them, so that they
/// arrive from memory while the processor is busy.
struct Lookahead {
  std::uintptr_t next = 0, step = 0;

  Lookahead() = default;
  /// Spreads `count` floats over products that take `terms` terms in all their rows.
  Lookahead(const float* first, Index count, Index terms)
      : next(reinterpret_cast<std::uintptr_t>(first)),
        step(std::min<Index>(64, ceil_div(count * Index{sizeof(float)} * 6, std::max<Index>(terms, 1)))) {}

  GESTALT_INLINE void advance() {
    __builtin_prefetch(reinterpret_cast<const void*>(next), 0, 2);  // NOLINT(performance-no-int-to-ptr)
    next += step;
  }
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
  Lookahead* ahead = nullptr;
  bool paired = false;  // each value of A and B is two bfloat16 terms: see bfloat16.hpp
};

/// A tile's sums must leave registers free for one row of B. AVX-512 has 32 registers, and the others 16.
constexpr int panel_vectors(Index lanes) { return lanes == 16 ? 4 : 2; }
constexpr int tile_rows(int lanes, int vectors) {
  return vectors == panel_vectors(lanes) ? 6 : 8;  // each row's pointer takes an integer register too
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
template <class V, bool Paired, int Rows, int Vectors>
struct Tile {
  V sums[Rows][Vectors];

  /// Takes up to Rows rows. A tile with fewer repeats the last, which writes the same values twice.
  GESTALT_INLINE static void compute(const Product& p, const Row* rows, Index count) {
    Row padded[Rows];
    if (count < Rows) {
      for (int r = 0; r < Rows; ++r) padded[r] = rows[r < count ? r : count - 1];
      rows = padded;
    }
    Tile tile;
    tile.start(p);
    tile.accumulate(p, rows);
    tile.finish(p, rows);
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

  GESTALT_INLINE void accumulate(const Product& p, const Row* row) {
    constexpr Index pitch = Vectors * V::lanes;
    const float* a[Rows];
    GESTALT_UNROLL for (int r = 0; r < Rows; ++r) a[r] = p.a + row[r].a;
    const Index a_step = p.a_step;
    constexpr bool looks_ahead = Vectors > 1;  // a narrow tile is already short of loads
    Lookahead ahead = p.ahead ? *p.ahead : Lookahead(p.b, 0, 1);
    for (const Run& run : p.runs) {
      const float* b = p.b + run.b * pitch;
      const float* const end = b + run.length * pitch;
      for (Index k = run.a; b != end; k += a_step, b += pitch) {
        // Or g++ gives each row a counter of its own, and keeps their pointers anywhere but in registers.
        asm("" : "+r"(k));
        GESTALT_UNROLL for (int r = 0; r < Rows; ++r) asm("" : "+r"(a[r]));
        if constexpr (looks_ahead) ahead.advance();
        V b_row[Vectors];
        GESTALT_UNROLL for (int v = 0; v < Vectors; ++v) b_row[v] = V::load(b + v * V::lanes);
        GESTALT_UNROLL for (int r = 0; r < Rows; ++r) {
          GESTALT_UNROLL for (int v = 0; v < Vectors; ++v) {
            if constexpr (Paired) {
              add_paired_products(sums[r][v], a[r][k], b_row[v]);
            } else {
              sums[r][v].add_product(a[r][k], b_row[v]);
            }
          }
        }
      }
    }
    if (p.ahead) *p.ahead = ahead;
  }

  GESTALT_INLINE void finish(const Product& p, const Row* row) {
    if (p.finish.residual) {
      GESTALT_UNROLL for (int r = 0; r < Rows; ++r) {
        GESTALT_UNROLL for (int v = 0; v < Vectors; ++v) sums[r][v] += load(p, p.finish.residual + row[r].c, v);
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
    const auto store = [&](Index width) GESTALT_INLINE {
      GESTALT_UNROLL for (int r = 0; r < Rows; ++r) {
        float* const to = c + row[r].c;
        GESTALT_UNROLL for (int v = 0; v < last; ++v) sums[r][v].store(to + v * V::lanes);
        sums[r][last].store(to + last * V::lanes, width);
      }
    };
    last_columns == V::lanes ? store(V::lanes) : store(last_columns);
  }
};

/// Covers the rows with the tallest tiles that fit the panel's width, and the rest with shorter ones.
template <class V, bool Paired, int Vectors = panel_vectors(V::lanes)>
GESTALT_INLINE inline void multiply_in_tiles(const Product& p) {
  if constexpr (Vectors > 1) {
    if (p.columns <= (Vectors - 1) * V::lanes) return multiply_in_tiles<V, Paired, Vectors - 1>(p);
  }
  constexpr int tall = tile_rows(V::lanes, Vectors);
  const Row* const rows = p.rows.data();
  const auto count = static_cast<Index>(p.rows.size());
  Index done = 0;
  for (; count - done >= tall - 1; done += tall) {
    if (tall == 6 && count - done == 8) break;  // two tiles of 4 beat one of 6 and one of 2
    Tile<V, Paired, tall, Vectors>::compute(p, rows + done, count - done);
  }
  for (; count - done > 2; done += 4) Tile<V, Paired, 4, Vectors>::compute(p, rows + done, count - done);
  if (count > done) Tile<V, Paired, 2, Vectors>::compute(p, rows + done, count - done);
}

inline void multiply(const Product& product) {
  if (product.paired) return with_bfloat16([&]<class V>() GESTALT_INLINE { multiply_in_tiles<V, true>(product); });
  vectorized([&]<class V>() GESTALT_INLINE { multiply_in_tiles<V, false>(product); });
}

/// For a panel of one vector of 16, whose tiles would be too small to repay their set-up: here B stays in registers,
/// and the rows pass by. They lie `a_pitch` and 16 apart, and come in fours; runs come in sixteens.
inline void multiply_narrow(const Product& product, Index a_pitch) {
  vectorized([p = product, a_pitch]<class V>() GESTALT_INLINE {
    if constexpr (V::lanes == 16) {
      bool first = true;
      for (const Run& run : p.runs) {
        for (Index k = 0; k < run.length; k += 16, first = false) {
          V b[16];
          GESTALT_UNROLL for (int i = 0; i < 16; ++i) b[i] = V::load(p.b + (run.b + k + i) * 16);
          for (Index row = 0; row < std::ssize(p.rows); row += 4) {
            const float* const a = p.a + row * a_pitch + run.a + k;
            V sums[4];
            GESTALT_UNROLL for (int r = 0; r < 4; ++r) sums[r] = first ? V(0.0F) : V::load(p.c + (row + r) * 16);
            GESTALT_UNROLL for (int i = 0; i < 16; ++i) {
              GESTALT_UNROLL for (int r = 0; r < 4; ++r) sums[r].add_product(a[r * a_pitch + i], b[i]);
            }
            GESTALT_UNROLL for (int r = 0; r < 4; ++r) sums[r].store(p.c + (row + r) * 16);
          }
        }
      }
    }
  });
}

}  // namespace gestalt::kernels::cpu
