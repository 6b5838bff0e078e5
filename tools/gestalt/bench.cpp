#include "command.hpp"

#include <gestalt/bench/profile.hpp>
#include <gestalt/bench/timing.hpp>
#include <gestalt/bench/workloads.hpp>

#include <format>
#include <memory>
#include <print>

namespace gestalt::command {
namespace {

struct Bench {
  Common common;
  std::vector<std::string> names = bench::workload_names();
  std::string precision = "fp32";
  std::string fashion;
  double seconds = 2;
  Index batch_factor = 1;
  bool profile = false;

  void run() const {
    if (precision == "bf16") set_precision(Precision::BFloat16);
    common.start();
    Json times;
    std::string summary;
    for (const std::string& name : names) {
      std::println(stderr, "timing {}", name);
      manual_seed(common.seed);
      MemoryPool::instance().trim();
      const bench::Step step = bench::prepare(name, batch_factor, fashion, chosen_device);
      const double ms = bench::median_ms(step.timed(), seconds);
      times[name] = {{"ms", ms}};
      summary += std::format("{:<20}{:10.3f} ms\n", name, ms);
      if (profile) summary += text('\n', bench::profile(step.network, step.run), '\n');
    }
    common.finish(
        "bench", {{"workloads", times}, {"precision", precision}, {"seconds", seconds}, {"batch_factor", batch_factor}},
        summary);
  }
};

}  // namespace

void add_bench(CLI::App& app) {
  CLI::App& command = *app.add_subcommand("bench", "Time the standard workloads");
  command.footer("Example: gestalt bench --workloads gpi-resnet50 dense-step");
  const auto job = std::make_shared<Bench>();
  command.add_option("--workloads", job->names, "Which to time")
      ->check(CLI::IsMember(bench::workload_names()))
      ->default_str("all");
  command.add_option("--precision", job->precision, "What factors may be rounded to")
      ->check(CLI::IsMember({"fp32", "bf16"}));
  command.add_option("--seconds", job->seconds, "Time spent on each workload")->check(CLI::Range(0.0, 3600.0));
  command.add_option("--fashion", job->fashion, "Folder with Fashion-MNIST, for pathway-step");
  command.add_option("--batch-factor", job->batch_factor, "Multiplies each workload's batch")->check(CLI::Range(1, 64));
  command.add_flag("--profile", job->profile, "Also shows each layer's time");
  job->common.add_to(command, "out/bench");
  command.callback([job] { job->run(); });
}

}  // namespace gestalt::command
