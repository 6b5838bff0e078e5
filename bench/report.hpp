#pragma once

#include "suites.hpp"

#include <format>
#include <iostream>

namespace gestalt::bench {

/// One line for each benchmark, with its rates beside the machine's limits.
class Report : public benchmark::BenchmarkReporter {
 public:
  bool ReportContext(const Context& /*context*/) override {
    const std::string where = bench_device == Device::Cuda
                                  ? card().name()
                                  : text(active_isa(), ", ", thread_count(), " threads, ", onednn_version());
    std::cout << std::format("{}; peak {:.0f} GFLOP/s, memory {:.0f} GB/s\n\n", where, machine_.flops / 1e9,
                             machine_.bytes / 1e9);
    std::cout << std::format("{:<58}{:>10}{:>9}{:>9}{:>8}{:>7}\n{:>77}{:>9}{:>8}\n", "", "ms", "nominal", "executed",
                             "share", "GB/s", "GFLOP/s", "GFLOP/s", "of peak");
    return true;
  }

  void ReportRuns(const std::vector<Run>& runs) override {
    for (const Run& run : runs) {
      if (run.counters.empty() || (run.run_type == Run::RT_Aggregate && run.aggregate_name != "median")) continue;
      const auto cell = [&](const std::string& counter, double unit = 1, const char* suffix = "") {
        const auto found = run.counters.find(counter);
        return found == run.counters.end() ? "" : std::format("{:.0f}{}", found->second.value / unit, suffix);
      };
      std::cout << std::format("{:<58}{:10.3f}{:>9}{:>9}{:>8}{:>7}  {}\n", run.run_name.function_name,
                               run.GetAdjustedRealTime(), cell("nominal GFLOP"), cell("executed GFLOP"),
                               cell("executed GFLOP", machine_.flops / 1e11, "%"), cell("GB"), run.report_label);
      std::fflush(stdout);
    }
  }

 private:
  Machine machine_ = Machine::measured();
};

}  // namespace gestalt::bench
