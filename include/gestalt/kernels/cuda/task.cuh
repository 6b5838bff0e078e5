#pragma once

// Work for the card, kept for later, and what it reads and writes.

#include <gestalt/kernels/cuda/check.cuh>

#include <algorithm>
#include <functional>
#include <initializer_list>
#include <memory>
#include <type_traits>
#include <vector>

namespace gestalt::kernels::cuda {

/// An array, named by its first byte. A pointer to const means that it is only read, and null means nothing.
struct Use {
  const void* array;
  bool written;

  template <class T>
  Use(T* start) : array(start), written(!std::is_const_v<T>) {}  // NOLINT(google-explicit-constructor)
};

using Uses = std::initializer_list<Use>;

/// What the backward pass does next to an error, in place: it adds another, and then applies a ReLU's gate.
struct Ending {
  const void* addend = nullptr;
  const void* gate = nullptr;
};

struct Task {
  std::vector<Use> uses;
  std::function<void(cudaStream_t, const Ending&)> run;
  const void* open_result = nullptr;  // if the kernel can apply an Ending to this on its way out
  Ending ending{};

  bool touches(const void* array, bool by_writing = false) const {
    const auto matches = [&](const Use& use) { return use.array == array && (use.written || !by_writing); };
    return array != nullptr && std::any_of(uses.begin(), uses.end(), matches);
  }
};

/// The tasks of a recorded step, in order.
struct Tape {
  std::vector<Task> tasks;
  std::vector<std::shared_ptr<void>> memory;  // all that was allocated meanwhile, so that no two tasks share by chance

  /// Has the kernel that made `array` do one more thing to it, which saves a kernel and a pass over memory.
  bool fold(const void* array, const Ending& more) {
    const auto last = std::find_if(tasks.rbegin(), tasks.rend(), [&](const Task& task) { return task.touches(array); });
    if (last == tasks.rend() || last->open_result != array || last->ending.gate != nullptr) return false;
    if (more.addend != nullptr && last->ending.addend != nullptr) return false;
    // The kernel now has to wait for its new operand, so it moves to the end. Its inputs must still be there.
    for (const Use& use : last->uses) {
      if (std::any_of(tasks.rbegin(), last, [&](const Task& later) { return later.touches(use.array, true); }))
        return false;
    }
    std::rotate(last.base() - 1, last.base(), tasks.end());
    Task& task = tasks.back();
    task.ending = {more.addend != nullptr ? more.addend : task.ending.addend, more.gate};
    task.uses.insert(task.uses.end(), {more.addend, more.gate});
    return true;
  }
};

}  // namespace gestalt::kernels::cuda
