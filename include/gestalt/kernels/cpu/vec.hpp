#pragma once

// Kernels are written once, over Vec. `vectorized` compiles such code for each instruction set and picks one at
// run time, so a plain -O2 build runs anywhere and still uses the widest registers.

#include <gestalt/core/shape.hpp>
#include <gestalt/kernels/cpu/isa.hpp>

#include <cmath>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

#ifdef __x86_64__
#include <immintrin.h>
#endif

// Code over Vec has no instruction set of its own. It takes that of the function it is inlined into, so it must be.
#define GESTALT_INLINE __attribute__((always_inline))
// A tile stays in registers only if the loops over it are unrolled.
#define GESTALT_UNROLL _Pragma("GCC unroll 36")

#if !defined(__clang__) && (!defined(__OPTIMIZE__) || defined(__OPTIMIZE_SIZE__))
#define GESTALT_TARGET(features) __attribute__((target(features), optimize("O2", "fp-contract=fast")))
#else
#define GESTALT_TARGET(features) __attribute__((target(features)))
#endif
#define GESTALT_AVX2 GESTALT_TARGET("avx2,fma,bmi")
#define GESTALT_AVX512 GESTALT_TARGET("avx2,fma,bmi,avx512f,avx512vl,avx512bw,avx512dq")
#define GESTALT_BF16 GESTALT_TARGET("avx2,fma,bmi,avx512f,avx512vl,avx512bw,avx512dq,avx512bf16")

