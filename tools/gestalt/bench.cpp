#include "command.hpp"

#include <gestalt/bench/timing.hpp>
#include <gestalt/bench/workloads.hpp>
#include <gestalt/data/folder.hpp>
#include <gestalt/data/mnist.hpp>

#include <algorithm>
#include <memory>

namespace gestalt::command {
namespace {

struct Bench {
  Common common;
  std::vector<std::string> names;
  std::string precision = "fp32";
  std::string fashion;
  double seconds = 2;

  std::filesystem::path fashion_folder() const {
    if (!fashion.empty()) return fashion;
    const std::filesystem::path own = data_folder() / "fashion-mnist";
    return exists(own) ? own : "/usr/share/datasets/fashion-mnist";  // Debian's dataset-fashion-mnist
  }

  Tensor load_objects() const {
    require(is_directory(fashion_folder()), "pathway-step needs Fashion-MNIST, and ", fashion_folder().string(),
            " is missing; install dataset-fashion-mnist, or name its folder with --fashion");
    return load_mnist(fashion_folder()).inputs;
  }

  void run() const {
    require(precision == "fp32", "precision ", precision,
            " is not available: Gestalt has no bfloat16 kernels yet; use fp32");
    common.start();
    const auto chosen = [&](const std::string& name) { return names.empty() || std::ranges::count(names, name) > 0; };
    const Tensor objects = chosen("pathway-step") ? load_objects() : Tensor();  // fail before the timing, not after it
    Json times;
    std::string summary;
    for (const bench::Workload& workload : bench::workloads(objects)) {
      if (!chosen(workload.name)) continue;
      fmt::print(stderr, "timing {}\n", workload.name);
      manual_seed(common.seed);
      const double ms = bench::median_ms(workload.prepare(), seconds);
      MemoryPool::instance().trim();
      times[workload.name] = {{"ms", ms}};
      summary += fmt::format("{:<20}{:10.3f} ms\n", workload.name, ms);
    }
    common.finish(
        "bench", {{"workloads", times}, {"precision", precision}, {"seconds", seconds}, {"isa", name_of(active_isa())}},
        summary);
  }
};

}  // namespace

void add_bench(CLI::App& app) {
  CLI::App& command = *app.add_subcommand("bench", "Time the standard workloads");
  command.footer("Example: gestalt bench --workloads gpi-resnet50 dense-step");
  const auto job = std::make_shared<Bench>();
  std::vector<std::string> known;
  for (const bench::Workload& workload : bench::workloads({})) known.push_back(workload.name);
  command.add_option("--workloads", job->names, "Which to time")->check(CLI::IsMember(known))->default_str("all");
  command.add_option("--precision", job->precision, "Type to compute in")->check(CLI::IsMember({"fp32", "bf16"}));
  command.add_option("--seconds", job->seconds, "Time spent on each workload")->check(CLI::Range(0.0, 3600.0));
  command.add_option("--fashion", job->fashion, "Folder with Fashion-MNIST, for pathway-step");
  job->common.add_to(command, "out/bench");
  command.callback([job] { job->run(); });
}

}  // namespace gestalt::command
