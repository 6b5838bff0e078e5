#include "report.hpp"
#include "rung.hpp"
#include "suites.hpp"

#include <gestalt/bench/profile.hpp>
#include <gestalt/bench/timing.hpp>
#include <gestalt/bench/workloads.hpp>

#include <CLI/CLI.hpp>
#include <nlohmann/json.hpp>

#include <format>
#include <iostream>
#include <optional>

namespace gestalt::bench {
namespace {

bool any_failed = false;

void print_profile(const std::string& workload, const std::string& kernel) {
  const auto own = std::ranges::find(Rung::all(), kernel, &ConvKernel::name);
  require(kernel.empty() || own != Rung::all().end(), "no file in bench/kernels has a kernel named '", kernel, "'");
  require(kernel.empty() || own->device == bench_device, "the kernel '", kernel, "' needs another --device");
  const Step step = prepare(workload, 1, {}, bench_device);
  std::optional<UseKernel> use;
  if (!kernel.empty()) use.emplace(*own);
  std::cout << profile(step.network, step.run);
}

void print_workload_times() {
  nlohmann::ordered_json result;
  if (bench_device == Device::Cuda) result["card"] = card().name();
  for (const std::string& name : workload_names()) {
    manual_seed(0);
    const Step step = prepare(name, 1, {}, bench_device);
    result["workloads"][name] = {{"ms", median_ms(step.timed(), 0.5)},
                                 {"eager", median_ms([&] { step.run(), synchronize(bench_device); }, 0.2)}};
  }
  std::cout << result << '\n';
}

struct Settings {
  int threads = thread_count();
  std::string isa{name_of(active_isa())}, method, precision = "fp32", device = "cpu";

  void add_to(CLI::App& app) {
    std::vector<std::string> methods;
    for (const Method each : all_methods) methods.emplace_back(name_of(each));
    app.add_option("--threads", threads, "Threads to use");
    app.add_option("--device", device, "Where to compute")->check(CLI::IsMember({"cpu", "cuda"}));
    app.add_option("--isa", isa, "baseline, avx2 or avx512");
    app.add_option("--method", method, "Forces a method wherever it applies")->check(CLI::IsMember(methods));
    app.add_option("--precision", precision, "What factors may be rounded to")->check(CLI::IsMember({"fp32", "bf16"}));
  }

  void apply() const {
    bench_device = device == "cuda" ? Device::Cuda : Device::Cpu;
    require_available(bench_device);
    set_thread_count(threads);
    omp_set_num_threads(threads);  // for Eigen and oneDNN
    set_isa(isa_named(isa));
    if (isa != name_of(Isa::Avx512)) setenv("ONEDNN_MAX_CPU_ISA", isa == name_of(Isa::Avx2) ? "AVX2" : "SSE41", 1);
    if (precision == "bf16") set_precision(Precision::BFloat16);
    for (const Method each : all_methods) {
      if (method == name_of(each)) force_method(each);
    }
  }
};

int run(int argc, char** argv) {
  CLI::App app("Checks and times Gestalt's kernels. Google Benchmark's --benchmark_* options work too.", "tools/bench");
  app.option_defaults()->always_capture_default();
  app.fallthrough()->require_subcommand(1)->allow_extras();
  Settings settings;
  settings.add_to(app);
  ConvSuite suite;
  std::vector<std::string> words;
  std::string workload, kernel, file;
  CLI::App* const kernels = app.add_subcommand("kernels", "Every kernel and pass, or the given convolutions");
  CLI::App* const ladder =
      app.add_subcommand("ladder", "From plain loops to Winograd, with the kernels of bench/kernels");
  for (CLI::App* const command : {kernels, ladder}) {
    command->add_option("shapes", words, text("Such as n8c64h56o128k3p1, with ", Spec::letters))->default_str("");
    command->add_option("--zeros", suite.zeros, "Share of zeros in activity and error")->check(CLI::Range(0.0, 0.99));
  }
  CLI::App* const ops = app.add_subcommand("ops", "Whole ops through the public API, forward and backward");
  ops->add_option("ops", words, "Lines of bench/sweep.txt")->required()->default_str("");
  CLI::App* const layers = app.add_subcommand("profile", "Where a workload's time goes, layer by layer");
  layers->add_option("workload", workload)->required()->check(CLI::IsMember(workload_names()));
  layers->add_option("--kernel", kernel, "Switches in a kernel of bench/kernels");
  CLI::App* const times = app.add_subcommand("workloads", "The time of each workload, replayed and not, as JSON");
  CLI::App* const machine = app.add_subcommand("machine", "The peak in GFLOP/s and the memory's rate in GB/s");
  CLI::App* const results = app.add_subcommand("results", "Saves a workload's output and gradients as safetensors");
  results->add_option("workload", workload)->required()->check(CLI::IsMember(workload_names()));
  results->add_option("file", file)->required();
  CLI11_PARSE(app, argc, argv);
  benchmark::Initialize(&argc, argv);
  for (const std::string& extra : app.remaining(true))
    require(extra.starts_with("--benchmark_"), "unknown argument ", extra);
  settings.apply();
  require(bench_device == Device::Cpu || !(*ops || *results), "`ops` and `results` are for the cpu");

  if (*layers) print_profile(workload, kernel);
  if (*machine)
    std::cout << std::format("{:.0f} {:.0f}\n", Machine::measured().flops / 1e9, Machine::measured().bytes / 1e9);
  if (*results) save_results(workload, file);
  if (*times) print_workload_times();
  if (*layers || *machine || *results || *times) return 0;
  if (*ops) {
    for (const std::string& word : words) add_op(word);
    benchmark::RunSpecifiedBenchmarks();
    return any_failed ? 1 : 0;
  }
  suite.ladder = ladder->parsed();
  if (words.empty() && suite.ladder) words = {"c64h56o64k3p1", "n256c512o512"};
  const bool everything = words.empty();
  if (everything) {
    words = {"c3h224o64k7s2p3", "c64h56o64k3p1",      "c128h56o128k3s2p1",  "c256h14o1024", "c512h7o512k3p1",
             "n32c1h70o16k3p1", "n32c32h16o64k4s2p1", "n8c96h28o96k3p1g96", "n128c500o500"};
  }
  for (const std::string& word : words) suite.shapes.emplace_back(word);
  add_conv_suite(suite);
  if (everything) add_memory_suite();
  Report report;
  benchmark::RunSpecifiedBenchmarks(&report);
  return any_failed ? 1 : 0;
}

}  // namespace

void add(const std::string& name, const std::function<void(benchmark::State&)>& body) {
  const auto guarded = [=](benchmark::State& state) {
    try {
      body(state);
    } catch (const Error& failure) {
      any_failed = true;
      std::cerr << std::format("{}: {}\n", name, failure.what());
      state.SkipWithError(failure.what());
    }
  };
  benchmark::RegisterBenchmark(name.c_str(), guarded)->Unit(benchmark::kMillisecond)->UseRealTime();
}

}  // namespace gestalt::bench

int main(int argc, char** argv) try { return gestalt::bench::run(argc, argv); } catch (const std::exception& failure) {
  std::cerr << "bench: " << failure.what() << '\n';
  return 1;
}
