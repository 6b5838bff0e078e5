// libFuzzer's entry. GESTALT_READER names one of readers.hpp.

#include <cstdlib>

#include "readers.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const char* bytes, std::size_t size) {
  static const std::string reader = std::getenv("GESTALT_READER");
  gestalt::tests::accepts(reader, {bytes, size});
  return 0;
}
