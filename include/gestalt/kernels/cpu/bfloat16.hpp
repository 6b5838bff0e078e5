#pragma once

// bfloat16 is the upper half of a float32. One AVX-512 instruction multiplies two pairs of them and adds both
// products to a float32 sum. A pair fills the room of one float, so to the other kernels a paired array is just a
// float array with half the channels, or half the images.

#include <gestalt/core/memory.hpp>
#include <gestalt/core/threads.hpp>
#include <gestalt/kernels/cpu/vec.hpp>

namespace gestalt::kernels::cpu {

#ifdef __x86_64__
using Pairs = Vec<float, 16>;

GESTALT_BF16 inline void add_paired_products(Pairs& sums, float pair, const Pairs& pairs) {
  sums.v = _mm512_dpbf16_ps(sums.v, (__m512bh)_mm512_set1_ps(pair), (__m512bh)pairs.v);
}

/// Rounds the lanes of a and then those of b to the nearest bfloat16.
GESTALT_BF16 inline void round_in_a_row(Pairs& to, const Pairs& a, const Pairs& b) {
  to.v = (Pairs::Native)_mm512_cvtne2ps_pbh(b.v, a.v);
}

/// The same, but each lane of a is paired with that lane of b.
GESTALT_BF16 inline void round_in_turn(Pairs& to, const Pairs& a, const Pairs& b) {
  constexpr NativeOf<int, 16>::Aligned lane{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  round_in_a_row(to, a, b);
  to.v = (Pairs::Native)_mm512_permutexvar_epi16((__m512i)(lane | (lane + 16) << 16), (__m512i)to.v);
}

/// Like `vectorized`. Call it only if `has_bfloat16()`.
template <class Body>
GESTALT_BF16 void with_bfloat16(const Body& body) {
  body.template operator()<Pairs>();
}
#else
template <class Body>
void with_bfloat16(const Body& /*body*/) {
  fail("this processor has no bfloat16");
}
#endif

/// Pairs a[i] with b[i], or with zero if b is null. From one row to the next, both move on by two lengths.
inline void pair_up(const float* a, const float* b, Index length, Index rows, float* to) {
  with_bfloat16([=]<class V>() GESTALT_INLINE {
    for (Index row = 0; row < rows; ++row) {
      for (Index i = 0; i < length; i += V::lanes) {
        const Index from = 2 * row * length + i, width = length - i;
        V pairs;
        round_in_turn(pairs, V::load(a + from, width), b ? V::load(b + from, width) : V(0.0F));
        pairs.store(to + row * length + i, width);
      }
    }
  });
}

/// For sums over channels: pairs each of an even number of values with its neighbour.
inline Buffer<float> pair_channels(const float* x, Index count) {
  Buffer<float> paired(count / 2);
  parallel_ranges(count, values_per_task, [x, to = paired.data()](Index first, Index end) {
    with_bfloat16([=]<class V>() GESTALT_INLINE {
      for (Index i = first; i < end; i += 2 * V::lanes) {
        const Index rest = end - i - V::lanes;
        V pairs;
        round_in_a_row(pairs, V::load(x + i, end - i), rest > 0 ? V::load(x + i + V::lanes, rest) : V(0.0F));
        pairs.store(to + i / 2, (end - i) / 2);
      }
    });
  });
  return paired;
}

/// For sums over a batch: pairs each image of the first half with one of the second.
inline Buffer<float> pair_images(const float* x, Index images, Index image_values) {
  const Index half = ceil_div(images, 2) * image_values, partnered = images / 2 * image_values;
  Buffer<float> paired(half);
  parallel_ranges(partnered, values_per_task, [&](Index first, Index end) {
    pair_up(x + first, x + half + first, end - first, 1, paired.data() + first);
  });
  pair_up(x + partnered, nullptr, half - partnered, 1, paired.data() + partnered);
  return paired;
}

}  // namespace gestalt::kernels::cpu
