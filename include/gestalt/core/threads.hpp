#pragma once

#include <gestalt/core/error.hpp>
#include <gestalt/core/recording.hpp>
#include <gestalt/core/shape.hpp>

#include <algorithm>
#include <atomic>
#include <exception>
#include <fstream>
#include <functional>
#include <mutex>
#include <vector>

#ifdef _OPENMP
#include <omp.h>
#endif
#ifdef __SSE2__
#include <xmmintrin.h>
#endif

namespace gestalt {
namespace detail {

/// The cores that a container's quota is worth, rounded up; 0 if it has none.
inline Index cpu_quota(const std::string& cgroup = "/sys/fs/cgroup") {
  Index quota = 0, period = 0;
  std::ifstream(cgroup + "/cpu/cpu.cfs_quota_us") >> quota;  // cgroup v1; -1 without a quota
  std::ifstream(cgroup + "/cpu/cpu.cfs_period_us") >> period;
  std::ifstream(cgroup + "/cpu.max") >> quota >> period;  // v2; "max" without one
  return quota > 0 && period > 0 ? ceil_div(quota, period) : 0;
}

/// OpenMP follows the affinity mask and OMP_NUM_THREADS, but cannot see a quota.
inline int default_threads() {
#ifdef _OPENMP
  const Index threads = omp_get_max_threads(), quota = cpu_quota();
  return static_cast<int>(quota > 0 ? std::min(threads, quota) : threads);
#else
  return 1;
#endif
}

inline std::atomic<int>& thread_setting() {
  static std::atomic<int> threads = default_threads();
  return threads;
}

/// Arithmetic on denormal numbers is many times slower, so tasks treat them as zero. The caller's mode comes back.
class FlushDenormals {
#ifdef __SSE2__
 public:
  FlushDenormals() { _mm_setcsr(before_ | flush_results | flush_inputs); }
  ~FlushDenormals() { _mm_setcsr(before_); }
  FlushDenormals(const FlushDenormals&) = delete;
  FlushDenormals& operator=(const FlushDenormals&) = delete;

 private:
  static constexpr unsigned flush_results = 0x8000, flush_inputs = 0x40;
  unsigned before_ = _mm_getcsr();
#endif
};

/// Each thread starts on its own stretch of the tasks, whose data it is likely to have touched last, and then
/// helps with the others' stretches.
inline void run_tasks(Index count, int threads, const std::function<void(Index)>& task) {
  struct alignas(64) Stretch {
    std::atomic<Index> taken;
  };
  std::vector<Stretch> stretches(threads);
  std::exception_ptr failure;
  Index failed_task = count;  // of several failures, report the one that a single thread would meet
  std::mutex failure_mutex;
  const auto work = [&](int thread) {
    [[maybe_unused]] const FlushDenormals flush;
    Index i = 0;
    try {
      for (int turn = 0; turn < threads; ++turn) {
        const int owner = (thread + turn) % threads;
        const Index first = count * owner / threads, end = count * (owner + 1) / threads;
        while ((i = first + stretches[owner].taken++) < end) task(i);
      }
    } catch (...) {  // an exception may not leave an OpenMP region
      const std::lock_guard lock(failure_mutex);
      if (i < failed_task) failure = std::current_exception();
      failed_task = std::min(failed_task, i);
    }
  };
#ifdef _OPENMP
#pragma omp parallel num_threads(threads)
  work(omp_get_thread_num());
#else
  work(0);
#endif
  if (failure) std::rethrow_exception(failure);
}

}  // namespace detail

inline constexpr int max_threads = 1024;

inline int thread_count() { return detail::thread_setting(); }

/// Results never depend on this number.
inline void set_thread_count(int threads) {
  require(1 <= threads && threads <= max_threads, "set_thread_count: needs 1 to ", max_threads, ", got ", threads);
  detail::thread_setting() = threads;
}

/// The threads that a `parallel_for` would get here: inside another one, or in a recording, a single thread.
inline int free_threads() {
#ifdef _OPENMP
  return omp_in_parallel() != 0 || Recording::current() != nullptr ? 1 : thread_count();
#else
  return 1;
#endif
}

/// Runs task(0) to task(count - 1), in any order and on any thread.
template <class Task>
void parallel_for(Index count, const Task& task) {
  if (count > 1 && free_threads() > 1) return detail::run_tasks(count, free_threads(), std::cref(task));
  [[maybe_unused]] const detail::FlushDenormals flush;
  for (Index i = 0; i < count; ++i) task(i);
}

/// Runs task(first, end) over [0, count) in pieces of `grain`. The cuts do not depend on the number of threads.
template <class Task>
void parallel_ranges(Index count, Index grain, const Task& task) {
  grain = std::max<Index>(grain, 1);
  parallel_for(ceil_div(count, grain), [&](Index i) { task(i * grain, std::min(count, (i + 1) * grain)); });
}

/// About as many values as make a simple pass over memory worth a task.
inline constexpr Index values_per_task = 16384;

}  // namespace gestalt
