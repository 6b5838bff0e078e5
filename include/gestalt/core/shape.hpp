#pragma once

#include <gestalt/core/error.hpp>

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <ostream>
#include <string_view>
#include <vector>

namespace gestalt {

using Index = std::int64_t;

/// Above any real use, and low enough that no product of sizes overflows.
inline constexpr Index max_elements = Index{1} << 40;

constexpr Index ceil_div(Index a, Index b) { return (a + b - 1) / b; }
constexpr Index round_up(Index a, Index multiple) { return ceil_div(a, multiple) * multiple; }

/// first, first + 1, and so on.
inline std::vector<Index> counting(Index count, Index first = 0) {
  std::vector<Index> numbers(count);
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

/// The size of a tensor along each axis. Images are N x C x H x W.
struct Shape : std::vector<Index> {
  using std::vector<Index>::vector;

  Index rank() const { return static_cast<Index>(size()); }

  Index elements() const {
    Index product = 1;  // of the sizes that are not zero
    bool none = false;
    for (const Index extent : *this) {
      require(extent >= 0, "a shape needs sizes of 0 or more, got ", *this);
      require(extent <= max_elements / product, "shape ", *this, " is past the limit of 2^40 elements");
      product *= std::max<Index>(extent, 1);
      none |= extent == 0;
    }
    return none ? 0 : product;
  }

  /// Checks an axis, and counts a negative one from the end.
  Index axis(std::string_view op, Index index) const {
    require(-rank() <= index && index < rank(), op, ": axis ", index, " does not exist in shape ", *this);
    return index < 0 ? index + rank() : index;
  }

  friend std::ostream& operator<<(std::ostream& out, const Shape& shape) {
    out << '[';
    for (Index i = 0; i < shape.rank(); ++i) out << (i > 0 ? ", " : "") << shape[i];
    return out << ']';
  }
};

/// NumPy's rule: line the axes up from the right, and stretch those of size one.
inline Shape broadcast_shapes(std::string_view op, const Shape& a, const Shape& b) {
  const bool a_is_longer = a.rank() >= b.rank();
  const Shape& shorter = a_is_longer ? b : a;
  Shape both = a_is_longer ? a : b;
  for (Index i = 0; i < shorter.rank(); ++i) {
    Index& extent = both[both.rank() - shorter.rank() + i];
    require(extent == shorter[i] || extent == 1 || shorter[i] == 1, op, ": shapes ", a, " and ", b,
            " do not broadcast; from the right, sizes must be equal or 1");
    if (extent == 1) extent = shorter[i];
  }
  return both;
}

/// A height and a width. One number stands for both.
struct Size2 {
  Index h, w;

  constexpr Size2(Index both) : h(both), w(both) {}  // NOLINT(google-explicit-constructor)
  constexpr Size2(Index height, Index width) : h(height), w(width) {}
  friend bool operator==(const Size2&, const Size2&) = default;
  friend std::ostream& operator<<(std::ostream& out, const Size2& size) { return out << size.h << 'x' << size.w; }
};

}  // namespace gestalt
