#pragma once

#include <gestalt/core/card.hpp>
#include <gestalt/core/layout.hpp>
#include <gestalt/core/memory.hpp>
#include <gestalt/core/recording.hpp>

#include <array>
#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <utility>

namespace gestalt {

/// The memory behind a tensor and its reshaped or detached twins.
class Storage : public std::enable_shared_from_this<Storage> {
 public:
  /// What is worth keeping about these values until they change.
  enum class Derived { RowMajorCopy, OtherDeviceCopy, ForwardWeights, BackwardWeights, FoldedNorm };
  /// Whatever else a derived thing depends on.
  using Key = std::array<std::uint64_t, 8>;

  Storage(Index count, std::size_t bytes_each, Device device, Layout order = Layout::RowMajor)
      : layout(order),
        on_host_(device == Device::Cpu ? Buffer<std::byte>(count * bytes_each) : Buffer<std::byte>()),
        on_card_(device == Device::Cuda ? card().allocate(count, bytes_each) : nullptr) {}

  Storage(CardMemory memory, Layout order) : layout(order), on_card_(std::move(memory)) {}

  Device device() const { return on_card_ ? Device::Cuda : Device::Cpu; }

  /// An address in the memory of device().
  template <class T = void>
  T* data() {
    if (!on_card_) rely_on();  // a replay does not repeat what the host does with these values
    if (Recording::current() != nullptr) use();
    return static_cast<T*>(on_card_ ? on_card_.get() : on_host_.data());
  }

  /// Takes over the memory of another storage, which has the same values in another order.
  void reorder_as(Storage&& other) {
    layout = other.layout;
    on_host_ = std::move(other.on_host_);
  }

  /// No two states of any storage share a version, so it identifies the values.
  std::uint64_t version() const { return version_; }

  /// The version, for a caller that keeps something made of these values.
  std::uint64_t rely_on() {
    if (Recording::current() != nullptr && use().older) use().version = version_;
    return version_;
  }

  void mark_changed() {
    if (Recording::current() != nullptr) {
      require(on_card_ || !use().older, "replay: the step changes a tensor on the cpu, which a replay would not; ",
              "move it with .to(Device::Cuda), or change it outside the step");
      use().written = true;
    }
    const std::lock_guard lock(mutex_);
    version_ = new_version();
    derived_.clear();
  }

  /// The result of make(), worked out once for these values and this key.
  template <class Make>
  auto derived(Derived what, const Key& key, const Make& make) {
    using Result = decltype(make());
    rely_on();
    const std::lock_guard lock(mutex_);
    Entry& entry = derived_[what];
    if (!entry.value || entry.key != key) {
      // What a recording makes has no values yet, so nobody else may find it.
      if (Recording::current() != nullptr) return std::shared_ptr<const Result>(std::make_shared<Result>(make()));
      entry = {key, std::make_shared<Result>(make())};
    }
    return std::static_pointer_cast<const Result>(entry.value);
  }

  static std::uint64_t new_version() {
    static std::atomic<std::uint64_t> last = 0;
    return ++last;
  }

  Layout layout;

 private:
  struct Entry {
    Key key{};
    std::shared_ptr<const void> value;
  };

  [[gnu::noinline]] Recording::Use& use() {
    Recording& recording = *Recording::current();
    const bool older = born_ < recording.first_version;
    return recording.uses.try_emplace(this, Recording::Use{weak_from_this(), on_card_, older, !older}).first->second;
  }

  Buffer<std::byte> on_host_;
  CardMemory on_card_;
  std::uint64_t born_ = new_version(), version_ = born_;
  std::recursive_mutex mutex_;  // make() may need another derived thing
  std::map<Derived, Entry> derived_;
};

}  // namespace gestalt
