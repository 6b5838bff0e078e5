#pragma once

// exp and its relatives over Vec. Eigen's are held to the instruction set that the program was compiled for.

#include <gestalt/core/threads.hpp>
#include <gestalt/kernels/cpu/vec.hpp>

#include <cmath>
#include <limits>

namespace gestalt::kernels::cpu {

/// e^x = 2^n * e^r, where n is whole and r is small enough for a few terms of the series.
template <int Lanes>
struct Power {
  using V = Vec<float, Lanes>;
  using Whole = typename NativeOf<int, Lanes>::Aligned;

  V half1, half2;  // of 2^n: two factors reach 0 and infinity, and one would not
  V rest;          // e^r - 1

  GESTALT_INLINE explicit Power(const V& given) {
    constexpr float log2_e = 1.44269504F, ln2_high = 0.693359375F, ln2_low = -2.12194440e-4F;
    const V x = if_less(given, -105.0F, -105.0F, if_less(89.0F, given, 89.0F, given));
    const Whole n = __builtin_convertvector(if_equal(x, x, x * log2_e + 256.5F, 256.0F).v, Whole) - 256;
    const V whole = __builtin_convertvector(n, typename V::Native), r = x - whole * ln2_high - whole * ln2_low;
    V series = 1.0F / 5040;
    GESTALT_UNROLL for (const float term : {1.0F / 720, 1.0F / 120, 1.0F / 24, 1.0F / 6, 0.5F, 1.0F}) series =
        series * r + term;
    rest = series * r;
    half1 = (typename V::Native)(((n >> 1) + 127) << 23);
    half2 = (typename V::Native)((n - (n >> 1) + 127) << 23);
  }
};

template <int Lanes>
GESTALT_INLINE inline Vec<float, Lanes> exponential(const Vec<float, Lanes>& x) {
  const Power<Lanes> power(x);
  return (power.rest + 1.0F) * power.half1 * power.half2;
}

/// e^x - 1 for x <= 0, exact also near 0.
template <int Lanes>
GESTALT_INLINE inline Vec<float, Lanes> exponential_less_one(const Vec<float, Lanes>& x) {
  const Power<Lanes> power(x);
  return power.rest * (power.half1 * power.half2) + (power.half1 * power.half2 - 1.0F);
}

inline Vec<double, 2> exponential(const Vec<double, 2>& x) {
  return Vec<double, 2>::Native{std::exp(x.v[0]), std::exp(x.v[1])};
}

inline Vec<double, 2> exponential_less_one(const Vec<double, 2>& x) {
  return Vec<double, 2>::Native{std::expm1(x.v[0]), std::expm1(x.v[1])};
}

/// For each row, y = exp(x) / sum(exp(x)), or its logarithm. Taking the largest value out first keeps exp finite.
template <class T>
void softmax(Index rows, Index length, bool logarithm, const T* all_x, T* all_y) {
  parallel_ranges(rows, values_per_task / std::max<Index>(length, 1), [&](Index first, Index end) {
    vectorized<T>([=]<class V>() GESTALT_INLINE {
      for (Index row = first; row < end; ++row) {
        const T* const x = all_x + row * length;
        T* const y = all_y + row * length;
        V largest = std::numeric_limits<T>::lowest(), sums = T{0};
        for_each_vector<V>(length, [&](Index i, Index width) GESTALT_INLINE {
          const V value = V::load(x + i, width);
          const V own = if_equal(V(T{1}).only_lanes((1U << width) - 1), 0, largest, value);
          largest = if_less(largest, own, own, largest);
        });
        T shift = largest.v[0];
        for (int lane = 1; lane < V::lanes; ++lane) shift = std::max<T>(shift, largest.v[lane]);
        for_each_vector<V>(length, [&](Index i, Index width) GESTALT_INLINE {
          const V power = exponential(V::load(x + i, width) - shift);
          power.store(y + i, width);
          sums += power.only_lanes((1U << width) - 1);
        });
        const T total = sums.total();
        for_each_vector<V>(length, [&, log_total = std::log(total), share = 1 / total](Index i,
                                                                                       Index width) GESTALT_INLINE {
          (logarithm ? V::load(x + i, width) - shift - log_total : V::load(y + i, width) * share).store(y + i, width);
        });
      }
    });
  });
}

/// For each row, dx = y * (dy - sum(y * dy)).
template <class T>
void softmax_grad(Index rows, Index length, const T* y, const T* dy, T* dx) {
  parallel_ranges(rows, values_per_task / std::max<Index>(length, 1), [&](Index first, Index end) {
    vectorized<T>([=]<class V>() GESTALT_INLINE {
      for (Index row = first * length; row < end * length; row += length) {
        V sums = T{0};
        for_each_vector<V>(length, [&](Index i, Index width) GESTALT_INLINE {
          sums.add_product(V::load(y + row + i, width), V::load(dy + row + i, width));
        });
        for_each_vector<V>(length, [&, expected = sums.total()](Index i, Index width) GESTALT_INLINE {
          (V::load(y + row + i, width) * (V::load(dy + row + i, width) - expected)).store(dx + row + i, width);
        });
      }
    });
  });
}

}  // namespace gestalt::kernels::cpu
