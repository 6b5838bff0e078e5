#pragma once

#include <cstddef>
#include <cstdint>
#include <ostream>
#include <type_traits>

namespace gestalt {

/// float32 is the working type, float64 serves gradient checks, and int64 holds labels.
enum class DType { Float32, Float64, Int64 };

inline constexpr DType float32 = DType::Float32;
inline constexpr DType float64 = DType::Float64;
inline constexpr DType int64 = DType::Int64;

template <class T>
concept Element = std::is_same_v<T, float> || std::is_same_v<T, double> || std::is_same_v<T, std::int64_t>;

template <Element T>
inline constexpr DType dtype_of = std::is_same_v<T, float> ? float32 : (std::is_same_v<T, double> ? float64 : int64);

constexpr std::size_t bytes_of(DType dtype) { return dtype == float32 ? 4 : 8; }

inline std::ostream& operator<<(std::ostream& out, DType dtype) {
  return out << (dtype == float32 ? "float32" : (dtype == float64 ? "float64" : "int64"));
}

/// Turns a run-time type into a compile-time one: `with_float(dtype, [&]<class T>() { ... })`.
template <class Body>
decltype(auto) with_float(DType dtype, const Body& body) {
  if (dtype == float32) return body.template operator()<float>();
  return body.template operator()<double>();
}

/// The same, for code that also takes integers.
template <class Body>
decltype(auto) with_type(DType dtype, const Body& body) {
  if (dtype == int64) return body.template operator()<std::int64_t>();
  return with_float(dtype, body);
}

}  // namespace gestalt
