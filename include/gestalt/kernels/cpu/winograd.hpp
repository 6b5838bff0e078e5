#pragma once

// Winograd's F(4x4, 3x3) (Lavin and Gray 2016). Convolving is multiplying polynomials, and polynomials multiply
// point by point: so evaluate a 6x6 patch and a 3x3 kernel at 6x6 points, multiply there, and interpolate 4x4
// outputs. That is 36 multiplications for each pair of channels, in place of 144.

#include <gestalt/kernels/cpu/vec.hpp>
#include <gestalt/kernels/geometry.hpp>

#include <cstdint>

namespace gestalt::kernels::cpu::winograd {

inline constexpr int tile = 4, patch = 6, points = patch * patch;

// The points along each axis are 0, a, -a, b, -b and infinity. These round less than the usual 1 and 2.
inline constexpr float a = 0.625F, b = 1.5F, aa = a * a, bb = b * b;
inline constexpr float at_0 = 1 / (aa * bb), at_a = 1 / (2 * aa * (aa - bb)), at_b = 1 / (2 * bb * (bb - aa));

struct PatchToPoints {
  static constexpr int inputs = patch, outputs = patch;
  template <class V>
  GESTALT_INLINE static void apply(const V* d, V* p) {
    const V even_a = d[4] - bb * d[2], odd_a = d[3] - bb * d[1], even_b = d[4] - aa * d[2], odd_b = d[3] - aa * d[1];
    p[0] = even_a - aa * (d[2] - bb * d[0]);
    p[1] = even_a + a * odd_a;
    p[2] = even_a - a * odd_a;
    p[3] = even_b + b * odd_b;
    p[4] = even_b - b * odd_b;
    p[5] = d[5] - bb * d[3] - aa * odd_a;
  }
};

struct KernelToPoints {
  static constexpr int inputs = 3, outputs = patch;
  template <class V>
  GESTALT_INLINE static void apply(const V* g, V* p) {
    const V even_a = at_a * (g[0] + aa * g[2]), even_b = at_b * (g[0] + bb * g[2]);
    p[0] = at_0 * g[0];
    p[1] = even_a + (at_a * a) * g[1];
    p[2] = even_a - (at_a * a) * g[1];
    p[3] = even_b + (at_b * b) * g[1];
    p[4] = even_b - (at_b * b) * g[1];
    p[5] = g[2];
  }
};

struct PointsToTile {
  static constexpr int inputs = patch, outputs = tile;
  template <class V>
  GESTALT_INLINE static void apply(const V* p, V* y) {
    const V even_a = p[1] + p[2], odd_a = p[1] - p[2], even_b = p[3] + p[4], odd_b = p[3] - p[4];
    y[0] = p[0] + even_a + even_b;
    y[1] = a * odd_a + b * odd_b;
    y[2] = aa * even_a + bb * even_b;
    y[3] = p[5] + (aa * a) * odd_a + (bb * b) * odd_b;
  }
};

/// The transpose of PointsToTile: its backward rule.
struct TileToPoints {
  static constexpr int inputs = tile, outputs = patch;
  template <class V>
  GESTALT_INLINE static void apply(const V* y, V* p) {
    const V even_a = y[0] + aa * y[2], odd_a = y[1] + aa * y[3], even_b = y[0] + bb * y[2], odd_b = y[1] + bb * y[3];
    p[0] = y[0];
    p[1] = even_a + a * odd_a;
    p[2] = even_a - a * odd_a;
    p[3] = even_b + b * odd_b;
    p[4] = even_b - b * odd_b;
    p[5] = y[3];
  }
};

/// The transpose of KernelToPoints.
struct PointsToKernel {
  static constexpr int inputs = patch, outputs = 3;
  template <class V>
  GESTALT_INLINE static void apply(const V* p, V* g) {
    const V even_a = at_a * (p[1] + p[2]), even_b = at_b * (p[3] + p[4]);
    g[0] = at_0 * p[0] + even_a + even_b;
    g[1] = (at_a * a) * (p[1] - p[2]) + (at_b * b) * (p[3] - p[4]);
    g[2] = p[5] + aa * even_a + bb * even_b;
  }
};

/// A square of vectors in memory, some of which may lie outside the image.
struct Square {
  Index corner, row_step, column_step;
  Range rows{0, patch}, columns{0, patch};  // that exist

