#pragma once

// Runs the command as a user runs it.

#include <gestalt/io/format.hpp>

#include <sys/wait.h>

#include "files.hpp"

namespace gestalt::file_tests {

struct Shell {
  ScratchFolder folder;
  /// Shell commands to run first.
  std::string setup{};
  std::string output{}, complaint{};

  /// Runs in the scratch folder, with the command in $gestalt. Returns the exit status, or -1 after a signal.
  int script(const std::string& commands) {
    const int status = std::system(text("cd ", folder.path(), " && export gestalt='", GESTALT_COMMAND, "'\n", setup,
                                        "\nexec >stdout 2>stderr\n", commands)
                                       .c_str());
    output = read_file(folder / "stdout");
    complaint = read_file(folder / "stderr");
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  }

  int run(const std::string& arguments) { return script("exec \"$gestalt\" " + arguments); }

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
