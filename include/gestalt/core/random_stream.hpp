#pragma once

#include <gestalt/core/shape.hpp>

#include <cmath>
#include <cstdint>
#include <numbers>

namespace gestalt {

/// Counter-based random numbers: the i-th is a hash of the key and i (SplitMix64), so any thread can work out any
/// of them, and one seed gives the same numbers at any thread count.
class RandomStream {
 public:
  explicit constexpr RandomStream(std::uint64_t seed) : key_(mix(seed)) {}

  constexpr std::uint64_t bits(std::uint64_t i) const { return mix(key_ + (i + 1) * 0x9e3779b97f4a7c15); }

  /// In [0, 1), with the 24 bits that float32 holds, so that rounding never gives 1.
  constexpr double uniform(std::uint64_t i) const { return static_cast<double>(bits(i) >> 40) * 0x1p-24; }

  /// Whether dropout with this probability keeps the i-th value.
  constexpr bool keeps(std::uint64_t i, double probability) const { return uniform(i) >= probability; }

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

}  // namespace gestalt
