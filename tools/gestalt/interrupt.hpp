#pragma once

#include <csignal>
#include <initializer_list>

namespace gestalt::command {

/// While one of these lives, the first Ctrl-C only asks the program to stop. A second one ends it at once.
class Interrupt {
 public:
  Interrupt() { handle_with(note); }
  ~Interrupt() { handle_with(SIG_DFL); }
  Interrupt(const Interrupt&) = delete;
  Interrupt& operator=(const Interrupt&) = delete;

  static bool came() { return asked != 0; }

 private:
  static void handle_with(void (*handler)(int)) {
    for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, handler);
  }

  static void note(int signal) {
    asked = 1;
    std::signal(signal, SIG_DFL);
  }

  static inline volatile std::sig_atomic_t asked = 0;
};

}  // namespace gestalt::command
