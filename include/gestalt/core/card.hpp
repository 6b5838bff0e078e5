#pragma once

// What tensors need from a graphics card. kernels/cuda/ implements it, and linking gestalt::cuda plugs that in, so
// no other source file needs CUDA's headers or its compiler.

#include <gestalt/core/error.hpp>
#include <gestalt/core/layout.hpp>

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>

namespace gestalt {

using CardMemory = std::shared_ptr<void>;

/// Calls put work in a queue and return. The card does it in that order, whichever thread they come from.
class Card {
 public:
  Card() = default;
  Card(const Card&) = delete;
  Card& operator=(const Card&) = delete;
  virtual ~Card() = default;

  virtual std::string name() const = 0;

  virtual CardMemory allocate(Index count, std::size_t bytes_each) = 0;
  virtual CardMemory upload(const void* values, Index count, std::size_t bytes_each) = 0;
  /// These two wait until the queue is empty, and throw if a kernel has met bad input.
  virtual void download(const void* from, void* to, std::size_t bytes) = 0;
  virtual void synchronize() = 0;
  /// Returns idle memory to the driver.
  virtual void trim() = 0;

  virtual void fill(void* values, DType dtype, Index count, double value) = 0;
  virtual void copy(const Shape& shape, const Strided& to, const Strided& from) = 0;
  virtual void add(void* sum, const void* more, DType dtype, Index count) = 0;
  virtual void gather_rows(void* to, const void* from, DType dtype, const Index* rows, Index count, Index length) = 0;

  /// Calls `step`, but keeps the work that this thread asks for. The result puts all of it in the queue at once.
  virtual std::function<void()> record(const std::function<void()>& step) = 0;
  /// Overwrites memory on the card, between replays.
  virtual void feed(void* to, std::span<const std::byte> bytes) = 0;
};

namespace detail {

/// Set before main, in a program that links gestalt::cuda.
inline Card& (*open_card)() = nullptr;

}  // namespace detail

/// The first visible GPU. Throws if there is none, with the reason.
inline Card& card() {
  require(detail::open_card != nullptr,
          "device cuda is not available: this program was built without the CUDA back end; ",
          "install the CUDA toolkit and link gestalt::cuda, or use cpu");
  return detail::open_card();
}

inline void require_available(Device device) {
  if (device == Device::Cuda) card();
}

/// Waits until a device has done all that it was asked to. Reading a tensor does so by itself.
inline void synchronize(Device device) {
  if (device == Device::Cuda) card().synchronize();
}

}  // namespace gestalt
