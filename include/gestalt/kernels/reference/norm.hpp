#pragma once

// The passes over memory that batch norm is made of. kernels/norm_channels.hpp has the algebra that joins them.

#include <gestalt/kernels/geometry.hpp>
#include <gestalt/kernels/reference/conv.hpp>
#include <gestalt/kernels/reference/gate.hpp>

#include <algorithm>

namespace gestalt::kernels::reference {

/// The sum of each channel.
template <class T>
void channel_sums(const Table& table, const T* x, T* sums) {
  std::fill_n(sums, table.channels, T{0});
  for (Index i = 0; i < table.rows * table.channels; ++i) sums[i % table.channels] += x[i];
}

/// The mean of each channel, and its mean squared distance from that.
template <class T>
void channel_moments(const Table& table, const T* x, T* mean, T* variance) {
  const auto rows = static_cast<T>(table.rows);
  channel_sums(table, x, mean);
  for (Index c = 0; c < table.channels; ++c) mean[c] /= rows;
  std::fill_n(variance, table.channels, T{0});
  for (Index i = 0; i < table.rows * table.channels; ++i) {
    const T distance = x[i] - mean[i % table.channels];
    variance[i % table.channels] += distance * distance / rows;
  }
}

/// Also fills `gate`, unless that is null.
template <class T>
void normalize(const Table& table, const T* x, const Normal<T>& normal, const Finish<T>& finish, T* y, GateByte* gate) {
  for (Index i = 0; i < table.rows * table.channels; ++i) {
    y[i] = (x[i] - normal.mean[i % table.channels]) * normal.scale[i % table.channels];
  }
  apply_finish(table, finish, y);
  if (gate) set_gate(table.rows * table.channels, y, gate);
}

/// For each channel, the sums of dy and of dy * (x - mean).
template <class T>
void error_moments(const Table& table, const Gated<T>& dy, const T* x, const T* mean, T* sums, T* products) {
  std::fill_n(sums, table.channels, T{0});
  std::fill_n(products, table.channels, T{0});
  for (Index i = 0; i < table.rows * table.channels; ++i) {
    const Index c = i % table.channels;
    sums[c] += error_at(dy, i);
    products[c] += error_at(dy, i) * (x[i] - mean[c]);
  }
}

/// dx = (dy - offset - slope * (x - mean)) * scale. Leaves the gated error in `passed`, unless that is null.
/// Either result may overwrite dy.
template <class T>
void normalize_grad(const Table& table, const Gated<T>& dy, const T* x, const Normal<T>& normal, const T* offset,
                    const T* slope, T* dx, T* passed) {
  for (Index i = 0; i < table.rows * table.channels; ++i) {
    const Index c = i % table.channels;
    const T error = error_at(dy, i);
    dx[i] = (error - offset[c] - slope[c] * (x[i] - normal.mean[c])) * normal.scale[c];
    if (passed) passed[i] = error;
  }
}

}  // namespace gestalt::kernels::reference
