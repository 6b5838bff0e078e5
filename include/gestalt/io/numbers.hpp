#pragma once

#include <gestalt/core/tensor.hpp>

#include <Eigen/Core>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <string_view>
#include <type_traits>
#include <utility>

namespace gestalt {

static_assert(std::endian::native == std::endian::little, "the file formats assume a little-endian processor");

/// The types of number that array files hold.
enum class NumberType { Bool, U8, U16, U32, U64, I8, I16, I32, I64, BF16, F16, F32, F64 };

namespace detail {

inline constexpr Index max_stored_rank = 64;  // as in NumPy

template <class Body>
decltype(auto) with_number_type(NumberType type, const Body& body) {
  switch (type) {
    case NumberType::Bool:
    case NumberType::U8: return body.template operator()<std::uint8_t>();
    case NumberType::U16: return body.template operator()<std::uint16_t>();
    case NumberType::U32: return body.template operator()<std::uint32_t>();
    case NumberType::U64: return body.template operator()<std::uint64_t>();
    case NumberType::I8: return body.template operator()<std::int8_t>();
    case NumberType::I16: return body.template operator()<std::int16_t>();
    case NumberType::I32: return body.template operator()<std::int32_t>();
    case NumberType::I64: return body.template operator()<std::int64_t>();
    case NumberType::BF16: return body.template operator()<Eigen::bfloat16>();
    case NumberType::F16: return body.template operator()<Eigen::half>();
    case NumberType::F32: return body.template operator()<float>();
    default: return body.template operator()<double>();
  }
}

/// What a file format calls a type.
struct NamedType {
  std::string_view name;
  NumberType type;
};

inline Index stored_bytes(NumberType type, const Shape& shape) {
  require(shape.rank() <= max_stored_rank, "has ", shape.rank(), " axes, past the limit of ", max_stored_rank);
  return shape.elements() * with_number_type(type, []<class Stored>() { return Index{sizeof(Stored)}; });
}

/// The type of tensor that holds such numbers without loss.
inline DType dtype_for(NumberType type) {
  if (type == NumberType::F64) return float64;
  return type == NumberType::BF16 || type == NumberType::F16 || type == NumberType::F32 ? float32 : int64;
}

inline NumberType number_type_of(DType dtype) {
  if (dtype == int64) return NumberType::I64;
  return dtype == float32 ? NumberType::F32 : NumberType::F64;
}

template <class Stored>
Stored read_number(const char* source, std::endian order = std::endian::little) {
  std::array<char, sizeof(Stored)> bytes{};
  std::copy_n(source, bytes.size(), bytes.begin());
  if (order != std::endian::native) std::reverse(bytes.begin(), bytes.end());
  return std::bit_cast<Stored>(bytes);
}

template <class Stored>
void append_number(std::string& bytes, Stored number) {
  bytes.append(reinterpret_cast<const char*>(&number), sizeof number);
}

inline void require_data_length(std::string_view bytes, NumberType type, const Shape& shape) {
  const Index needed = stored_bytes(type, shape), got = std::ssize(bytes);
  require(got >= needed, "is cut short: shape ", shape, " needs ", needed, " bytes of data, got ", got);
  require(got == needed, "is too long: it holds more than the ", needed, " bytes of data that shape ", shape, " needs");
}

inline Tensor decode_numbers(std::string_view bytes, NumberType type, const Shape& shape,
                             std::endian order = std::endian::little) {
  require_data_length(bytes, type, shape);
  Tensor result(shape, dtype_for(type));
  with_number_type(type, [&]<class Stored>() {
    using Float = std::conditional_t<std::is_same_v<Stored, double>, double, float>;
    using T = std::conditional_t<std::is_integral_v<Stored>, std::int64_t, Float>;
    T* value = result.raw<T>();
    if (std::is_same_v<Stored, T> && order == std::endian::native) {
      std::copy(bytes.begin(), bytes.end(), reinterpret_cast<char*>(value));
      return;
    }
    for (std::size_t at = 0; at < bytes.size(); at += sizeof(Stored)) {
      const auto number = read_number<Stored>(&bytes[at], order);
      if constexpr (std::is_same_v<Stored, std::uint64_t>) {
        require(std::in_range<T>(number), "holds ", number, ", which does not fit int64");
      }
      *value++ = static_cast<T>(number);  // NOLINT(bugprone-signed-char-misuse): int8 is a number here
    }
  });
  return result;
}

/// The row-major values. Valid while x lives and stays unchanged.
inline std::string_view bytes_in(const Tensor& x) {
  return with_type(x.dtype(), [&]<class T>() {
    const std::span<const T> values = x.values<T>();
    return std::string_view(reinterpret_cast<const char*>(values.data()), values.size_bytes());
  });
}

}  // namespace detail
}  // namespace gestalt
