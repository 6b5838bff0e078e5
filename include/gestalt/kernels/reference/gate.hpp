#pragma once

// ReLU's backward rule, from one bit for each value.

#include <gestalt/kernels/geometry.hpp>

namespace gestalt::kernels::reference {

template <class T>
void set_gate(Index count, const T* y, GateByte* gate) {
  for (Index i = 0; i < count; ++i) {
    if (i % 8 == 0) gate[i / 8] = 0;
    if (!(y[i] <= 0)) gate[i / 8] |= 1 << i % 8;
  }
}

template <class T>
T error_at(const Gated<T>& dy, Index i) {
  return !dy.gate || (dy.gate[i / 8] >> i % 8 & 1) != 0 ? dy.error[i] : 0;
}

/// dx may overwrite dy.
template <class T>
void apply_gate(Index count, const Gated<T>& dy, T* dx) {
  for (Index i = 0; i < count; ++i) dx[i] = error_at(dy, i);
}

}  // namespace gestalt::kernels::reference
