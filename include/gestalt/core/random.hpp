#pragma once

#include <gestalt/core/create.hpp>

#include <cmath>
#include <cstdint>
#include <numbers>
#include <numeric>
#include <utility>
#include <vector>

namespace gestalt {

/// Counter-based random numbers: the i-th is a hash of the key and i (SplitMix64), so any thread can work out any
/// of them, and one seed gives the same numbers at any thread count.
class RandomStream {
 public:
  explicit constexpr RandomStream(std::uint64_t seed) : key_(mix(seed)) {}

  constexpr std::uint64_t bits(std::uint64_t i) const { return mix(key_ + (i + 1) * 0x9e3779b97f4a7c15); }

  /// In [0, 1), with the 24 bits that float32 holds, so that rounding never gives 1.
  constexpr double uniform(std::uint64_t i) const { return static_cast<double>(bits(i) >> 40) * 0x1p-24; }

  /// In [0, count).
  constexpr Index below(std::uint64_t i, Index count) const { return static_cast<Index>(bits(i) % count); }

  /// Mean 0 and variance 1, by Box and Muller's method.
  double normal(std::uint64_t i) const {
    const auto radius = static_cast<float>(1 - uniform(2 * i));
    const auto angle = static_cast<float>(2 * std::numbers::pi * uniform(2 * i + 1));
    return std::sqrt(-2 * std::log(radius)) * std::cos(angle);
  }

 private:
  static constexpr std::uint64_t mix(std::uint64_t z) {
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return z ^ (z >> 31);
  }

  std::uint64_t key_;
};

/// Hands a fresh stream to each draw. Its two numbers are all its state.
struct Random {
  std::uint64_t seed = 0;
  std::uint64_t draws = 0;

  RandomStream next() { return RandomStream(RandomStream(seed).bits(draws++)); }
};

/// The generator behind initial weights and dropout. Each thread of your program has its own.
inline Random& default_random() {
  thread_local Random random;
  return random;
}

inline void manual_seed(std::uint64_t seed) { default_random() = {seed}; }

/// Uniform in [0, 1).
inline Tensor rand(const Shape& shape, DType dtype = float32, Random& random = default_random()) {
  return generate(shape, dtype, [stream = random.next()](Index i) { return stream.uniform(i); });
}

/// Normal, with mean 0 and variance 1.
inline Tensor randn(const Shape& shape, DType dtype = float32, Random& random = default_random()) {
  return generate(shape, dtype, [stream = random.next()](Index i) { return stream.normal(i); });
}

/// Integers in [0, count).
inline Tensor randint(Index count, const Shape& shape, Random& random = default_random()) {
  require(count > 0, "randint: needs a count above 0, got ", count);
  return generate(shape, int64, [count, stream = random.next()](Index i) { return stream.below(i, count); });
}

/// 0 to count - 1 in random order.
inline std::vector<Index> permutation(Index count, Random& random = default_random()) {
  require(count >= 0, "permutation: needs a count of 0 or more, got ", count);
  std::vector<Index> order(count);
  std::iota(order.begin(), order.end(), 0);
  const RandomStream stream = random.next();
  for (Index i = count - 1; i > 0; --i) std::swap(order[i], order[stream.below(i, i + 1)]);
  return order;
}

}  // namespace gestalt
