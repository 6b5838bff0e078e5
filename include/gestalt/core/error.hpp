#pragma once

#include <locale>
#include <sstream>
#include <stdexcept>
#include <string>

namespace gestalt {

/// What the library throws. The message names the op, what it needed and what it got.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The parts, printed one after another.
template <class... Parts>
std::string text(const Parts&... parts) {
  std::ostringstream out;
  out.imbue(std::locale::classic());  // or a program's locale could turn 1000 into "1,000"
  (out << ... << parts);
  return out.str();
}

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(const Parts&... message) {
  throw Error(text(message...));
}

template <class... Parts>
void require(bool condition, const Parts&... message) {
  if (!condition) fail(message...);
}

}  // namespace gestalt
