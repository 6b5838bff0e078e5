#pragma once

#include <cstdint>

namespace gestalt {

namespace nn {
class Module;
}

/// Is told, on one thread, which layer or backward rule is at work. bench/profile.hpp times them with this.
class Observer {
 public:
  Observer() = default;
  Observer(const Observer&) = delete;
  Observer& operator=(const Observer&) = delete;
  virtual ~Observer() = default;

  virtual void enter(const nn::Module& layer) = 0;
  virtual void enter(std::uint64_t node_serial) = 0;
  virtual void leave() = 0;

  static Observer*& current() {
    thread_local Observer* observer = nullptr;
    return observer;
  }
};

/// Tells the observer, if there is one, about a scope.
class Observed {
 public:
  template <class What>
  explicit Observed(const What& what) {
    if (observer_ != nullptr) observer_->enter(what);
  }
  ~Observed() {
    if (observer_ != nullptr) observer_->leave();
  }
  Observed(const Observed&) = delete;
  Observed& operator=(const Observed&) = delete;

 private:
  Observer* observer_ = Observer::current();
};

}  // namespace gestalt
