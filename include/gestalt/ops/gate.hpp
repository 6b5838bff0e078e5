#pragma once

#include <gestalt/autodiff/graph.hpp>
#include <gestalt/kernels/cpu/gate.hpp>
#include <gestalt/kernels/reference/gate.hpp>
#include <gestalt/ops/with_kernels.hpp>

#include <memory>

namespace gestalt::detail {

/// Where a backward rule that goes value by value can put its result: over the error itself if nobody else holds
/// that, since it is still in the cache.
inline Tensor room_for_result(const Tensor& error, Layout layout) {
  if (!error.unshared() || error.layout() != layout) return error.blank(error.shape(), layout);
  error.storage().mark_changed();
  return error;
}

/// Which outputs of a ReLU were positive. The CPU keeps only these bits, which lets the output itself be freed.
/// A card keeps the output, which saves it a kernel.
class Gate {
 public:
  /// Room for the bits of y, for a kernel to fill.
  explicit Gate(const Tensor& y) : layout_(y.layout()) {
    if (y.device() == Device::Cuda) output_ = Saved(y);
    if (y.device() == Device::Cpu)
      bytes_ = std::make_shared<Buffer<kernels::GateByte>>(kernels::gate_bytes(y.elements()));
  }

  static Gate of(const Tensor& y) {
    using kernels::cpu::set_gate, kernels::reference::set_gate;  // for float32, and for float64
    Gate gate(y);
    if (y.device() == Device::Cpu)
      with_float(y.dtype(), [&]<class T>() { set_gate(y.elements(), y.raw<T>(), gate.bytes()); });
    return gate;
  }

  kernels::GateByte* bytes() const { return bytes_ ? bytes_->data() : nullptr; }

  /// The error must have the layout of y.
  template <class T>
  kernels::Gated<T> over(const Tensor& error) const {
    return {error.address<T>(), bytes(), address_or_null<T>(*output_)};
  }

  /// The error where the gate is open, and zero elsewhere.
  Tensor pass(const Tensor& error) const {
    Tensor passed = room_for_result(error, layout_);
    with_kernels(error, [&]<class T>(Kernels<T>& run) {
      run.apply_gate(error.elements(), over<T>(error.in(layout_)), passed.address<T>());
    });
    return passed;
  }

 private:
  std::shared_ptr<Buffer<kernels::GateByte>> bytes_;
  Saved output_;
  Layout layout_;
};

}  // namespace gestalt::detail
