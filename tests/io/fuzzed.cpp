#include "files.hpp"
#include "fuzz/readers.hpp"

namespace gestalt::file_tests {

TEST_CASE("damaged inputs, with any that the fuzzer has found, do their readers no harm") {
  CHECK(tests::accepts("pickle", read_file(fixture("checkpoints/small-legacy.pt"))));
  for (const fs::directory_entry& file : fs::directory_iterator(fixture("fuzzed"))) {
    const std::string name = file.path().filename();
    CAPTURE(name);
    CHECK_NOTHROW(tests::accepts(name.substr(0, name.find('-')), read_file(file)));
  }
}

}  // namespace gestalt::file_tests
