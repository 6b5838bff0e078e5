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

/// The largest value of a window so far, and its tap.
template <class V>
struct Best {
  V value, tap;

  GESTALT_INLINE void consider(const V& other, float number) {
    tap = if_equal(other, other, if_less(value, other, number, tap), number);  // only NaN is unequal to itself
    value = if_equal(other, other, if_less(value, other, other, value), other);
  }

  GESTALT_INLINE void store(bool relu, float* y, Winner* winners, Index width) const {
    (relu ? value.rectified() : value).store(y, width);
    WinnerLanes<V>::store(relu ? if_at_most(value, 0.0F, static_cast<float>(no_winner), tap) : tap, winners, width);
  }
};

/// The usual pool has 2x2 windows side by side. It needs no stencil, and its loops unroll.
inline bool halves(const Pool& pool) {
  const auto fits = [](const Slide& slide) {
    return slide.kernel == 2 && slide.stride == 2 && slide.padding == 0 && slide.out == slide.in / 2;
  };
  return fits(pool.y) && fits(pool.x);
}

/// Calls visit<V>(input offset of each tap, output offset, width) for each vector of each such window.
template <class Visit>
void for_each_square(const Pool& pool, const Visit& visit) {
  parallel_ranges(pool.batch * pool.y.out, values_per_task / (pool.x.in * pool.channels), [&](Index first, Index end) {
    vectorized([=]<class V>() GESTALT_INLINE {
      const Index channels = pool.channels, down = pool.x.in * channels, length = pool.x.out * channels;
      for (Index row = first; row < end; ++row) {
        Index in = pool.in_pixel(row / pool.y.out, row % pool.y.out * 2, 0) * channels;
        for (Index out = row * length; out < (row + 1) * length; out += channels, in += 2 * channels) {
          for_each_vector<V>(channels, [&](Index c, Index width) GESTALT_INLINE {
            const Index taps[] = {in + c, in + c + channels, in + c + down, in + c + down + channels};
            visit.template operator()<V>(taps, out + c, width);
          });
        }
      }
    });
  });
}

inline void max_pool(const Pool& pool, const float* x, bool relu, float* y, Winner* winners) {
  if (halves(pool)) {
    return for_each_square(pool, [=]<class V>(const Index* taps, Index out, Index width) GESTALT_INLINE {
      Best<V> best{V::load(x + taps[0], width), 0.0F};
      GESTALT_UNROLL for (int i = 1; i < 4; ++i) best.consider(V::load(x + taps[i], width), static_cast<float>(i));
      best.store(relu, y + out, winners + out, width);
    });
  }
  for_each_target(forward_stencil(pool), pool.channels, [=]<class V>(const Target& target) GESTALT_INLINE {
    Best<V> best{-std::numeric_limits<float>::infinity(), target.taps[0].number};
    for (const Tap& tap : target.taps) best.consider(V::load(x + target.source + tap.source, target.width), tap.number);
    best.store(relu, y + target.offset, winners + target.offset, target.width);
  });
}

/// An odd last row or column lies in no 2x2 window.
inline void clear_leftovers(const Pool& pool, float* dx) {
  if (pool.y.in % 2 + pool.x.in % 2 == 0) return;
  for (Index row = 0; row < pool.batch * pool.y.in; ++row) {
    const Index covered = row % pool.y.in < 2 * pool.y.out ? 2 * pool.x.out : 0;
    std::fill(dx + (row * pool.x.in + covered) * pool.channels, dx + (row + 1) * pool.x.in * pool.channels, 0.0F);
  }
}

inline void max_pool_grad(const Pool& pool, const float* dy, const Winner* winners, float* dx) {
  if (halves(pool)) {
    for_each_square(pool, [=]<class V>(const Index* taps, Index out, Index width) GESTALT_INLINE {
      const V error = V::load(dy + out, width), winner = WinnerLanes<V>::load(winners + out, width);
      GESTALT_UNROLL for (int i = 0; i < 4; ++i) {
        if_equal(winner, static_cast<float>(i), error, 0.0F).store(dx + taps[i], width);
      }
    });
    return clear_leftovers(pool, dx);
  }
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
