#pragma once

// A 3x3 convolution of a few vectors of channels, and its 2x2 max pool, for any list of pooling windows in one padded
// image. `corners` are the offsets of the 4x4 patches under them. All weights are packed for the direct method.

#include <gestalt/kernels/cpu/pack.hpp>
#include <gestalt/kernels/cpu/pool.hpp>

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <vector>

namespace gestalt::kernels::cpu {

inline bool is_narrow(const Conv& conv, const Pool& pool) {
  const auto fits = [](const Slide& slide) { return slide.kernel == 3 && slide.stride == 1 && slide.dilation == 1; };
  return halves(pool) && fits(conv.y) && fits(conv.x) && conv.groups == 1 && conv.in_channels % active_lanes() == 0 &&
         conv.out_channels % active_lanes() == 0;
}

/// Asks for some more of what the next image will need, so that it arrives while the processor is busy.
template <int Lines>
GESTALT_INLINE inline void fetch_ahead(std::uintptr_t& next) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): it may run past the table's end, which a pointer may not
  GESTALT_UNROLL for (int line = 0; line < Lines; ++line, next += 64)
      __builtin_prefetch(reinterpret_cast<const void*>(next), 0, 2);
}

/// The packed weights from one source channel and tap to the targets that begin at `target`.
inline const float* packed_at(const PackedWeights& weights, Index tap, Index source, Index target) {
  const Index panel = target / weights.panels.first(1);
  return weights.panel(0, panel) + (tap * weights.sources + source) * weights.panels.pitch(panel) + target -
         weights.panels.first(panel);
}

/// A window is one tile of Winograd's F(2,3), which needs 16 products for 36. Where a patch is flat, all its
/// differences are exactly zero, so outputs that should tie do.
class NarrowForward {
 public:
  NarrowForward(const Conv& conv, const PackedWeights& weights, const float* bias, bool relu)
      : points_(16 * conv.in_channels * conv.out_channels),
        layer_{points_.data(), bias, conv.in_channels, conv.out_channels, conv.x.in * conv.in_channels, relu} {
    vectorized([&]<class V>() GESTALT_INLINE {
      const auto spread = [](const V* g, int step, V* to) GESTALT_INLINE {
        to[0] = g[0], to[3 * step] = g[2 * step];
        to[step] = (g[0] + g[2 * step] + g[step]) * 0.5F, to[2 * step] = (g[0] + g[2 * step] - g[step]) * 0.5F;
      };
      for (Index in = 0; in < layer_.ins; ++in) {
        for (Index out = 0; out < layer_.outs; out += V::lanes) {
          V taps[12], rows[16], points[16];
          for (int tap = 0; tap < 9; ++tap) taps[tap / 3 * 4 + tap % 3] = V::load(packed_at(weights, tap, in, out));
          for (int i = 0; i < 3; ++i) spread(taps + i, 4, rows + i);
          for (int i = 0; i < 16; i += 4) spread(rows + i, 1, points + i);
          for (int i = 0; i < 16; ++i)
            points[i].store(points_.data() + (out * 16 + i * V::lanes) * layer_.ins + in * V::lanes);
        }
      }
    });
  }

  void run(const float* x, std::span<const Index> corners, float* y, Winner* winners, std::uintptr_t next) const {
    const Buffer<float> patches(16 * most_windows * layer_.ins);
    vectorized([=, layer = layer_, patches = patches.data()]<class V>() GESTALT_INLINE {
      // As many sums as the registers hold. One vector of outputs needs a load for each product; two share theirs.
      std::uintptr_t ahead = next;
      constexpr int together = V::lanes == 16 ? most_windows : most_windows / 2;
      for (Index first = 0; first < std::ssize(corners); first += together) {
        const Index count = std::min<Index>(together, std::ssize(corners) - first), at = first * layer.outs;
        for (Index i = 0; i < together; ++i)
          to_points<V, together>(layer, x + corners[first + std::min(i, count - 1)], patches + i * V::lanes);
        Index out = 0;
        for (; out + 2 * V::lanes <= layer.outs; out += 2 * V::lanes)
          finish<V, together, 2>(layer, patches, out, count, y + at, winners + at, ahead);
        if (out < layer.outs) finish<V, together, 1>(layer, patches, out, count, y + at, winners + at, ahead);
      }
    });
  }

