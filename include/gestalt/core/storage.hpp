#pragma once

#include <gestalt/core/device.hpp>
#include <gestalt/core/memory.hpp>

#include <array>
#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>

namespace gestalt {

/// The order of a tensor's values in memory. Convolutions leave images channels last (N, H, W, C), and the ops
/// after them keep that order. Users never see it.
enum class Layout { RowMajor, ChannelsLast };

/// The memory behind a tensor and its reshaped or detached twins.
class Storage {
 public:
  /// What is worth keeping about these values until they change.
  enum class Derived { RowMajorCopy, ForwardWeights, BackwardWeights, FoldedNorm };
  /// Whatever else a derived thing depends on.
  using Key = std::array<std::uint64_t, 8>;

  Storage(std::size_t bytes, Layout order) : memory(bytes), layout(order) {}

  /// No two states of any storage share a version, so it identifies the values.
  std::uint64_t version() const { return version_; }

  void mark_changed() {
    const std::lock_guard lock(mutex_);
    version_ = new_version();
    derived_.clear();
  }

  /// The result of make(), worked out once for these values and this key.
  template <class Make>
  auto derived(Derived what, const Key& key, const Make& make) {
    using Result = decltype(make());
    const std::lock_guard lock(mutex_);
    Entry& entry = derived_[what];
    if (!entry.value || entry.key != key) entry = {key, std::make_shared<Result>(make())};
    return std::static_pointer_cast<const Result>(entry.value);
  }

  Buffer<std::byte> memory;
  Layout layout;
  Device device = Device::Cpu;

 private:
  struct Entry {
    Key key{};
    std::shared_ptr<const void> value;
  };

  static std::uint64_t new_version() {
    static std::atomic<std::uint64_t> last = 0;
    return ++last;
  }

  std::uint64_t version_ = new_version();
  std::recursive_mutex mutex_;  // make() may need another derived thing
  std::map<Derived, Entry> derived_;
};

}  // namespace gestalt
