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

/// Memory that the next image will need. Asked for a line at a time, it arrives while the processor is busy.
struct Upcoming {
  const float *next = nullptr, *end = nullptr;

  GESTALT_INLINE void fetch_line() {
    __builtin_prefetch(next, 0, 2);
    next += next < end ? 16 : 0;
  }
};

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

  void run(const float* x, std::span<const Index> corners, float* y, Winner* winners, Upcoming upcoming) const {
    const Buffer<float> patches(16 * most_windows * layer_.ins);
    vectorized([=, layer = layer_, patches = patches.data()]<class V>() GESTALT_INLINE {
      // As many sums as the registers hold. One vector of outputs needs a load for each product; two share theirs.
      Upcoming ahead = upcoming;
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
                                    Winner* winners, Upcoming& ahead) {
    V products[Windows][Vectors][17];  // 17, or they would all share a few sets of the cache
    for (int point = 0; point < 16; ++point) {
      GESTALT_UNROLL for (int line = 0; line < 3; ++line) ahead.fetch_line();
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

  /// Adds to dx. Either it or x, which only the weights' gradient needs, may be null.
  void run(const float* x, std::span<const Index> corners, const float* dy, const Winner* winners, float* dx,
           std::array<Upcoming, 2> upcoming) const {
    const Index ins = conv_.in_channels, outs = conv_.out_channels, pitch = conv_.x.in * ins;
    vectorized([=, w = weights_.data(), dw = sums_.data(), db = sums_.data() + conv_.weights()]<class V>()
                   GESTALT_INLINE {
                     std::array<Upcoming, 2> ahead = upcoming;
                     const Index shifts[] = {0, ins, pitch, pitch + ins};
                     for (Index first = 0; first < std::ssize(corners); first += together) {
                       const Index count = std::min(together, std::ssize(corners) - first);
                       for (Index out = 0; out < outs; out += V::lanes) {
                         const Block block{corners.data() + first, shifts, dy + first * outs + out,
                                           winners + first * outs + out, outs};
                         const std::array<std::uint64_t, V::lanes> passing = find_passing<V>(block, count, db + out);
                         for (int lane = 0; lane < V::lanes; ++lane) {
                           if (passing[lane] == 0) continue;
                           for (Index in = 0; in < ins; in += V::lanes) {
                             const Index own = ((out + lane) * ins + in) * 9;
                             const Channel channel{passing[lane], lane, in, ins, pitch, w + own, dw + own};
                             if (x != nullptr && dx != nullptr) {
                               visit_winners<V, true, true>(block, channel, x, dx, ahead);
                             } else if (x != nullptr) {
                               visit_winners<V, true, false>(block, channel, x, dx, ahead);
                             } else if (dx != nullptr) {
                               visit_winners<V, false, true>(block, channel, x, dx, ahead);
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

  /// Some windows, and one vector of their output channels.
  struct Block {
    const Index *corners, *shifts;
    const float* dy;
    const Winner* winners;
    Index outs;
  };

  /// One output channel of a block, and one vector of inputs.
  struct Channel {
    std::uint64_t passing;
    Index lane, in, ins, pitch;
    const float* w;
    float* dw;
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

  /// For each channel, a bit for each window that passes error back. A float holds 24 of them exactly.
  template <class V>
  GESTALT_INLINE static std::array<std::uint64_t, V::lanes> find_passing(const Block& block, Index count, float* db) {
    std::array<std::uint64_t, V::lanes> passing{};
    V total = 0.0F;
    for (Index first = 0; first < count; first += 24) {
      V bits = 0.0F, bit = 1.0F;
      for (Index i = first; i < std::min(first + 24, count); ++i, bit += bit) {
        __builtin_prefetch(block.dy + (i + together) * block.outs);
        __builtin_prefetch(block.winners + (i + together) * block.outs);
        const V winner = WinnerLanes<V>::load(block.winners + i * block.outs, V::lanes);
        const V error = if_less(winner, 4.0F, V::load(block.dy + i * block.outs), 0.0F);
        total += error;
        bits += if_equal(error, 0.0F, 0.0F, bit);
      }
      for (int lane = 0; lane < V::lanes; ++lane)
        passing[lane] |= std::uint64_t{static_cast<std::uint32_t>(bits.v[lane])} << first;
    }
    (V::load(db) + total).store(db);
    return passing;
  }

  template <class V, bool ToWeights, bool ToInput>
  GESTALT_INLINE static void visit_winners(const Block& block, const Channel& channel, const float* x, float* dx,
                                           std::array<Upcoming, 2>& ahead) {
    V w[9], dw[9];
    GESTALT_UNROLL for (int tap = 0; tap < 9; ++tap) {
      if constexpr (ToInput) w[tap] = V::load(channel.w + tap * V::lanes);
      dw[tap] = 0.0F;
    }
    for (std::uint64_t left = channel.passing; left != 0; left &= left - 1) {
      const Index window = __builtin_ctzll(left), at = window * block.outs + channel.lane;
      const Index corner = block.corners[window] + block.shifts[block.winners[at]] + channel.in;
      const V error = block.dy[at];
      ahead[0].fetch_line(), ahead[1].fetch_line();
      GESTALT_UNROLL for (int tap = 0; tap < 9; ++tap) {
        const Index place = corner + tap / 3 * channel.pitch + tap % 3 * channel.ins;
        if constexpr (ToWeights) dw[tap].add_product(error, V::load(x + place));
        if constexpr (ToInput) {
          V sum = V::load(dx + place);
          sum.add_product(error, w[tap]);
          sum.store(dx + place);
        }
      }
    }
    if constexpr (ToWeights) {
      GESTALT_UNROLL for (int tap = 0; tap < 9; ++tap)(V::load(channel.dw + tap * V::lanes) + dw[tap])
          .store(channel.dw + tap * V::lanes);
    }
  }

  Conv conv_;
  Index lanes_ = active_lanes();
  Buffer<float> weights_, sums_;  // [output][vector of inputs][tap][lane]; the sums end with the bias's
};

}  // namespace gestalt::kernels::cpu