 private:
  static constexpr int most_windows = 12;

  struct Layer {
    const float* weights;  // [vector of outputs][point][input][lane]
    const float* bias;
    Index ins, outs, pitch;
    bool relu;
  };

  /// Writes one window's share of [vector of inputs][point][window][lane].
  template <class V, int Windows>
  GESTALT_INLINE static void to_points(const Layer& layer, const float* patch, float* to) {
    const auto differences = [](V* d, int step) GESTALT_INLINE {
      const V second = d[step], third = d[2 * step];
      d[0] = d[0] - third, d[step] = second + third, d[2 * step] = third - second, d[3 * step] = second - d[3 * step];
    };
    for (Index in = 0; in < layer.ins; in += V::lanes) {
      V d[16];
      GESTALT_UNROLL for (int i = 0; i < 16; ++i) d[i] = V::load(patch + i / 4 * layer.pitch + i % 4 * layer.ins + in);
      GESTALT_UNROLL for (int i = 0; i < 4; ++i) differences(d + i, 4);
      GESTALT_UNROLL for (int i = 0; i < 16; i += 4) differences(d + i, 1);
      GESTALT_UNROLL for (int i = 0; i < 16; ++i) d[i].store(to + (in * 16 + i * V::lanes) * Windows);
    }
  }

  template <class V, int Windows, int Vectors>
  GESTALT_INLINE static void finish(const Layer& layer, const float* patches, Index out, Index count, float* y,
                                    Winner* winners, std::uintptr_t& ahead) {
    V products[Windows][Vectors][17];  // 17, or they would all share a few sets of the cache
    for (int point = 0; point < 16; ++point) {
      fetch_ahead<2>(ahead);
      V sums[Windows][Vectors];
      GESTALT_UNROLL for (int i = 0; i < Windows * Vectors; ++i) sums[i / Vectors][i % Vectors] = 0.0F;
      const float* w = layer.weights + (out * 16 + point * V::lanes) * layer.ins;
      for (Index in = 0; in < layer.ins; in += V::lanes) {
        const float* const d = patches + (in * 16 + point * V::lanes) * Windows;
        _Pragma("GCC unroll 2") for (int k = 0; k < V::lanes; ++k, w += V::lanes) {
          V weight[Vectors];
          GESTALT_UNROLL for (int v = 0; v < Vectors; ++v) weight[v] = V::load(w + v * 16 * V::lanes * layer.ins);
          GESTALT_UNROLL for (int i = 0; i < Windows * Vectors; ++i) sums[i / Vectors][i % Vectors].add_product(
              d[i / Vectors * V::lanes + k], weight[i % Vectors]);
        }
      }
      GESTALT_UNROLL for (int i = 0; i < Windows * Vectors; ++i) products[i / Vectors][i % Vectors][point] =
          sums[i / Vectors][i % Vectors];
    }
    for (Index window = 0; window < count; ++window) {
      for (int v = 0; v < Vectors; ++v) {
        const V* const m = products[window][v];
        V rows[2][4];
        GESTALT_UNROLL for (int i = 0; i < 4; ++i) rows[0][i] = m[i] + m[4 + i] + m[8 + i],
                                                   rows[1][i] = m[4 + i] - m[8 + i] - m[12 + i];
        Best<V> best{rows[0][0] + rows[0][1] + rows[0][2], 0.0F};
        best.consider(rows[0][1] - rows[0][2] - rows[0][3], 1);
        best.consider(rows[1][0] + rows[1][1] + rows[1][2], 2);
        best.consider(rows[1][1] - rows[1][2] - rows[1][3], 3);
        const Index channel = out + v * V::lanes, at = window * layer.outs + channel;
        if (layer.bias != nullptr) best.value += V::load(layer.bias + channel);
        best.store(layer.relu, y + at, winners + at, V::lanes);
      }
    }
  }

