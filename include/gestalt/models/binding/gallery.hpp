#pragma once

// A world's scenes as a network's input. They are prepared once, for all batches and all networks.

#include <gestalt/data/dataset.hpp>
#include <gestalt/gestalt.hpp>
#include <gestalt/kernels/cpu/flat.hpp>
#include <gestalt/models/binding/world.hpp>

#include <mutex>
#include <optional>

namespace gestalt::binding {

/// Outside training.
inline constexpr Index scenes_at_once = 256;

class Gallery {
 public:
  Gallery(const World& world) : world_(world) {}  // NOLINT(google-explicit-constructor): a view of its world

  const World& world() const { return world_; }

  /// What a network makes of these scenes. Several threads may ask at once.
  Tensor show(const nn::Sequential& network, std::span<const Index> numbers) const {
    if (network.device() == Device::Cpu)
      return nn::FusedChain(network.children()).run(gestalt::detail::Images::of(foreground(), numbers));
    return network(fits_on_card() ? gather_rows(on_card(), numbers) : world_.pictures(numbers).to(Device::Cuda));
  }

 private:
  static constexpr Index most_card_bytes = Index{2} << 30;

  Index size() const { return std::ssize(world_.scenes); }
  Index side() const { return world_.design.side(); }
  bool fits_on_card() const { return size() * side() * side() * Index{sizeof(float)} <= most_card_bytes; }

  /// The layers would find the black background in each batch again.
  const kernels::cpu::Foreground& foreground() const {
    const std::lock_guard lock(mutex_);
    if (foreground_) return *foreground_;
    kernels::cpu::Foreground all(side(), std::array{0.0F});
    for_each_batch(0, size(), scenes_at_once, [&](std::span<const Index> numbers) {
      all.add(world_.pictures(numbers).raw<float>(), std::ssize(numbers));
    });
    return foreground_.emplace(std::move(all));
  }

  /// Painting and sending a batch would take longer than learning from it.
  const Tensor& on_card() const {
    const std::lock_guard lock(mutex_);
    if (!on_card_.defined()) on_card_ = world_.pictures(counting(size())).to(Device::Cuda);
    return on_card_;
  }

  const World& world_;
  mutable std::mutex mutex_;
  mutable std::optional<kernels::cpu::Foreground> foreground_;
  mutable Tensor on_card_;
};

}  // namespace gestalt::binding