namespace gestalt::kernels::cpu {

template <class T, int Lanes>
struct NativeOf {
  // NOLINTBEGIN(modernize-use-using): g++ drops these attributes from a dependent `using`
  typedef T Aligned __attribute__((vector_size(Lanes * sizeof(T))));
  typedef T Unaligned __attribute__((vector_size(Lanes * sizeof(T)), aligned(sizeof(T)), may_alias));
  // NOLINTEND(modernize-use-using)
};

/// The few operations that the compilers' vector types lack, for any processor and then for those that do better.
namespace native {

template <class Native, class T>
void load_some(Native& to, const T* from, int count) {
  to = Native{};
  std::memcpy(&to, from, count * sizeof(T));
}
template <class Native, class T>
void store_some(T* to, const Native& from, int count) {
  std::memcpy(to, &from, count * sizeof(T));
}
template <class Native>
void take_root(Native& v) {
  for (unsigned i = 0; i < sizeof(v) / sizeof(v[0]); ++i) v[i] = std::sqrt(v[i]);
}

enum Test { Less, AtMost, Equal };

template <Test Holds, class Native>
GESTALT_INLINE inline void choose(Native& to, const Native& a, const Native& b, const Native& yes, const Native& no) {
  if constexpr (Holds == Less) to = a < b ? yes : no;
  if constexpr (Holds == AtMost) to = a <= b ? yes : no;
  if constexpr (Holds == Equal) to = a == b ? yes : no;
}

template <class Native, class T>
GESTALT_INLINE inline void repeat(Native& to, T value) {
  to = value - Native{};
}

/// Bit i is set unless lane i passes the test against zero.
template <Test Holds, class Native>
unsigned lanes_failing(const Native& v) {
  unsigned bits = 0;
  for (unsigned i = 0; i < sizeof(v) / sizeof(v[0]); ++i)
    bits |= (Holds == Equal ? v[i] == 0 : v[i] <= 0) ? 0 : 1U << i;
  return bits;
}

template <class Native>
GESTALT_INLINE inline void keep_lanes(Native& v, unsigned bits) {
  decltype(v < Native{}) own_bit{};
  GESTALT_UNROLL for (unsigned i = 0; i < sizeof(v) / sizeof(v[0]); ++i) own_bit[i] = 1 << i;
  v = (own_bit & static_cast<int>(bits & 0xffff)) != 0 ? v : Native{};
}

#ifdef __x86_64__
using Float4 = NativeOf<float, 4>::Aligned;
using Float8 = NativeOf<float, 8>::Aligned;
using Float16 = NativeOf<float, 16>::Aligned;

inline void take_root(Float4& v) { v = _mm_sqrt_ps(v); }

template <Test Holds>
unsigned lanes_failing(const Float4& v) {
  return _mm_movemask_ps(Holds == Equal ? _mm_cmpneq_ps(v, Float4{}) : _mm_cmpnle_ps(v, Float4{}));
}

template <Test Holds>
GESTALT_AVX2 inline unsigned lanes_failing(const Float8& v) {
  return _mm256_movemask_ps(_mm256_cmp_ps(v, Float8{}, Holds == Equal ? _CMP_NEQ_UQ : _CMP_NLE_UQ));
}
GESTALT_AVX2 inline __m256i first_lanes(int count) {
  return _mm256_cmpgt_epi32(_mm256_set1_epi32(count), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}
GESTALT_AVX2 inline void load_some(Float8& to, const float* from, int count) {
  to = _mm256_maskload_ps(from, first_lanes(count));
}
GESTALT_AVX2 inline void store_some(float* to, const Float8& from, int count) {
  _mm256_maskstore_ps(to, first_lanes(count), from);
}
GESTALT_AVX2 inline void repeat(Float8& to, float value) { to = _mm256_set1_ps(value); }
GESTALT_AVX2 inline void take_root(Float8& v) { v = _mm256_sqrt_ps(v); }

GESTALT_AVX512 inline void load_some(Float16& to, const float* from, int count) {
  to = _mm512_maskz_loadu_ps((1U << count) - 1, from);
}
GESTALT_AVX512 inline void store_some(float* to, const Float16& from, int count) {
  _mm512_mask_storeu_ps(to, (1U << count) - 1, from);
}
using Short16 = NativeOf<std::uint16_t, 16>::Aligned;
GESTALT_AVX512 inline void load_some(Short16& to, const std::uint16_t* from, int count) {
  to = (Short16)_mm256_maskz_loadu_epi16((1U << count) - 1, from);
}
GESTALT_AVX512 inline void store_some(std::uint16_t* to, const Short16& from, int count) {
  _mm256_mask_storeu_epi16(to, (1U << count) - 1, (__m256i)from);
}
/// Left to itself, g++ 12 takes nested choices apart lane by lane.
template <Test Holds>
GESTALT_AVX512 inline void choose(Float16& to, const Float16& a, const Float16& b, const Float16& yes,
                                  const Float16& no) {
  constexpr int test = Holds == Less ? _CMP_LT_OQ : (Holds == AtMost ? _CMP_LE_OQ : _CMP_EQ_OQ);
  to = _mm512_mask_blend_ps(_mm512_cmp_ps_mask(a, b, test), no, yes);
}
template <Test Holds>
GESTALT_AVX512 inline unsigned lanes_failing(const Float16& v) {
  return _mm512_cmp_ps_mask(v, Float16{}, Holds == Equal ? _CMP_NEQ_UQ : _CMP_NLE_UQ);
}
GESTALT_AVX512 inline void keep_lanes(Float16& v, unsigned bits) { v = _mm512_maskz_mov_ps(bits, v); }
GESTALT_AVX512 inline void repeat(Float16& to, float value) { to = _mm512_set1_ps(value); }
GESTALT_AVX512 inline void take_root(Float16& v) { v = _mm512_maskz_sqrt_ps(0xffff, v); }
#endif

}  // namespace native

/// One register of numbers. Arithmetic works lane by lane, and a plain number stands for itself in every lane.
template <class T, int Lanes>
struct Vec {
  using Native = typename NativeOf<T, Lanes>::Aligned;
  using InMemory = typename NativeOf<T, Lanes>::Unaligned;
  static constexpr int lanes = Lanes;

  Native v;

  Vec() = default;
  GESTALT_INLINE Vec(const Native& value) : v(value) {}      // NOLINT(google-explicit-constructor)
  GESTALT_INLINE Vec(T value) { native::repeat(v, value); }  // NOLINT(google-explicit-constructor)

  GESTALT_INLINE static Vec load(const T* from) { return Native(*reinterpret_cast<const InMemory*>(from)); }
  GESTALT_INLINE void store(T* to) const { *reinterpret_cast<InMemory*>(to) = v; }

  /// Touches no more than `count` values, for the end of an array. The other lanes are zero.
  GESTALT_INLINE static Vec load(const T* from, Index count) {
    if (count >= Lanes) return load(from);  // processors do not fetch ahead of masked loads
    Native some;
    native::load_some(some, from, static_cast<int>(count));
    return some;
  }
  GESTALT_INLINE void store(T* to, Index count) const {
    if (count >= Lanes) return store(to);
    const Native some = v;  // a copy, or a whole tile would have to live in memory
    native::store_some(to, some, static_cast<int>(count));
  }

