// Long runs meet Ctrl-C, kill -9 and a full disk, and must end on the same bits as an unbroken run.

#include <gestalt/io/weights.hpp>
#include <gestalt/models/binding/study.hpp>

#include <chrono>

#include "models/handwriting.hpp"
#include "photos.hpp"
#include "shell.hpp"

namespace gestalt::tests {
namespace {

struct LongRun {
  std::string arguments;
  std::string first_saved;  // a pattern for the files that show that it has begun
};

const std::vector<LongRun> long_runs{
    {"train robust photos --size 16 --epochs 8 --batch-size 8", "checkpoint.*"},
    {"train attention --model published --data data --epochs 8", "checkpoint-1.*"},
    {"bind study --table 2 --runs 2 --map location --scenes 48 --epochs 6 --batch-size 16 --dense 16 --shared 16",
     "cells/*.json"}};

/// All that a run leaves, but for how long it took.
std::string outcome_in(const std::filesystem::path& folder) {
  std::string all;
  for (auto [path, result] : binding::Study::load_results(folder)) {
    result.scores.seconds = 0;
    all += Json(result).dump();
  }
  if (!all.empty()) return all;
  for (const auto& [name, tensor] : load_weights(folder / "model.safetensors")) all += detail::bytes_in(tensor);
  return all;
}

/// Presses Ctrl-C as soon as the run has saved something. If the run gets to its end first, it starts afresh.
int interrupt(file_tests::Shell& shell, const LongRun& run, const std::string& out) {
  for (int tries = 0; tries < 10; ++tries) {
    remove_all(shell.folder / out);
    const int status =
        shell.script(text("\"$gestalt\" ", run.arguments, " --out ", out, " &\nuntil ls ", out, '/', run.first_saved,
                          " || ! kill -0 $!; do sleep 0.005; done >/dev/null 2>&1\nkill -INT $!; wait $!"));
    if (status == 1) return status;
  }
  return 0;
}

}  // namespace

TEST_CASE("training and studies go on to the same bits after Ctrl-C, a full disk and kills") {
  const char* const asked = std::getenv("GESTALT_KILLS");  // without it, only the first run is tried
  const int wanted = asked != nullptr ? std::stoi(asked) : 2;
  const LongRun run = long_runs[GENERATE_COPY(range(0, asked != nullptr ? 3 : 1))];
  INFO(run.arguments);
  file_tests::Shell shell;
  put_photos(shell.folder), put_drawn_data(shell.folder);
  const auto start = std::chrono::steady_clock::now();
  REQUIRE(shell.run(run.arguments + " --out whole") == 0);
  const std::chrono::duration<double> duration = std::chrono::steady_clock::now() - start;
  const auto is_as_unbroken = [&, whole = outcome_in(shell.folder / "whole")](const std::string& out) {
    return outcome_in(shell.folder / out) == whole;
  };

  CHECK(interrupt(shell, run, "stopped") == 1);
  CHECK_THAT(shell.complaint, ContainsSubstring("run the same command to go on"));
  shell.setup = "trap '' XFSZ; ulimit -f 16";  // a larger write fails, as on a full disk
  CHECK(shell.run(run.arguments + " --out stopped") == 1);
  CHECK_THAT(shell.complaint, ContainsSubstring("cannot write the file"));
  shell.setup = "";
  REQUIRE(shell.run(run.arguments + " --out stopped") == 0);
  CHECK(is_as_unbroken("stopped"));

  // A run that gets to its end before the kill is compared, and started afresh.
  const RandomStream moments(0);
  for (int kills = 0, tries = 0; kills < wanted; ++tries) {
    const double seconds = 0.01 + duration.count() / 2 * moments.uniform(tries);
    const int status = shell.script(text("timeout --foreground --preserve-status -s KILL ", seconds, " \"$gestalt\" ",
                                         run.arguments, " --out killed; exit $?"));
    INFO(shell.complaint);
    REQUIRE((status == 0 || status == 128 + SIGKILL));
    if (status == 0) {
      CHECK(is_as_unbroken("killed"));
      remove_all(shell.folder / "killed");
    } else {
      ++kills;
    }
  }
  REQUIRE(shell.run(run.arguments + " --out killed") == 0);
  CHECK(is_as_unbroken("killed"));
}

TEST_CASE("a stopped run does not overwrite a model that came into its folder meanwhile") {
  const LongRun run = long_runs[GENERATE(0, 1)];
  file_tests::Shell shell;
  put_photos(shell.folder), put_drawn_data(shell.folder);
  REQUIRE(interrupt(shell, run, "m") == 1);
  shell.folder.put("m/model.safetensors", "another run's");
  CHECK(shell.run(run.arguments + " --out m") == 1);
  CHECK_THAT(shell.complaint, ContainsSubstring("already holds a model"));
  CHECK(read_file(shell.folder / "m/model.safetensors") == "another run's");
}

}  // namespace gestalt::tests