  GESTALT_INLINE Index at(int row, int column) const { return corner + row * row_step + column * column_step; }
};

/// The square whose vectors lie `step` apart, row after row.
template <int Side>
Square even_square(Index corner, Index step) {
  return {corner, Side * step, step};
}

/// Applies a transform down the columns and then along the rows, for `channels` channels, a whole number of vectors.
/// What lies outside `in` counts as zero, and what lies outside `out` is dropped.
template <class Transform>
void transform(const float* from, const Square& given_in, float* to, const Square& given_out, Index channels,
               const Finish<float>& given_finish = {}) {
  vectorized([&]<class V>() GESTALT_INLINE {
    constexpr int inputs = Transform::inputs, outputs = Transform::outputs;
    const Square in = given_in, out = given_out;  // stores cannot change copies, so these stay in registers
    const Finish<float> finish = given_finish;
    const Index count = channels;
    for (Index c = 0; c < count; c += V::lanes) {
      const float* const source = from + c;
      float* const target = to + c;
      V half[outputs][inputs];
      for (int j = 0; j < inputs; ++j) {
        V column[inputs], result[outputs];
        const bool exists = in.columns.contains(j);
        GESTALT_UNROLL for (int i = 0; i < inputs; ++i) column[i] =
            exists && in.rows.contains(i) ? V::load(source + in.at(i, j)) : V(0.0F);
        Transform::apply(column, result);
        GESTALT_UNROLL for (int i = 0; i < outputs; ++i) half[i][j] = result[i];
      }
      for (int i = 0; i < outputs && i < out.rows.end; ++i) {
        V result[outputs];
        Transform::apply(half[i], result);
        GESTALT_UNROLL for (int j = 0; j < outputs; ++j) {
          if constexpr (outputs == tile) {
            if (j >= out.columns.end) break;
            if (finish.bias) result[j] += V::load(finish.bias + c);
            if (finish.residual) result[j] += V::load(finish.residual + c + out.at(i, j));
            if (finish.relu) result[j] = result[j].rectified();
          }
          result[j].store(target + out.at(i, j));
        }
      }
    }
  });
}

/// The 4x4 tiles that cover a convolution's output.
class Tiles {
 public:
  explicit Tiles(const Conv& conv)
      : conv_(conv), down_(ceil_div(conv.y.out, tile)), across_(ceil_div(conv.x.out, tile)) {}

  Index count() const { return conv_.batch * down_ * across_; }

  Square input_patch(Index i) const {
    return square(i, conv_.y.in, conv_.x.in, {conv_.y.padding, conv_.x.padding}, conv_.in_channels);
  }
  Square output_tile(Index i) const { return square(i, conv_.y.out, conv_.x.out, 0, conv_.out_channels); }

 private:
  Square square(Index i, Index height, Index width, Size2 padding, Index channels) const {
    const Index band = i / across_, image = band / down_;
    const Index top = (band - image * down_) * tile - padding.h, left = (i - band * across_) * tile - padding.w;
    return {((image * height + top) * width + left) * channels,
            width * channels,
            channels,
            {-top, height - top},
            {-left, width - left}};
  }

  Conv conv_;
  Index down_, across_;
};

/// Room for one matrix at each point. The extra cache line keeps the 36 of them out of the same cache sets.
inline Index point_step(Index rows, Index columns) { return rows * columns + 16; }

}  // namespace gestalt::kernels::cpu::winograd
