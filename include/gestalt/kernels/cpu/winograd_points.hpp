#pragma once

// Winograd's minimal filtering (Lavin and Gray 2016), along one axis. Convolving is multiplying polynomials, and
// polynomials multiply point by point: so evaluate a patch and a kernel at a few points, multiply there, and
// interpolate a tile of four outputs. With three taps, that takes 6 multiplications for 12, and in two dimensions 36
// for 144. With two taps it takes 25 for 64.
//
// A transform's transpose, which is its backward rule, has its name turned round: TileToPoints for PointsToTile.

#include <gestalt/kernels/cpu/vec.hpp>

namespace gestalt::kernels::cpu::winograd {

inline constexpr int tile = 4;

template <int Inputs, int Outputs>
struct Transform {
  static constexpr int inputs = Inputs, outputs = Outputs;
};

/// The points are 0, a, -a, b, -b and infinity. These round less than the usual 1 and 2.
struct ThreeTaps {
  static constexpr int taps = 3, patch = 6;
  static constexpr float a = 0.625F, b = 1.5F, aa = a * a, bb = b * b;
  static constexpr float at_0 = 1 / (aa * bb), at_a = 1 / (2 * aa * (aa - bb)), at_b = 1 / (2 * bb * (bb - aa));

  struct PatchToPoints : Transform<patch, patch> {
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

  struct KernelToPoints : Transform<taps, patch> {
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

  struct PointsToTile : Transform<patch, tile> {
    template <class V>
    GESTALT_INLINE static void apply(const V* p, V* y) {
      const V even_a = p[1] + p[2], odd_a = p[1] - p[2], even_b = p[3] + p[4], odd_b = p[3] - p[4];
      y[0] = p[0] + even_a + even_b;
      y[1] = a * odd_a + b * odd_b;
      y[2] = aa * even_a + bb * even_b;
      y[3] = p[5] + (aa * a) * odd_a + (bb * b) * odd_b;
    }
  };

  struct TileToPoints : Transform<tile, patch> {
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

  struct PointsToKernel : Transform<patch, taps> {
    template <class V>
    GESTALT_INLINE static void apply(const V* p, V* g) {
      const V even_a = at_a * (p[1] + p[2]), even_b = at_b * (p[3] + p[4]);
      g[0] = at_0 * p[0] + even_a + even_b;
      g[1] = (at_a * a) * (p[1] - p[2]) + (at_b * b) * (p[3] - p[4]);
      g[2] = p[5] + aa * even_a + bb * even_b;
    }
  };

  struct PointsToPatch : Transform<patch, patch> {
    template <class V>
    GESTALT_INLINE static void apply(const V* p, V* d) {
      const V even_a = p[0] + p[1] + p[2], odd_a = a * (p[1] - p[2]) - aa * p[5];
      const V even_b = p[3] + p[4], odd_b = b * (p[3] - p[4]);
      d[0] = (aa * bb) * p[0];
      d[1] = -bb * odd_a - aa * odd_b;
      d[2] = -bb * even_a - aa * (even_b + p[0]);
      d[3] = odd_a + odd_b - bb * p[5];
      d[4] = even_a + even_b;
      d[5] = p[5];
    }
  };
};

/// The points are 0, 1, -1, c and infinity.
struct TwoTaps {
  static constexpr int taps = 2, patch = 5;
  static constexpr float c = 0.5F;
  static constexpr float at_0 = 1 / c, at_plus = 1 / (2 - 2 * c), at_minus = -1 / (2 + 2 * c),
                         at_c = 1 / (c * c * c - c);

  struct PatchToPoints : Transform<patch, patch> {
    template <class V>
    GESTALT_INLINE static void apply(const V* d, V* p) {
      const V odd = d[3] - d[1], high = d[3] - c * d[2], low = d[2] - c * d[1];
      p[0] = odd - c * (d[2] - d[0]);
      p[1] = high + low;
      p[2] = high - low;
      p[3] = odd;
      p[4] = d[4] - d[2] - c * odd;
    }
  };

  struct KernelToPoints : Transform<taps, patch> {
    template <class V>
    GESTALT_INLINE static void apply(const V* g, V* p) {
      p[0] = at_0 * g[0];
      p[1] = at_plus * (g[0] + g[1]);
      p[2] = at_minus * (g[0] - g[1]);
      p[3] = at_c * (g[0] + c * g[1]);
      p[4] = g[1];
    }
  };

  struct PointsToTile : Transform<patch, tile> {
    template <class V>
    GESTALT_INLINE static void apply(const V* p, V* y) {
      const V even = p[1] + p[2], odd = p[1] - p[2];
      y[0] = p[0] + even + p[3];
      y[1] = odd + c * p[3];
      y[2] = even + (c * c) * p[3];
      y[3] = p[4] + odd + (c * c * c) * p[3];
    }
  };

  struct TileToPoints : Transform<tile, patch> {
    template <class V>
    GESTALT_INLINE static void apply(const V* y, V* p) {
      const V even = y[0] + y[2], odd = y[1] + y[3];
      p[0] = y[0];
      p[1] = even + odd;
      p[2] = even - odd;
      p[3] = y[0] + c * (y[1] + c * (y[2] + c * y[3]));
      p[4] = y[3];
    }
  };

  struct PointsToKernel : Transform<patch, taps> {
    template <class V>
    GESTALT_INLINE static void apply(const V* p, V* g) {
      const V plus = at_plus * p[1], minus = at_minus * p[2];
      g[0] = at_0 * p[0] + plus + minus + at_c * p[3];
      g[1] = p[4] + plus - minus + (at_c * c) * p[3];
    }
  };
};

}  // namespace gestalt::kernels::cpu::winograd
