#include "binding_options.hpp"
#include "interrupt.hpp"
#include "progress.hpp"

#include <gestalt/models/binding/study.hpp>

#include <format>
#include <memory>
#include <mutex>
#include <sstream>

namespace gestalt::command {
namespace {

struct BindStudy {
  BindingOptions options;
  binding::Plan plan;
  std::string shard = "0/1";

  void run() {
    std::istringstream words(shard);
    char slash = 0;
    require(words >> plan.shard >> slash >> plan.shards && slash == '/' && words.eof(),
            "--shard needs I/N, such as 0/4, got '", shard, "'");
    require(!plan.beyond || std::ranges::contains(plan.tables, 4), "--beyond works on Table 4's scenes; add --table 4");
    binding::Study study{options.common.out, plan, [&](Index table) { return options.settings_of(table); },
                         chosen_device};
    Index cells = 0, done = 0;
    for (const binding::Group& group : plan.groups()) {
      cells += std::ssize(group);
      done += std::ranges::count_if(group, [&](const binding::Cell& cell) { return study.is_done(cell); });
    }
    Json settings;
    for (const Index table : plan.tables) settings[text(table)] = options.settings_of(table);
    const Batch fashion = options.fashion();
    options.common.start();

    const Index before = done;
    std::mutex mutex;
    ProgressBar bar("study");
    bar.update(done, cells);
    const Interrupt interrupt;
    study.on_progress = [](const Progress&) {
      require(!Interrupt::came(), "stopped; the finished cells are kept, so run the same command to go on");
    };
    study.on_result = [&](const binding::Result& result) {
      const std::lock_guard lock(mutex);
      bar.say(std::format("{}/{} {}: {:.1f}% after {} epochs, {:.0f} s", ++done, cells, result.cell.label(),
                          100 * result.scores.test_accuracy, result.scores.epochs, result.scores.seconds));
      bar.update(done, cells);
    };
    study.run(fashion);
    options.common.finish(
        "bind study",
        {{"tables", plan.tables},
         {"maps", plan.maps},
         {"runs", plan.runs},
         {"beyond", plan.beyond},
         {"shard", shard},
         {"settings", settings},
         {"data", options.data},
         {"cells", cells},
         {"trained", done - before}},
        std::format(
            "All {} cells are done, {} of them just now. Next, give their folder to `gestalt bind report --study`\n",
            cells, done - before));
  }
};

}  // namespace

void add_bind_study(CLI::App& bind) {
  CLI::App& command = *bind.add_subcommand("study", "Train whole tables, or go on training them");
  command.footer("Example: gestalt bind study --table 1 --shard 0/2");
  const auto job = std::make_shared<BindStudy>();
  command.add_option("--table", job->plan.tables, "The paper's tables to train")
      ->delimiter(',')
      ->check(CLI::Range(1, 6));
  add_names(command, "--map", job->plan.maps, "Only these maps");
  command.add_option("--runs", job->plan.runs, "Runs of each cell")->check(CLI::Range(1, 1000));
  command.add_flag("--beyond", job->plan.beyond, "Add to Table 4 a softmax for each object, and single pathways");
  command.add_option("--shard", job->shard, "I/N: train only share I of N, counted from 0");
  job->options.add_to(command, "out/binding");
  command.callback([job] { job->run(); });
}

}  // namespace gestalt::command
