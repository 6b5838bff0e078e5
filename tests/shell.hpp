#pragma once

// Runs the command as a user runs it.

#include <gestalt/io/format.hpp>

#include <sys/wait.h>

#include "files.hpp"

namespace gestalt::file_tests {

struct Shell {
  ScratchFolder folder;
  std::string complaint{};

  /// Runs in the scratch folder, and returns the exit status.
  int run(const std::string& arguments) {
    const int status =
        std::system(text("cd ", folder.path(), " && '", GESTALT_COMMAND, "' ", arguments, " >stdout 2>stderr").c_str());
    complaint = read_file(folder / "stderr");
    return WEXITSTATUS(status);
  }

  /// Checks that the command fails with one line that names the cause.
  void check_refusal(const std::string& arguments, const std::string& cause) {
    INFO(arguments);
    const int status = run(arguments);
    CHECK((status == 1 || status == 2));
    CHECK_THAT(complaint, ContainsSubstring(cause));
    CHECK(std::ranges::count(complaint, '\n') == 1);
  }

  Json result(const std::string& out) const { return Json::parse(read_file(folder / out / "result.json")); }
};

}  // namespace gestalt::file_tests
