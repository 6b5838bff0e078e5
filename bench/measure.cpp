#include "suites.hpp"

#include <gestalt/bench/timing.hpp>

#include <algorithm>

namespace gestalt::bench {
namespace {

/// The best of several medians, because whatever else runs on the machine can only lower a peak.
double best_seconds(const std::function<void()>& step) {
  double best = median_ms(step, 0.02);
  for (int i = 0; i < 4; ++i) best = std::min(best, median_ms(step, 0.02));
  return best / 1000;
}

double peak_flops() {
  constexpr Index steps = 200'000, chains = 12;  // enough chains to hide the latency of each
  const double seconds = best_seconds([] {
    parallel_for(thread_count(), [](Index) {
      kernels::cpu::vectorized([]<class V>() GESTALT_INLINE {
        std::array<float, V::lanes> values{};
        benchmark::DoNotOptimize(values.data());
        const V factor = V::load(values.data());
        V sums[chains];
        GESTALT_UNROLL for (int i = 0; i < chains; ++i) sums[i] = static_cast<float>(i);
        for (Index step = 0; step < steps; ++step) {
          GESTALT_UNROLL for (V& sum : sums) sum.add_product(sum, factor);
        }
        GESTALT_UNROLL for (int i = 1; i < chains; ++i) sums[0] += sums[i];
        sums[0].store(values.data());
        benchmark::ClobberMemory();
      });
    });
  });
  return static_cast<double>(2 * steps * chains * kernels::cpu::active_lanes() * thread_count()) / seconds;
}

double peak_bytes() {
  constexpr Index rows = 1 << 20, channels = 128;  // 512 MB: far more than any cache
  const Tensor x = ones({rows, channels});
  return static_cast<double>(rows * channels * sizeof(float)) / best_seconds([&] { gestalt::detail::channel_sums(x); });
}

}  // namespace

const Machine& Machine::measured() {
  static const Machine machine = bench_device == Device::Cuda
                                     ? Machine{kernels::backend().peak_flops(), kernels::backend().peak_bytes()}
                                     : Machine{peak_flops(), peak_bytes()};
  return machine;
}

void measure(benchmark::State& state, const Work& work, const std::function<void()>& step) {
  step();
  if (bench_device == Device::Cuda) {
    constexpr int together = 20;  // in one graph, or the time would be that of asking and waiting
    const std::function<void()> graph = card().record([&] {
      for (int i = 0; i < together; ++i) step();
    });
    graph(), card().synchronize();
    while (state.KeepRunningBatch(together)) graph(), card().synchronize();
  } else {
    for ([[maybe_unused]] const auto turn : state) step();
  }
  const auto rate = [&](const std::string& name, double each_step) {
    if (each_step > 0) state.counters[name] = {each_step, benchmark::Counter::kIsIterationInvariantRate};
  };
  rate("nominal GFLOP", work.nominal_flops / 1e9);
  rate("executed GFLOP", work.executed_flops / 1e9);
  rate("GB", work.bytes / 1e9);
}

}  // namespace gestalt::bench
