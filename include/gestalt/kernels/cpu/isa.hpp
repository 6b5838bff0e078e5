#pragma once

#include <gestalt/core/error.hpp>

#include <atomic>
#include <cstdlib>
#include <ostream>
#include <string_view>
#include <vector>

namespace gestalt {

/// An instruction set that the kernels are compiled for. The baseline is SSE2 on x86-64 and NEON on Arm.
enum class Isa { Baseline, Avx2, Avx512 };

constexpr std::string_view name_of(Isa isa) {
  return isa == Isa::Avx512 ? "avx512" : (isa == Isa::Avx2 ? "avx2" : "baseline");
}

inline std::ostream& operator<<(std::ostream& out, Isa isa) { return out << name_of(isa); }

/// Those that this processor has, the fastest last.
inline std::vector<Isa> supported_isas() {
  std::vector<Isa> all{Isa::Baseline};
#ifdef __x86_64__
  __builtin_cpu_init();  // we may be called before main
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") || !__builtin_cpu_supports("bmi")) return all;
  all.push_back(Isa::Avx2);
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512dq")) {
    all.push_back(Isa::Avx512);
  }
#endif
  return all;
}

inline Isa isa_named(std::string_view name) {
  std::string choices;
  for (const Isa isa : supported_isas()) {
    if (name == name_of(isa)) return isa;
    choices += text(' ', isa);
  }
  fail("instruction set '", name, "' is not one of this processor's:", choices);
}

namespace detail {

inline std::atomic<Isa>& isa_setting() {
  static std::atomic<Isa> isa = [] {
    const char* const forced = std::getenv("GESTALT_ISA");
    return forced != nullptr && *forced != '\0' ? isa_named(forced) : supported_isas().back();
  }();
  return isa;
}

}  // namespace detail

/// The fastest supported one, unless the variable GESTALT_ISA or `set_isa` names another.
inline Isa active_isa() { return detail::isa_setting(); }

/// Call this only while no op is running.
inline void set_isa(Isa isa) { detail::isa_setting() = isa_named(name_of(isa)); }

}  // namespace gestalt
