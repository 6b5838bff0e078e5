#pragma once

// Takes squares of an image or a kernel to Winograd's points and back, a vector of channels at a time.

#include <gestalt/kernels/cpu/winograd_points.hpp>
#include <gestalt/kernels/geometry.hpp>

#include <span>
#include <vector>

namespace gestalt::kernels::cpu::winograd {

/// Every `step`-th of `size` positions along an axis, from `first` on, which may lie in the padding.
struct Comb {
  Index size, first = 0, step = 1;

  /// One bit for each of the teeth from this one on, set if it falls inside.
  unsigned inside(Index tooth, int count) const {
    unsigned bits = 0;
    for (int i = 0; i < count; ++i) bits |= Range{0, size}.contains(at(tooth + i)) ? 1U << i : 0;
    return bits;
  }
  Index at(Index tooth) const { return first + tooth * step; }
};

/// A square's first offset, and which of its rows and columns exist.
struct Square {
  Index corner;
  unsigned rows, columns;
};

/// Squares of `side` teeth that begin at every fourth, `count` of them in each image.
class Squares {
 public:
  Squares(const Comb& y, const Comb& x, Index channels, Size2 count, int side)
      : row_step(y.step * x.size * channels),
        column_step(x.step * channels),
        image_values_(y.size * x.size * channels),
        across_(count.w),
        per_image_(count.h * count.w),
        squares_(per_image_) {
    for (Index i = 0; i < count.h; ++i) {
      const unsigned rows = y.inside(i * tile, side);
      for (Index j = 0; j < count.w; ++j) {
        squares_[i * count.w + j] = {(y.at(i * tile) * x.size + x.at(j * tile)) * channels, rows,
                                     i == 0 ? x.inside(j * tile, side) : squares_[j].columns};
      }
    }
  }

  /// Calls visit(square, its number in the range).
  template <class Visit>
  GESTALT_INLINE void for_each(const Range& range, const Visit& visit) const {
    Index image = range.first / per_image_, place = range.first % per_image_;
    for (Index i = 0; i < range.end - range.first; ++i) {
      Square square = squares_[place];
      square.corner += image * image_values_;
      visit(square, i);
      if (++place == per_image_) place = 0, ++image;
    }
  }

  /// Roughly the memory that these squares touch and the ones before them did not, of `count` in all.
  Range new_in(const Range& range, Index count) const {
    const auto start_of = [&](Index square) {
      const Index band = std::min(round_up(square, across_), count / across_ * across_);
      return band / per_image_ * image_values_ +
             std::clamp<Index>(squares_[band % per_image_].corner, 0, image_values_);
    };
    return {start_of(range.first), start_of(range.end)};
  }

  Index row_step, column_step;

 private:
  Index image_values_, across_, per_image_;
  std::vector<Square> squares_;
};

/// One matrix for each point, with a row for each square.
struct Points {
  float* values;
  Index point_step, square_step;

  Points from(Index square, Index channel) const {
    return {values + square * square_step + channel, point_step, square_step};
  }
  float* at(Index point) const { return values + point * point_step; }
};

/// The distance between those matrices. The extra cache line keeps them out of the same cache sets.
inline Index point_step(Index rows, Index columns) { return rows * columns + 16; }

/// Applies T down the columns and then along the rows.
template <class T, class V, class Load, class Store>
GESTALT_INLINE inline void transform_square(const Load& load, const Store& store) {
  V half[T::outputs][T::inputs];
  for (int j = 0; j < T::inputs; ++j) {
    V column[T::inputs], result[T::outputs];
    GESTALT_UNROLL for (int i = 0; i < T::inputs; ++i) column[i] = load(i, j);
    T::apply(column, result);
    GESTALT_UNROLL for (int i = 0; i < T::outputs; ++i) half[i][j] = result[i];
  }
  for (int i = 0; i < T::outputs; ++i) {
    V result[T::outputs];
    T::apply(half[i], result);
    GESTALT_UNROLL for (int j = 0; j < T::outputs; ++j) store(i, j, result[j]);
  }
}

/// What lies outside the image counts as zero. `channels` is a whole number of vectors.
template <class T>
void to_points(const float* image, const Squares& squares, const Range& range, Index channels, const Points& points) {
  vectorized([&]<class V>() GESTALT_INLINE {
    squares.for_each(
        range, [=, down = squares.row_step, across = squares.column_step](const Square square, Index n) GESTALT_INLINE {
          for (Index c = 0; c < channels; c += V::lanes) {
            const float* const from = image + c;
            float* const to = points.values + n * points.square_step + c;
            const auto load = [&](int i, int j) GESTALT_INLINE {
              return (square.rows >> i & square.columns >> j & 1) != 0
                         ? V::load(from + square.corner + i * down + j * across)
                         : V(0.0F);
            };
            transform_square<T, V>(load, [&](int i, int j, const V& value) GESTALT_INLINE {
              value.store(to + (i * T::outputs + j) * points.point_step);
            });
          }
        });
  });
}

/// What lies outside the image is dropped.
template <class T>
void from_points(const Points& points, const Squares& squares, const Range& range, Index channels, float* image,
                 const Finish<float>& finish = {}) {
  vectorized([&]<class V>() GESTALT_INLINE {
    squares.for_each(
        range, [=, down = squares.row_step, across = squares.column_step](const Square square, Index n) GESTALT_INLINE {
          for (Index c = 0; c < channels; c += V::lanes) {
            const float* const from = points.values + n * points.square_step + c;
            const V bias = finish.bias ? V::load(finish.bias + c) : V(0.0F);
            const auto load = [&](int i, int j)
                                  GESTALT_INLINE { return V::load(from + (i * T::inputs + j) * points.point_step); };
            transform_square<T, V>(load, [&](int i, int j, const V& value) GESTALT_INLINE {
              if ((square.rows >> i & square.columns >> j & 1) == 0) return;
              const Index offset = square.corner + c + i * down + j * across;
              V sum = value + bias;
              if (finish.residual) sum += V::load(finish.residual + offset);
              (finish.relu ? sum.rectified() : sum).store(image + offset);
            });
          }
        });
  });
}

}  // namespace gestalt::kernels::cpu::winograd
