#pragma once

// A 3x3 convolution of a few vectors of channels, and its 2x2 max pool, for any list of pooling windows in one padded
// image. `corners` are the offsets of the 4x4 patches under them. All weights are packed for the direct method.

#include <gestalt/kernels/cpu/pool.hpp>
#include <gestalt/kernels/cpu/small_tiles.hpp>

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <vector>

namespace gestalt::kernels::cpu {

inline bool is_narrow(const Conv& conv, const Pool& pool) { return halves(pool) && small_tiles::applies(conv); }

/// Asks for some more of what the next image will need, so that it arrives while the processor is busy.
template <int Lines>
GESTALT_INLINE inline void fetch_ahead(std::uintptr_t& next) {
  GESTALT_UNROLL for (int line = 0; line < Lines; ++line, next += 64) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): it may run past the table's end, which a pointer may not
    __builtin_prefetch(reinterpret_cast<const void*>(next), 0, 2);
  }
}

/// A pooling window is one small tile.
class NarrowForward {
 public:
  NarrowForward(const Conv& conv, const PackedWeights& weights, const float* bias, bool relu)
      : conv_(conv), weights_(small_tiles::pack(weights, Pass::Forward)), bias_(bias), relu_(relu) {}

  /// `next` is where the next image's pixels begin.
  void run(const float* x, std::span<const Index> corners, float* y, Winner* winners, std::uintptr_t next) const {
    const Buffer<float> scratch(small_tiles::Kernel::scratch_values(weights_));
    vectorized([=, kernel = small_tiles::Kernel(weights_, scratch.data()), ins = conv_.in_channels,
                outs = conv_.out_channels, pitch = conv_.x.in * conv_.in_channels, bias = bias_,
                relu = relu_]<class V>() GESTALT_INLINE {
      const auto read = [&](Index window, Index channel, V* patch) GESTALT_INLINE {
        const float* const corner = x + corners[window] + channel;
        GESTALT_UNROLL for (Index i = 0; i < 16; ++i) patch[i] = V::load(corner + i / 4 * pitch + i % 4 * ins);
      };
      const auto pool = [&](Index window, Index channel, const V* sums) GESTALT_INLINE {
        Best<V> best{sums[0], 0.0F};
        GESTALT_UNROLL for (int i = 1; i < 4; ++i) best.consider(sums[i], static_cast<float>(i));
        if (bias != nullptr) best.value += V::load(bias + channel);
        best.store(relu, y + window * outs + channel, winners + window * outs + channel, V::lanes);
      };
      std::uintptr_t ahead = next;
      kernel.run<V>(std::ssize(corners), read, pool, [&]() GESTALT_INLINE { fetch_ahead<2>(ahead); });
    });
  }

 private:
  Conv conv_;
  PackedWeights weights_;
  const float* bias_;
  bool relu_;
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
      std::copy_n(weights->at(tap, out, in), lanes_, weights_.data() + own);
    });
  }

  /// Adds to dx. Either it or x, which only the weights' gradient needs, may be null. `next` is where the next
  /// image's pixels and their errors begin.
  void run(const float* x, std::span<const Index> corners, const float* dy, const Winner* winners, float* dx,
           std::array<std::uintptr_t, 2> next) const {
    const Index ins = conv_.in_channels, outs = conv_.out_channels, pitch = conv_.x.in * ins;
    vectorized(
        [=, w = weights_.data(), dw = sums_.data(), db = sums_.data() + conv_.weights()]<class V>() GESTALT_INLINE {
          Maps maps{x, dx, ins, pitch, next};
          for (Index first = 0; first < std::ssize(corners); first += together) {
            for (Index out = 0; out < outs; out += V::lanes) {
              Block<V> block;
              const V total = block.read(maps, corners.subspan(first, std::min(together, std::ssize(corners) - first)),
                                         dy + first * outs + out, winners + first * outs + out, outs);
              (V::load(db + out) + total).store(db + out);
              for (int lane = 0; lane < V::lanes; ++lane) {
                for (Index in = 0; block.passing[lane] != 0 && in < ins; in += V::lanes) {
                  const Index own = ((out + lane) * ins + in) * 9;
                  if (x != nullptr && dx != nullptr) {
                    block.template visit<true, true>(maps, lane, in, w + own, dw + own);
                  } else if (x != nullptr) {
                    block.template visit<true, false>(maps, lane, in, w + own, dw + own);
                  } else if (dx != nullptr) {
                    block.template visit<false, true>(maps, lane, in, w + own, dw + own);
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

  struct Maps {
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
    GESTALT_INLINE V read(const Maps& maps, std::span<const Index> windows, const float* dy, const Winner* winners,
                          Index outs) {
      const V across = static_cast<float>(maps.ins), down = static_cast<float>(maps.pitch);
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
    GESTALT_INLINE void visit(Maps& maps, int lane, Index in, const float* weights, float* sums) const {
      V w[9], dw[9];
      GESTALT_UNROLL for (int tap = 0; tap < 9; ++tap) {
        if constexpr (ToInput) w[tap] = V::load(weights + tap * V::lanes);
        dw[tap] = 0.0F;
      }
      fetch_ahead<8>(maps.next[0]), fetch_ahead<8>(maps.next[1]);
      const Index across = maps.ins, down = maps.pitch;
      for (std::uint64_t left = passing[lane]; left != 0; left &= left - 1) {
        const Index window = __builtin_ctzll(left), corner = corners[window] + shifts[window][lane] + in;
        const V error = errors[window].v[lane];
        const float* x = ToWeights ? maps.x + corner : nullptr;
        float* dx = ToInput ? maps.dx + corner : nullptr;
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
