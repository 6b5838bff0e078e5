#pragma once

// From a thread's number to places in memory.

#include <gestalt/core/walk.hpp>
#include <gestalt/kernels/cuda/launch.cuh>

#include <bit>
#include <cstdint>

namespace gestalt::kernels::cuda {

/// A card has no instruction that divides. With a divisor known beforehand, a multiplication and a shift do it
/// (Granlund and Montgomery 1994), here for numbers below 2^31.
struct Divider {
  unsigned size = 1, multiplier = 1, shift = 0;

  Divider() = default;
  Divider(Index divisor)  // NOLINT(google-explicit-constructor)
      : size(std::max(narrow(divisor), 1U)), shift(std::bit_width(size - 1)) {
    multiplier = static_cast<unsigned>((((std::uint64_t{1} << shift) - size) << 32) / size + 1);
  }

  /// Divides `number`, and returns the remainder: the fastest of the digits that it is made of.
  __device__ unsigned take(unsigned& number) const {
    const unsigned whole = number;
    number = (__umulhi(whole, multiplier) + whole) >> shift;
    return whole - number * size;
  }

  __device__ unsigned remainder(unsigned number) const { return take(number); }
};

/// A Walk, for a thread that visits one position.
template <std::size_t N>
struct Steps {
  static constexpr int most_axes = 8;

  int axes = 0;
  Divider size[most_axes];
  unsigned step[most_axes][N]{};

  Steps(const Shape& shape, const std::array<Strides, N>& strides) {
    const Walk<N> walk(shape, strides);
    require(walk.axes().size() <= most_axes, "cuda: an op walks along at most ", most_axes,
            " separate axes, got shape ", shape);
    for (const auto& axis : walk.axes()) {
      size[axes] = axis.size;
      for (std::size_t k = 0; k < N; ++k) step[axes][k] = static_cast<unsigned>(axis.step[k]);
      ++axes;
    }
  }

  struct Offsets {
    unsigned in[N];
  };

  __device__ Offsets at(unsigned position) const {
    Offsets offsets{};
    for (int axis = 0; axis < axes; ++axis) {
      const unsigned place = size[axis].take(position);
      GESTALT_UNROLLED for (std::size_t k = 0; k < N; ++k) offsets.in[k] += place * step[axis][k];
    }
    return offsets;
  }
};

}  // namespace gestalt::kernels::cuda
