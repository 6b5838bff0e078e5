#pragma once

#include <utility>

namespace gestalt {

/// A mode that is on, for this thread, while an object of the class `Mode` lives.
template <class Mode>
class ThreadSwitch {
 public:
  ThreadSwitch() : before_(std::exchange(active(), true)) {}
  ~ThreadSwitch() { active() = before_; }
  ThreadSwitch(const ThreadSwitch&) = delete;
  ThreadSwitch& operator=(const ThreadSwitch&) = delete;

  static bool& active() {
    thread_local bool on = false;
    return on;
  }

 private:
  bool before_;
};

}  // namespace gestalt
