#pragma once

// The settings that steer convolutions and dense layers. They hold for all threads; change them while no op runs.

#include <gestalt/kernels/cpu/isa.hpp>

#include <array>
#include <atomic>
#include <optional>
#include <ostream>
#include <string_view>

namespace gestalt {

/// How a pass of a convolution is computed. docs/architecture.md describes each.
enum class Method { Direct, Sparse, Winograd, Scatter, Depthwise, Merged, Joined, BFloat16, SmallTiles };

inline constexpr std::array all_methods{Method::Direct,  Method::Sparse,    Method::Winograd,
                                        Method::Scatter, Method::Depthwise, Method::Merged,
                                        Method::Joined,  Method::BFloat16,  Method::SmallTiles};

constexpr std::string_view name_of(Method method) {
  constexpr std::array names{"direct", "sparse", "winograd", "scatter",    "depthwise",
                             "merged", "joined", "bfloat16", "small-tiles"};
  return names[static_cast<std::size_t>(method)];
}

inline std::ostream& operator<<(std::ostream& out, Method method) { return out << name_of(method); }

/// What convolutions and dense layers of float32 tensors may round their factors to. Sums are always float32.
enum class Precision { Float32, BFloat16 };

namespace detail {

inline std::atomic<Precision> precision_setting = Precision::Float32;
inline std::atomic<int> method_setting = -1;

}  // namespace detail

/// Whether the active instruction set can multiply bfloat16.
inline bool has_bfloat16() {
#ifdef __x86_64__
  return active_isa() == Isa::Avx512 && __builtin_cpu_supports("avx512bf16");
#else
  return false;
#endif
}

inline Precision active_precision() { return detail::precision_setting; }

inline void set_precision(Precision precision) {
  require(precision == Precision::Float32 || has_bfloat16(),
          "bfloat16 needs AVX-512 BF16, which this processor or the chosen instruction set lacks; use float32");
  detail::precision_setting = precision;
}

inline std::optional<Method> forced_method() {
  const int setting = detail::method_setting;
  return setting < 0 ? std::nullopt : std::optional(static_cast<Method>(setting));
}

/// Uses this method wherever it applies, and the direct one elsewhere. `{}` gives the choice back to the cost rules.
inline void force_method(std::optional<Method> method) {
  detail::method_setting = method ? static_cast<int>(*method) : -1;
}

}  // namespace gestalt