  Buffer<float> points_;
  Layer layer_;
};

/// Error goes back through one pixel of a window's four, or after ReLU through none, so this visits only those.
/// One output channel's weights and their gradients stay in registers while its winners pass by.
class NarrowBackward {
 public:
  /// Without weights there will be no dx.
  NarrowBackward(const Conv& conv, const PackedWeights* weights)
      : conv_(conv), weights_(conv.weights()), sums_(conv.weights() + conv.out_channels) {
    std::fill_n(sums_.data(), conv.weights() + conv.out_channels, 0.0F);
    if (weights == nullptr) return;
    for_each_weight_vector([&](Index out, Index in, Index tap, Index own) {
      std::copy_n(packed_at(*weights, tap, out, in), lanes_, weights_.data() + own);
    });
  }

  /// Adds to dx. Either it or x, which only the weights' gradient needs, may be null. `next` is where the next
  /// image's pixels and their errors begin.
  void run(const float* x, std::span<const Index> corners, const float* dy, const Winner* winners, float* dx,
           std::array<std::uintptr_t, 2> next) const {
    const Index ins = conv_.in_channels, outs = conv_.out_channels, pitch = conv_.x.in * ins;
    vectorized(
        [=, w = weights_.data(), dw = sums_.data(), db = sums_.data() + conv_.weights()]<class V>() GESTALT_INLINE {
          Pass pass{x, dx, ins, pitch, next};
          for (Index first = 0; first < std::ssize(corners); first += together) {
            for (Index out = 0; out < outs; out += V::lanes) {
              Block<V> block;
              const V total = block.read(pass, corners.subspan(first, std::min(together, std::ssize(corners) - first)),
                                         dy + first * outs + out, winners + first * outs + out, outs);
              (V::load(db + out) + total).store(db + out);
              for (int lane = 0; lane < V::lanes; ++lane) {
                for (Index in = 0; block.passing[lane] != 0 && in < ins; in += V::lanes) {
                  const Index own = ((out + lane) * ins + in) * 9;
                  if (x != nullptr && dx != nullptr) {
                    block.template visit<true, true>(pass, lane, in, w + own, dw + own);
                  } else if (x != nullptr) {
                    block.template visit<true, false>(pass, lane, in, w + own, dw + own);
                  } else if (dx != nullptr) {
                    block.template visit<false, true>(pass, lane, in, w + own, dw + own);
                  }
                }
              }
            }
          }
        });
  }

  /// The weights' gradient in PyTorch's order, and then the bias's.
  void write_sums(float* to) const {
    for_each_weight_vector([&](Index out, Index in, Index tap, Index own) {
      for (Index i = 0; i < lanes_; ++i) to[(out * conv_.in_channels + in + i) * 9 + tap] = sums_.data()[own + i];
    });
    std::copy_n(sums_.data() + conv_.weights(), conv_.out_channels, to + conv_.weights());
  }

 private:
  /// So many windows' patches and errors fit the first-level cache.
  static constexpr Index together = 48;

  struct Pass {
    const float* x;
    float* dx;
    Index ins, pitch;
    std::array<std::uintptr_t, 2> next;
  };

  /// Some windows, and one vector of their output channels.
  template <class V>
  struct Block {
    /// For each channel, a bit for each window that passes error back.
    std::uint64_t passing[V::lanes];
    V errors[together];
    typename WinnerLanes<V>::Wide shifts[together];  // from the window's corner to its winner's
    Index corners[together];