  /// One expression, so that it becomes one fused multiply-add.
  GESTALT_INLINE void add_product(T scalar, const Vec& vector) { v += scalar * vector.v; }
  GESTALT_INLINE void add_product(const Vec& a, const Vec& b) { v += a.v * b.v; }

  GESTALT_INLINE void operator+=(const Vec& other) { v += other.v; }
  GESTALT_INLINE Vec operator-() const { return -v; }
  GESTALT_INLINE friend Vec operator+(const Vec& a, const Vec& b) { return a.v + b.v; }
  GESTALT_INLINE friend Vec operator-(const Vec& a, const Vec& b) { return a.v - b.v; }
  GESTALT_INLINE friend Vec operator*(const Vec& a, const Vec& b) { return a.v * b.v; }
  GESTALT_INLINE friend Vec operator/(const Vec& a, const Vec& b) { return a.v / b.v; }

  template <native::Test Holds>
  GESTALT_INLINE static Vec choose(const Vec& a, const Vec& b, const Vec& yes, const Vec& no) {
    Native chosen;
    native::choose<Holds>(chosen, a.v, b.v, yes.v, no.v);
    return chosen;
  }
  GESTALT_INLINE friend Vec if_less(const Vec& a, const Vec& b, const Vec& yes, const Vec& no) {
    return choose<native::Less>(a, b, yes, no);
  }
  GESTALT_INLINE friend Vec if_at_most(const Vec& a, const Vec& b, const Vec& yes, const Vec& no) {
    return choose<native::AtMost>(a, b, yes, no);
  }
  GESTALT_INLINE friend Vec if_equal(const Vec& a, const Vec& b, const Vec& yes, const Vec& no) {
    return choose<native::Equal>(a, b, yes, no);
  }

  /// NaN stays NaN.
  GESTALT_INLINE Vec rectified() const { return if_less(*this, T{0}, T{0}, *this); }

  /// One bit for each lane. NaN counts as both.
  GESTALT_INLINE unsigned positive_lanes() const { return native::lanes_failing<native::AtMost>(v); }
  GESTALT_INLINE unsigned nonzero_lanes() const { return native::lanes_failing<native::Equal>(v); }
  /// Zero wherever a lane's bit is clear.
  GESTALT_INLINE Vec only_lanes(unsigned bits) const {
    Native kept = v;
    native::keep_lanes(kept, bits);
    return kept;
  }

  GESTALT_INLINE T total() const {
    T sum = 0;
    for (int lane = 0; lane < Lanes; ++lane) sum += v[lane];
    return sum;
  }

  GESTALT_INLINE friend Vec sqrt(const Vec& x) {
    Native result = x.v;
    native::take_root(result);
    return result;
  }
};

/// Calls visit(first, width) over `count` values. For whole vectors the width is a constant, so they need no masks.
template <class V, class Visit>
GESTALT_INLINE inline void for_each_vector(Index count, const Visit& visit) {
  Index i = 0;
  for (; i + V::lanes <= count; i += V::lanes) visit(i, Index{V::lanes});
  if (i < count) visit(i, count - i);
}

// Each runs a copy of the body. Stores cannot change a copy, so what it captured by value stays in registers.
namespace entry {

#ifdef __x86_64__
template <class Body>
GESTALT_AVX512 void avx512(const Body& body) {
  Body(body).template operator()<Vec<float, 16>>();
}
template <class Body>
GESTALT_AVX2 void avx2(const Body& body) {
  Body(body).template operator()<Vec<float, 8>>();
}
#endif

}  // namespace entry

/// Runs `[&]<class V>() GESTALT_INLINE { ... }` with V as the active instruction set's Vec. Threads start outside
/// this call, because OpenMP would move its region to a function without the instruction set.
template <class T = float, class Body>
void vectorized(const Body& body) {
#ifdef __x86_64__
  if constexpr (std::is_same_v<T, float>) {
    const Isa isa = active_isa();
    if (isa == Isa::Avx512) return entry::avx512(body);
    if (isa == Isa::Avx2) return entry::avx2(body);
  }
#endif
  Body(body).template operator()<Vec<T, 16 / sizeof(T)>>();
}

/// The lanes of the Vec that `vectorized` would use for float.
inline Index active_lanes() { return Index{4} << static_cast<int>(active_isa()); }

}  // namespace gestalt::kernels::cpu
