#pragma once

// Pooling in float32, a vector of channels at a time.

#include <gestalt/kernels/cpu/regions.hpp>
#include <gestalt/kernels/cpu/vec.hpp>

#include <cstring>
#include <limits>

namespace gestalt::kernels::cpu {

/// Tap numbers travel as floats, which lets one comparison choose both a value and its tap.
template <class V>
struct WinnerLanes {
  using Wide = typename NativeOf<int, V::lanes>::Aligned;
  using Narrow = typename NativeOf<Winner, V::lanes>::Aligned;

  GESTALT_INLINE static void store(const V& taps, Winner* to, Index count) {
    const Narrow narrow = __builtin_convertvector(__builtin_convertvector(taps.v, Wide), Narrow);
    if (count >= V::lanes) {
      std::memcpy(to, &narrow, sizeof(narrow));
    } else {
      native::store_some(to, Narrow(narrow), static_cast<int>(count));
    }
  }

  GESTALT_INLINE static V load(const Winner* from, Index count) {
    Narrow narrow;
    if (count >= V::lanes) {
      std::memcpy(&narrow, from, sizeof(narrow));
    } else {
      native::load_some(narrow, from, static_cast<int>(count));
    }
    return __builtin_convertvector(__builtin_convertvector(narrow, Wide), typename V::Native);
  }
};

inline void max_pool(const Pool& pool, const float* x, bool relu, float* y, Winner* winners) {
  for_each_target(forward_stencil(pool), pool.channels, [=]<class V>(const Target& target) GESTALT_INLINE {
    V best = -std::numeric_limits<float>::infinity(), winner = target.taps[0].number;
    for (const Tap& tap : target.taps) {
      const V value = V::load(x + target.source + tap.source, target.width);
      winner = if_equal(value, value, if_less(best, value, tap.number, winner), tap.number);  // only NaN is unequal
      best = if_equal(value, value, if_less(best, value, value, best), value);
    }
    if (relu) {
      winner = if_at_most(best, 0.0F, static_cast<float>(no_winner), winner);
      best = best.rectified();
    }
    best.store(y + target.offset, target.width);
    WinnerLanes<V>::store(winner, winners + target.offset, target.width);
  });
}

inline void max_pool_grad(const Pool& pool, const float* dy, const Winner* winners, float* dx) {
  for_each_target(backward_stencil(pool), pool.channels, [=]<class V>(const Target& target) GESTALT_INLINE {
    V sum = 0.0F;
    for (const Tap& tap : target.taps) {
      const Index output = target.source + tap.source;
      const V winner = WinnerLanes<V>::load(winners + output, target.width);
      sum += if_equal(winner, tap.number, V::load(dy + output, target.width), 0.0F);
    }
    sum.store(dx + target.offset, target.width);
  });
}

/// Average pooling and its gradient are the same sum, over opposite stencils.
inline void average(const Stencil& stencil, const Pool& pool, const float* from, float* to) {
  const float share = 1 / static_cast<float>(pool.taps());
  for_each_target(stencil, pool.channels, [=]<class V>(const Target& target) GESTALT_INLINE {
    V sum = 0.0F, part = 0.0F;
    Index count = 0;
    for (const Tap& tap : target.taps) {
      part += V::load(from + target.source + tap.source, target.width);
      if (++count % 128 != 0) continue;
      sum += part;  // summing in parts keeps rounding small in a global pool
      part = 0.0F;
    }
    ((sum + part) * share).store(to + target.offset, target.width);
  });
}

inline void avg_pool(const Pool& pool, const float* x, float* y) { average(forward_stencil(pool), pool, x, y); }

inline void avg_pool_grad(const Pool& pool, const float* dy, float* dx) {
  average(backward_stencil(pool), pool, dy, dx);
}

}  // namespace gestalt::kernels::cpu
