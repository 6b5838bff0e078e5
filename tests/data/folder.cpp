#include <gestalt/data/folder.hpp>

#include <optional>

#include "catch.hpp"

namespace gestalt::file_tests {
namespace {

/// Sets an environment variable while it lives.
class Variable {
 public:
  Variable(const char* name, const char* value) : name_(name) {
    if (const char* const before = std::getenv(name)) before_ = before;
    setenv(name, value, 1);
  }
  ~Variable() { before_ ? setenv(name_, before_->c_str(), 1) : unsetenv(name_); }

 private:
  const char* name_;
  std::optional<std::string> before_;
};

}  // namespace

TEST_CASE("data_folder prefers GESTALT_DATA, then the XDG cache, then the home folder") {
  const Variable no_choice("GESTALT_DATA", ""), invalid_cache("XDG_CACHE_HOME", "relative"), home("HOME", "/home");
  CHECK(data_folder() == "/home/.cache/gestalt");
  const Variable cache("XDG_CACHE_HOME", "/cache");
  CHECK(data_folder() == "/cache/gestalt");
  const Variable choice("GESTALT_DATA", "data");
  CHECK(data_folder() == "data");
}

}  // namespace gestalt::file_tests
