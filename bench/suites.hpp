#pragma once

// What the suites share: their settings, the machine's limits, and the figures that each benchmark reports.

#include "spec.hpp"

#include <benchmark/benchmark.h>

#include <array>
#include <functional>
#include <string>
#include <vector>

namespace gestalt::bench {

/// What --device says.
inline Device bench_device = Device::Cpu;

/// Measured on the spot, with the active instruction set and thread count. For a card, by its specification.
struct Machine {
  double flops;  // float32 multiply-adds from registers, counted twice, each second
  double bytes;  // read from main memory each second

  static const Machine& measured();
};

struct Work {
  double nominal_flops = 0;   // by the definition, padding included
  double executed_flops = 0;  // in the products that the method really takes; 0 if unknown
  double bytes = 0;           // each array once
};

inline constexpr std::array<std::pair<kernels::Pass, const char*>, 3> passes{
    {{kernels::Pass::Forward, "forward"},
     {kernels::Pass::InputGrad, "input-grad"},
     {kernels::Pass::WeightGrad, "weight-grad"}}};

/// Times `step`, and reports its work as rates.
void measure(benchmark::State& state, const Work& work, const std::function<void()>& step);

/// Registers a benchmark. A gestalt::Error in it fails that benchmark, and the program.
void add(const std::string& name, const std::function<void(benchmark::State&)>& body);

/// One pass of one convolution, with random inputs and the reference's answer.
struct ConvTrial {
  kernels::Conv conv;
  kernels::Pass pass;
  Tensor first, second, result;  // as a ConvKernel takes them

  ConvTrial(const Spec& spec, kernels::Pass which, double zeros);

  Work work(double executed_flops = 0) const;
  /// Throws unless `result` is within this relative distance of the reference's.
  void check(double tolerance = 1e-4) const;
};

struct ConvSuite {
  std::vector<Spec> shapes;
  double zeros = 0.5;
  /// Every method that applies, and the kernels of bench/kernels; otherwise only the method that the library takes.
  bool ladder = false;
};

void add_conv_suite(const ConvSuite& suite);
void add_card_conv(const ConvSuite& suite, const Spec& spec, kernels::Pass pass, const std::string& name);
void add_onednn(const Spec& given, kernels::Pass pass, const std::string& name, double zeros);
std::string onednn_version();
void add_memory_suite();
/// Takes a line of bench/sweep.txt.
void add_op(const std::string& name);

void save_results(const std::string& workload, const std::string& file);

}  // namespace gestalt::bench
