#pragma once

#include <initializer_list>
#include <locale>
#include <sstream>
#include <stdexcept>
#include <string>
#include <utility>

namespace gestalt {

/// What the library throws. The message names the op, what it needed and what it got.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

namespace detail {

/// Anything that can be printed. Messages hide their parts' types, or each one would be compiled on its own.
class Printable {
 public:
  Printable(const char* words)  // NOLINT(google-explicit-constructor)
      : Printable(words, [](std::ostream& out, const void* part) { out << static_cast<const char*>(part); }) {}
  template <class T>
  Printable(const T& value)  // NOLINT(google-explicit-constructor)
      : Printable(static_cast<const void*>(&value),
                  [](std::ostream& out, const void* part) { out << *static_cast<const T*>(part); }) {}

  [[gnu::noinline]] static std::string join(std::initializer_list<Printable> parts) {
    std::ostringstream out;
    out.imbue(std::locale::classic());  // or a program's locale could turn 1000 into "1,000"
    for (const Printable& part : parts) part.print_(out, part.part_);
    return out.str();
  }

  [[noreturn, gnu::cold, gnu::noinline]] static void raise(std::initializer_list<Printable> parts) {
    throw Error(join(parts));
  }

 private:
  using Print = void (*)(std::ostream&, const void*);

  Printable(const void* part, Print how) : part_(part), print_(how) {}

  const void* part_;
  Print print_;
};

}  // namespace detail

/// The parts, printed one after another.
template <class... Parts>
std::string text(const Parts&... parts) {
  return detail::Printable::join({parts...});
}

/// The entries of a list, with a separator between them.
template <class List>
std::string joined(const List& entries, const char* separator = ", ") {
  std::string all;
  for (const char* before = ""; const auto& entry : entries) all += text(std::exchange(before, separator), entry);
  return all;
}

template <class... Parts>
[[noreturn]] void fail(const Parts&... message) {
  detail::Printable::raise({message...});
}

template <class... Parts>
void require(bool condition, const Parts&... message) {
  if (!condition) detail::Printable::raise({message...});
}

}  // namespace gestalt
