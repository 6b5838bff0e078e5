#pragma once

// A first layer and its 2x2 max pool. With one to four input channels a sum has so few terms that storing it costs
// as much as computing it, so here a window's four sums meet in registers, and the map is never written at all.

#include <gestalt/kernels/cpu/conv_weight_grad.hpp>
#include <gestalt/kernels/cpu/pack.hpp>
#include <gestalt/kernels/cpu/pool.hpp>

#include <algorithm>
#include <span>
#include <vector>

namespace gestalt::kernels::cpu {

class ThinConvPool {
 public:
  static bool applies(const Conv& conv, const Pool& pool) {
    return halves(pool) && conv.groups == 1 && conv.in_channels <= 4 && conv.in_channels * conv.taps() <= 32;
  }

  ThinConvPool(const Conv& conv, const Pool& pool, const float* x) : conv_(conv), x_(x), listed_(pool.out_pixels()) {
    const auto overhangs = [](const Slide& slide) { return slide.terms() < slide.out * slide.kernel; };
    if (overhangs(conv.y) || overhangs(conv.x)) x_ = (padded_ = write_out_padding(conv_, x)).data();
    down_ = offset_of(conv.y.stride, 0), across_ = offset_of(0, conv.x.stride);
    for (Index image = 0; image < pool.batch; ++image) {
      for (Index row = 0; row < pool.y.out; ++row) {
        const Index first = offset_of(image * conv_.y.in, 0) + 2 * row * down_;
        for (Index column = 0; column < pool.x.out; ++column) listed_.data()[windows_++] = first + 2 * column * across_;
      }
    }
  }

  /// For some windows of one image, which needs no padding. `corners` are the offsets of their first inputs.
  ThinConvPool(const Conv& conv, const float* x, std::span<const Index> corners)
      : conv_(conv),
        x_(x),
        corners_(corners.data()),
        windows_(std::ssize(corners)),
        down_(offset_of(conv.y.stride, 0)),
        across_(offset_of(0, conv.x.stride)) {}

  /// The weights are packed for the direct method.
  void forward(const PackedWeights& weights, const float* bias, bool relu, float* y, Winner* winners) const {
    std::vector<Index> terms;
    for (Index tap = 0; tap < conv_.taps(); ++tap) {
      for (Index in = 0; in < conv_.in_channels; ++in) terms.push_back(term_offset(in, tap));
    }
    parallel_ranges(windows_, windows_per_task, [&](Index first, Index end) {
      for (Index panel = 0; panel < weights.panels.count(); ++panel) {
        vectorized([=, at = layout(), terms = std::span(terms), b = weights.panel(0, panel),
                    pitch = weights.panels.pitch(panel), channel = weights.panels.first(panel),
                    columns = weights.panels.columns(panel)]<class V>() GESTALT_INLINE {
          for (Index window = first; window < end; ++window) {
            for_each_vector<V>(columns, [&](Index c, Index width) GESTALT_INLINE {
              const V start = bias ? V::load(bias + channel + c, width) : V(0.0F);
              V sums[4] = {start, start, start, start};
              const float* w = b + c;
              for (const Index term : terms) {
                const V weight = V::load(std::exchange(w, w + pitch));
                GESTALT_UNROLL for (int i = 0; i < 4; ++i) sums[i].add_product(at.input(window, term, i), weight);
              }
              Best<V> best{sums[0], 0.0F};
              GESTALT_UNROLL for (int i = 1; i < 4; ++i) best.consider(sums[i], static_cast<float>(i));
              const Index out = window * at.outs + channel + c;
              best.store(relu, y + out, winners + out, width);
            });
          }
        });
      }
    });
  }

  void weight_grad(const float* dy, const Winner* winners, float* dw, float* db) const {
    constexpr int together = 9;
    const Index count = conv_.in_channels * conv_.taps(), rounded = round_up(count, together),
                outs = conv_.out_channels;
    std::vector<Index> terms(rounded);
    for (Index i = 0; i < count; ++i) terms[i] = term_offset(i / conv_.taps(), i % conv_.taps());
    const Index parts = ceil_div(windows_, windows_per_task), size = (rounded + 1) * outs;  // the bias comes last
    const Buffer<float> all_sums(parts * size);
    parallel_ranges(windows_, windows_per_task, [&](Index first, Index end) {
      float* const to = all_sums.data() + first / windows_per_task * size;
      vectorized([=, at = layout(), terms = terms.data()]<class V>() GESTALT_INLINE {
        for (Index term = 0; term < rounded; term += together) {
          for_each_vector<V>(outs, [&](Index c, Index width) GESTALT_INLINE {
            V sums[together], passed = 0.0F;
            GESTALT_UNROLL for (V& sum : sums) sum = 0.0F;
            for (Index window = first; window < end; ++window) {
              const V error = V::load(dy + window * outs + c, width);
              const V winner = WinnerLanes<V>::load(winners + window * outs + c, width);
              passed += if_less(winner, 4.0F, error, 0.0F);
              GESTALT_UNROLL for (int i = 0; i < 4; ++i) {
                const V own = if_equal(winner, static_cast<float>(i), error, 0.0F);
                GESTALT_UNROLL for (int t = 0; t < together; ++t) sums[t].add_product(
                    at.input(window, terms[term + t], i), own);
              }
            }
            GESTALT_UNROLL for (int t = 0; t < together; ++t) sums[t].store(to + (term + t) * outs + c, width);
            passed.store(to + rounded * outs + c, width);
          });
        }
      });
    });
    sum_parts(all_sums.data(), parts, size, all_sums.data());
    transpose_weights(conv_, all_sums.data(), dw);
    std::copy_n(all_sums.data() + rounded * outs, outs, db);
  }

 private:
  static constexpr Index windows_per_task = 256;

  /// What a kernel takes with it.
  struct Layout {
    const float* x;
    const Index* corners;
    Index down, across, outs;

    /// What one term reads for one of a window's four pixels.
    GESTALT_INLINE float input(Index window, Index term, int pixel) const {
      const float* first = x + corners[window] + pixel / 2 * down + pixel % 2 * across;
      asm("" : "+r"(first));  // or g++ works out all 36 addresses apart
      return first[term];
    }
  };

  Layout layout() const { return {x_, corners_, down_, across_, conv_.out_channels}; }
  Index offset_of(Index row, Index column) const { return (row * conv_.x.in + column) * conv_.in_channels; }
  Index term_offset(Index channel, Index tap) const {
    return offset_of(tap / conv_.x.kernel * conv_.y.dilation, tap % conv_.x.kernel * conv_.x.dilation) + channel;
  }

  Conv conv_;  // without padding
  const float* x_;
  Buffer<float> padded_;
  Buffer<Index> listed_;
  const Index* corners_ = listed_.data();
  Index windows_ = 0, down_, across_;
};

}  // namespace gestalt::kernels::cpu
