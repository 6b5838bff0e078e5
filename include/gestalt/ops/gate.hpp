#pragma once

#include <gestalt/core/tensor.hpp>
#include <gestalt/kernels/dispatch.hpp>

#include <memory>

namespace gestalt::detail {

/// Where a backward rule that goes value by value can put its result: over the error itself if nobody else holds
/// that, since it is still in the cache.
inline Tensor room_for_result(const Tensor& error, Layout layout) {
  if (!error.unshared() || error.layout() != layout) return Tensor(error.shape(), error.dtype(), layout);
  error.storage().mark_changed();
  return error;
}

/// Which outputs of a ReLU were positive. Keeping only these bits lets the output itself be freed.
class Gate {
 public:
  /// Room for the bits of y, for a kernel to fill.
  explicit Gate(const Tensor& y)
      : bytes_(std::make_shared<Buffer<kernels::GateByte>>(kernels::gate_bytes(y.elements()))), layout_(y.layout()) {}

  static Gate of(const Tensor& y) {
    Gate gate(y);
    with_float(y.dtype(), [&]<class T>() { kernels::set_gate(y.elements(), y.raw<T>(), gate.bytes()); });
    return gate;
  }

  kernels::GateByte* bytes() const { return bytes_->data(); }

  /// The error where the gate is open, and zero elsewhere.
  Tensor pass(const Tensor& error) const {
    Tensor passed = room_for_result(error, layout_);
    with_float(error.dtype(), [&]<class T>() {
      kernels::apply_gate(error.elements(), kernels::Gated<T>{error.in(layout_).raw<T>(), bytes()}, passed.raw<T>());
    });
    return passed;
  }

 private:
  std::shared_ptr<Buffer<kernels::GateByte>> bytes_;
  Layout layout_;
};

}  // namespace gestalt::detail
