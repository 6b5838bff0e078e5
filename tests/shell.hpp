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

  Json result(const std::string& out) const { return Json::parse(read_file(folder / out / "result.json")); }
};

}  // namespace gestalt::file_tests
