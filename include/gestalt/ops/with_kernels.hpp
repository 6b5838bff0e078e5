#pragma once

// How ops reach their kernels, on either device.

#include <gestalt/core/tensor.hpp>
#include <gestalt/kernels/dispatch.hpp>

namespace gestalt {

using kernels::Kernels;

/// Calls `[&]<class T>(Kernels<T>& run) { ... }` with the kernels for x's type and device.
template <class Body>
decltype(auto) with_kernels(const Tensor& x, const Body& body) {
  return with_float(x.dtype(), [&]<class T>() { return body(kernels::on<T>(x.device())); });
}

namespace detail {

/// The values, or null for an undefined tensor.
template <class T>
T* address_or_null(const Tensor& x) {
  return x.defined() ? x.address<T>() : nullptr;
}

}  // namespace detail
}  // namespace gestalt