    /// Returns each channel's sum of errors.
    GESTALT_INLINE V read(const Pass& pass, std::span<const Index> windows, const float* dy, const Winner* winners,
                          Index outs) {
      const V across = static_cast<float>(pass.ins), down = static_cast<float>(pass.pitch);
      V total = 0.0F;
      for (Index first = 0; first < std::ssize(windows); first += 24) {  // a float holds 24 bits exactly
        V bits = 0.0F, bit = 1.0F;
        for (Index i = first; i < std::min(first + 24, std::ssize(windows)); ++i, bit += bit) {
          __builtin_prefetch(dy + (i + together) * outs), __builtin_prefetch(winners + (i + together) * outs);
          const V winner = WinnerLanes<V>::load(winners + i * outs, V::lanes);
          const V shift = if_less(winner, 2.0F, winner * across, if_equal(winner, 2.0F, down, down + across));
          errors[i] = if_less(winner, 4.0F, V::load(dy + i * outs), 0.0F);
          shifts[i] = __builtin_convertvector(shift.v, typename WinnerLanes<V>::Wide);
          corners[i] = windows[i];
          total += errors[i];
          bits += if_equal(errors[i], 0.0F, 0.0F, bit);
        }
        for (int lane = 0; lane < V::lanes; ++lane)
          passing[lane] = (first > 0 ? passing[lane] : 0) | std::uint64_t{static_cast<std::uint32_t>(bits.v[lane])}
                                                                << first;
      }
      return total;
    }

    /// Takes one output channel back to one vector of inputs.
    template <bool ToWeights, bool ToInput>
    GESTALT_INLINE void visit(Pass& pass, int lane, Index in, const float* weights, float* sums) const {
      V w[9], dw[9];
      GESTALT_UNROLL for (int tap = 0; tap < 9; ++tap) {
        if constexpr (ToInput) w[tap] = V::load(weights + tap * V::lanes);
        dw[tap] = 0.0F;
      }
      fetch_ahead<8>(pass.next[0]), fetch_ahead<8>(pass.next[1]);
      const Index across = pass.ins, down = pass.pitch;
      for (std::uint64_t left = passing[lane]; left != 0; left &= left - 1) {
        const Index window = __builtin_ctzll(left), corner = corners[window] + shifts[window][lane] + in;
        const V error = errors[window].v[lane];
        const float* x = ToWeights ? pass.x + corner : nullptr;
        float* dx = ToInput ? pass.dx + corner : nullptr;
        GESTALT_UNROLL for (int tap = 0; tap < 9; ++tap) {
          if (tap % 3 == 0) {
            if (tap > 0) x += ToWeights ? down : 0, dx += ToInput ? down : 0;
            asm("" : "+r"(x), "+r"(dx));  // or g++ works out all 18 addresses apart
          }
          if constexpr (ToWeights) dw[tap].add_product(error, V::load(x + tap % 3 * across));
          if constexpr (ToInput) {
            V sum = V::load(dx + tap % 3 * across);
            sum.add_product(error, w[tap]);
            sum.store(dx + tap % 3 * across);
          }
        }
      }
      if constexpr (ToWeights) {
        GESTALT_UNROLL for (int tap = 0; tap < 9; ++tap)(V::load(sums + tap * V::lanes) + dw[tap])
            .store(sums + tap * V::lanes);
      }
    }
  };

  template <class Visit>
  void for_each_weight_vector(const Visit& visit) const {
    Index own = 0;
    for (Index out = 0; out < conv_.out_channels; ++out) {
      for (Index in = 0; in < conv_.in_channels; in += lanes_) {
        for (Index tap = 0; tap < 9; ++tap, own += lanes_) visit(out, in, tap, own);
      }
    }
  }

  Conv conv_;
  Index lanes_ = active_lanes();
  Buffer<float> weights_, sums_;  // [output][vector of inputs][tap][lane]; the sums end with the bias's
};

}  // namespace gestalt::kernels::cpu
