#pragma once

#include <algorithm>
#include <chrono>
#include <functional>
#include <vector>

namespace gestalt::bench {

/// The median of at least five calls that together take `seconds`, after three to warm up.
inline double median_ms(const std::function<void()>& step, double seconds) {
  for (int i = 0; i < 3; ++i) step();
  std::vector<double> times;
  for (double total = 0; times.size() < 5 || total < seconds * 1000; total += times.back()) {
    const auto start = std::chrono::steady_clock::now();
    step();
    times.push_back(std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count());
  }
  std::sort(times.begin(), times.end());
  return (times[times.size() / 2] + times[(times.size() - 1) / 2]) / 2;
}

}  // namespace gestalt::bench
