#pragma once

#include <gestalt/core/threads.hpp>
#include <gestalt/kernels/cpu/vec.hpp>

#include <span>
#include <utility>
#include <vector>

namespace gestalt::kernels::cpu {

/// Lanes of a and b in turn, starting at lane `First`.
template <int First, class V, int... Lane>
GESTALT_INLINE inline V interleave(const V& a, const V& b, std::integer_sequence<int, Lane...> /*lanes*/) {
#ifdef __clang__
  return __builtin_shufflevector(a.v, b.v, (First + Lane / 2 + Lane % 2 * V::lanes)...);
#else
  return __builtin_shuffle(a.v, b.v,
                           typename NativeOf<int, V::lanes>::Aligned{(First + Lane / 2 + Lane % 2 * V::lanes)...});
#endif
}

/// Transposes a square in registers: log2(lanes) perfect shuffles swap the bits of row and column.
template <class V>
GESTALT_INLINE inline void transpose_square(V (&rows)[V::lanes]) {
  constexpr int half = V::lanes / 2;
  constexpr auto lanes = std::make_integer_sequence<int, V::lanes>();
  GESTALT_UNROLL for (int round = 1; round < V::lanes; round *= 2) {
    V shuffled[V::lanes];
    GESTALT_UNROLL for (int i = 0; i < half; ++i) {
      shuffled[2 * i] = interleave<0>(rows[i], rows[i + half], lanes);
      shuffled[2 * i + 1] = interleave<half>(rows[i], rows[i + half], lanes);
    }
    GESTALT_UNROLL for (int i = 0; i < V::lanes; ++i) rows[i] = shuffled[i];
  }
}

/// to[to_rows[j] + i] = from[i * from_pitch + j], for i below `rows` and every j of `to_rows`.
/// Rows from `rows` up to `padded_rows` count as zeros.
inline void transpose(const float* from, Index from_pitch, Index rows, Index padded_rows, float* to,
                      std::span<const Index> to_rows) {
  const auto columns = static_cast<Index>(to_rows.size());
  const Index* const offsets = to_rows.data();
  vectorized([=]<class V>() GESTALT_INLINE {
    for (Index i = 0; i < padded_rows; i += V::lanes) {
      for (Index j = 0; j < columns; j += V::lanes) {
        V square[V::lanes];
        GESTALT_UNROLL for (int r = 0; r < V::lanes; ++r) {
          square[r] = i + r < rows ? V::load(from + (i + r) * from_pitch + j, columns - j) : V(0.0F);
        }
        transpose_square(square);
        GESTALT_UNROLL for (int r = 0; r < V::lanes; ++r) {
          if (j + r < columns) square[r].store(to + offsets[j + r] + i, padded_rows - i);
        }
      }
    }
  });
}

/// Transposes each of `count` matrices that lie one after another.
inline void transpose_each(Index count, Index rows, Index columns, const float* from, float* to) {
  const Index piece = std::min(round_up(ceil_div(values_per_task, rows), 16), columns),
              pieces = ceil_div(columns, piece);
  std::vector<Index> to_rows(piece);
  for (Index j = 0; j < piece; ++j) to_rows[j] = j * rows;
  parallel_for(count * pieces, [&](Index task) {
    const Index matrix = task / pieces * rows * columns, first = task % pieces * piece;
    transpose(from + matrix + first, columns, rows, rows, to + matrix + first * rows,
              std::span(to_rows).first(std::min(piece, columns - first)));
  });
}

/// Copies `columns` values of each row, and fills the rest of `to_pitch`, a whole number of vectors, with zeros.
inline void copy_padded(const float* from, Index from_pitch, Index rows, Index columns, float* to, Index to_pitch) {
  vectorized([=]<class V>() GESTALT_INLINE {
    for (Index i = 0; i < rows; ++i) {
      for (Index j = 0; j < columns; j += V::lanes) {
        V::load(from + i * from_pitch + j, columns - j).store(to + i * to_pitch + j);
      }
    }
  });
}

}  // namespace gestalt::kernels::cpu
