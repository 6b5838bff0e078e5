#pragma once

// Ways to compare tensors, and to run a test under each setting that must not change its result.

#include <gestalt/gestalt.hpp>

#include <cmath>
#include <cstring>
#include <limits>
#include <vector>

#include "catch.hpp"

namespace gestalt::tests {

/// |actual - expected| / |expected|. Infinite if the shapes differ or a value is NaN.
inline double relative_error(const Tensor& actual, const Tensor& expected) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  if (actual.shape() != expected.shape()) return infinity;
  const std::vector<double> a = actual.to_vector<double>(), b = expected.to_vector<double>();
  double gap = 0, size = 1e-20;
  for (std::size_t i = 0; i < a.size(); ++i) {
    gap += (a[i] - b[i]) * (a[i] - b[i]);
    size += b[i] * b[i];
  }
  return std::isnan(gap) ? infinity : std::sqrt(gap / size);
}

inline bool same_bits(const Tensor& a, const Tensor& b) {
  return a.shape() == b.shape() && a.dtype() == b.dtype() && a.to_vector<double>() == b.to_vector<double>();
}

inline bool same_bits(const StateDict& a, const StateDict& b) {
  const auto same = [](const auto& x, const auto& y) { return x.first == y.first && same_bits(x.second, y.second); };
  return std::equal(a.begin(), a.end(), b.begin(), b.end(), same);
}

/// Puts the library's settings back when a test ends, also by a failure.
class KeepSettings {
 public:
  KeepSettings() = default;
  ~KeepSettings() {
    force_method({});
    set_precision(Precision::Float32);
    set_isa(isa_);
    set_thread_count(threads_);
  }
  KeepSettings(const KeepSettings&) = delete;
  KeepSettings& operator=(const KeepSettings&) = delete;

 private:
  Isa isa_ = active_isa();
  int threads_ = thread_count();
};

template <class Body>
void for_each_isa(const Body& body) {
  const KeepSettings keep;
  for (const Isa isa : supported_isas()) {
    CAPTURE(isa);
    set_isa(isa);
    body();
  }
}

}  // namespace gestalt::tests
