#pragma once

// A replayed step runs on the card alone: see core/replay.hpp. This is the list of what it needs from the host.

#include <gestalt/core/card.hpp>

#include <cstdint>
#include <cstring>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <utility>
#include <vector>

namespace gestalt {

class Storage;
struct Node;

struct Recording {
  struct Use {
    std::weak_ptr<Storage> storage;
    CardMemory memory;                       // lives as long as the kernels that know its address
    bool older;                              // than the recording
    bool written = false;                    // by the step
    std::optional<std::uint64_t> version{};  // if the step only holds for these values
  };

  static constexpr Index most_fed_bytes = 1 << 18;

  std::uint64_t first_version;
  std::map<const Storage*, Use> uses{};
  std::set<const Node*> cleared{};  // the leaves whose gradients the step has dropped
  std::vector<std::function<bool()>> assumptions{};
  std::vector<std::function<void()>> chores{};
  std::vector<std::byte> fed_bytes{};
  CardMemory fed_memory = card().allocate(most_fed_bytes, 1);

  /// The one that this thread is making, if any.
  static Recording*& current() {
    thread_local Recording* recording = nullptr;
    return recording;
  }

  /// Until it dies, this is the thread's recording. Null pauses one.
  class Scope {
   public:
    explicit Scope(Recording* recording) : before_(std::exchange(current(), recording)) {}
    ~Scope() { current() = before_; }
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;

   private:
    Recording* before_;
  };
};

/// Does something on the host now, such as counting a step, and again whenever this step is replayed.
template <class Chore>
void each_time(const Chore& chore) {
  if (Recording::current() != nullptr) Recording::current()->chores.emplace_back(chore);
  const Recording::Scope paused(nullptr);
  chore();
}

/// A kernel's argument that changes from step to step, such as a learning rate.
template <class T>
struct Fed {
  T value;
  const T* live = nullptr;  // on the card: where a replay puts the latest value

  GESTALT_ANYWHERE T operator*() const { return live != nullptr ? *live : value; }
};

/// The result of make(), which is called again for each replay.
template <class Make>
auto fed(const Make& make) -> Fed<decltype(make())> {
  using T = decltype(make());
  Recording* const recording = Recording::current();
  if (recording == nullptr) return {make()};
  const Recording::Scope paused(nullptr);
  const Index place = round_up(std::ssize(recording->fed_bytes), alignof(T)), end = place + Index{sizeof(T)};
  require(end <= Recording::most_fed_bytes, "replay: the step changes too many settings; record a smaller one");
  recording->fed_bytes.resize(end);
  const auto write = [=](const T& value) { std::memcpy(&recording->fed_bytes[place], &value, sizeof(T)); };
  const T first = make();
  write(first);
  recording->chores.emplace_back([=] { write(make()); });
  return {first, reinterpret_cast<const T*>(static_cast<const std::byte*>(recording->fed_memory.get()) + place)};
}

}  // namespace gestalt
