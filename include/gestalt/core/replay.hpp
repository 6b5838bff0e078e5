#pragma once

#include <gestalt/core/recording.hpp>
#include <gestalt/core/storage.hpp>

#include <algorithm>
#include <functional>
#include <memory>
#include <utility>

namespace gestalt {

/// A step that is repeated on the same tensors. On a card, asking for a small kernel takes longer than running it, so
/// the second call records the step's kernels as a CUDA graph, and later calls launch that graph and not the function.
/// On the CPU every call runs the function.
///
///   Replay step(device, [&] { optimizer.zero_grad(), loss(network(x)).backward(), optimizer.step(); });
///   for (...) x.assign(next_batch), step();
class Replay {
 public:
  Replay(Device device, std::function<void()> step) : device_(device), step_(std::move(step)) {}
  Replay(const Replay&) = delete;
  Replay& operator=(const Replay&) = delete;

  void operator()() {
    if (device_ == Device::Cpu || Recording::current() != nullptr) return step_();
    if (recording_ && !still_holds()) forget(), warm_ = false;
    if (recording_) {
      for (const std::function<void()>& chore : recording_->chores) chore();
      launch();
    } else if (std::exchange(warm_, true)) {
      record();
    } else {
      step_();  // fills the caches, whose work then stays out of the graph
    }
  }

  /// Whether the next call can do without the function.
  bool recorded() const { return recording_ && still_holds(); }

 private:
  void record() {
    auto recording = std::make_shared<Recording>(Recording{Storage::new_version()});
    graph_ = card().record([&] {
      const Recording::Scope scope(recording.get());
      step_();
    });
    recording_ = std::move(recording);
    // A step such as x = f(x) replaces a tensor that it read, so the next one reads other memory.
    bool repeatable = true;
    for (auto& [address, use] : recording_->uses) {
      if (!use.storage.expired()) {
        lasting_.push_back(use);
      } else if (use.older) {
        repeatable = false;
      }
    }
    launch();
    if (!repeatable || !still_holds()) forget();
  }

  void launch() const {
    if (!recording_->fed_bytes.empty()) card().feed(recording_->fed_memory.get(), recording_->fed_bytes);
    graph_();
    for (const Recording::Use& use : lasting_) {
      if (const auto storage = use.written ? use.storage.lock() : nullptr) storage->mark_changed();
    }
  }

  bool still_holds() const {
    const auto as_it_was = [](const Recording::Use& use) {
      const std::shared_ptr<Storage> storage = use.storage.lock();
      return storage && (!use.version || use.version == storage->version());
    };
    return std::ranges::all_of(lasting_, as_it_was) &&
           std::ranges::all_of(recording_->assumptions, [](const auto& holds) { return holds(); });
  }

  void forget() { graph_ = nullptr, recording_ = nullptr, lasting_.clear(); }

  Device device_;
  std::function<void()> step_, graph_;
  std::shared_ptr<Recording> recording_;
  std::vector<Recording::Use> lasting_;  // the storages that outlived the recorded call
  bool warm_ = false;
};

}  // namespace gestalt
