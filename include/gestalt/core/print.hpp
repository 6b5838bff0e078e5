#pragma once

#include <gestalt/core/tensor.hpp>

#include <ostream>
#include <string>

namespace gestalt {
namespace detail {

template <class T>
void print_axis(std::ostream& out, const Tensor& x, const Strides& strides, Index axis, const T* values) {
  if (axis == x.rank()) {
    out << *values;
    return;
  }
  constexpr Index shown_whole = 1000, ends = 3;
  const std::string separator = axis + 1 == x.rank() ? ", " : ",\n" + std::string(axis + 1, ' ');
  const Index size = x.size(axis);
  out << '[';
  for (Index i = 0; i < size; ++i) {
    if (i > 0) out << separator;
    if (i == ends && size > 2 * ends && x.elements() > shown_whole) {
      out << "..." << separator;
      i = size - ends;
    }
    print_axis(out, x, strides, axis + 1, values + i * strides[axis]);
  }
  out << ']';
}

}  // namespace detail

/// Prints the values (of a large tensor, only the ends of each axis), then the type and shape.
inline std::ostream& operator<<(std::ostream& out, const Tensor& x) {
  if (!x.defined()) return out << "undefined";
  if (x.elements() == 0) {
    out << "[]";
  } else {
    with_type(x.dtype(), [&]<class T>() { detail::print_axis(out, x, x.strides(), 0, x.on(Device::Cpu).raw<T>()); });
  }
  return out << ' ' << x.dtype() << x.shape() << (x.device() == Device::Cuda ? " on cuda" : "");
}

}  // namespace gestalt
