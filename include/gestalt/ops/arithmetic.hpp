#pragma once

// + - * / with broadcasting. An input that was stretched gets the sum of the errors of its copies.

#include <gestalt/autodiff/graph.hpp>
#include <gestalt/ops/map.hpp>

namespace gestalt {

/// A plain number as a tensor that can meet x in an op. It stays on the CPU: a card gets it with the kernel.
inline Tensor scalar_like(const Tensor& x, double value) { return full({}, value, x.dtype()); }

/// The backward rule of broadcasting alone.
inline ErrorRule unstretch(const Tensor& x) {
  return [shape = x.defined() ? x.shape() : Shape()](const Tensor& error) { return sum_to(error, shape); };
}

inline Tensor operator-(const Tensor& x) {
  const Tensor y = map("negate", [](const auto& v) GESTALT_INLINE { return -v; }, x);
  return record("negate", y, {{x, [](const Tensor& error) { return -error; }}});
}

inline Tensor operator+(const Tensor& a, const Tensor& b) {
  const Tensor y = map("add", [](const auto& u, const auto& v) GESTALT_INLINE { return u + v; }, a, b);
  return record("add", y, {{a, unstretch(a)}, {b, unstretch(b)}});
}

inline Tensor operator-(const Tensor& a, const Tensor& b) {
  const Tensor y = map("subtract", [](const auto& u, const auto& v) GESTALT_INLINE { return u - v; }, a, b);
  const auto to_b = [shape = b.shape()](const Tensor& error) { return -sum_to(error, shape); };
  return record("subtract", y, {{a, unstretch(a)}, {b, to_b}});
}

inline Tensor operator*(const Tensor& a, const Tensor& b) {
  const Tensor y = map("multiply", [](const auto& u, const auto& v) GESTALT_INLINE { return u * v; }, a, b);
  const auto times = [](const Tensor& other, const Shape& shape) {
    return [other = Saved(other), shape](const Tensor& error) { return sum_to(error * *other, shape); };
  };
  return record("multiply", y, {{a, times(b, a.shape())}, {b, times(a, b.shape())}});
}

inline Tensor operator/(const Tensor& a, const Tensor& b) {
  const Tensor y = map("divide", [](const auto& u, const auto& v) GESTALT_INLINE { return u / v; }, a, b);
  const auto to_a = [b = Saved(b), shape = a.shape()](const Tensor& error) { return sum_to(error / *b, shape); };
  const auto to_b = [b = Saved(b), y = Saved(y)](const Tensor& error) {
    return -sum_to(error * *y / *b, (*b).shape());
  };
  return record("divide", y, {{a, to_a}, {b, to_b}});
}

inline Tensor operator+(const Tensor& a, double b) { return a + scalar_like(a, b); }
inline Tensor operator-(const Tensor& a, double b) { return a - scalar_like(a, b); }
inline Tensor operator*(const Tensor& a, double b) { return a * scalar_like(a, b); }
inline Tensor operator/(const Tensor& a, double b) { return a / scalar_like(a, b); }
inline Tensor operator+(double a, const Tensor& b) { return b + a; }
inline Tensor operator-(double a, const Tensor& b) { return scalar_like(b, a) - b; }
inline Tensor operator*(double a, const Tensor& b) { return b * a; }
inline Tensor operator/(double a, const Tensor& b) { return scalar_like(b, a) / b; }

}  // namespace gestalt
