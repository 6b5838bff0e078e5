#pragma once

// The kernels that the CPU and the card both have, with the same arguments. Pointers are to the memory of the device.

#include <gestalt/core/layout.hpp>
#include <gestalt/core/random_stream.hpp>
#include <gestalt/core/recording.hpp>
#include <gestalt/kernels/geometry.hpp>
#include <gestalt/kernels/norm_channels.hpp>
#include <gestalt/kernels/update_rules.hpp>

namespace gestalt::kernels {

template <class T>
class Kernels {
 public:
  virtual ~Kernels() = default;

  // reference/pool.hpp, gate.hpp, conv.hpp and norm.hpp define these.
  virtual void max_pool(const Pool& pool, const T* x, bool relu, T* y, Winner* winners) = 0;
  virtual void max_pool_grad(const Pool& pool, const T* dy, const Winner* winners, T* dx) = 0;
  virtual void avg_pool(const Pool& pool, const T* x, T* y) = 0;
  virtual void avg_pool_grad(const Pool& pool, const T* dy, T* dx) = 0;
  virtual void apply_gate(Index count, const Gated<T>& dy, T* dx) = 0;
  virtual void apply_finish(const Table& table, const Finish<T>& finish, T* y) = 0;
  virtual void channel_sums(const Table& table, const T* x, T* sums) = 0;
  virtual void normalize(const Table& table, const T* x, const Normal<T>& normal, const Finish<T>& finish, T* y,
                         GateByte* gate) = 0;
  virtual void normalize_grad(const Table& table, const Gated<T>& dy, const T* x, const Normal<T>& normal,
                              const T* offset, const T* slope, T* dx, T* passed) = 0;

  /// Each takes two sums for each channel, and hands them to `channels`.
  virtual void norm_forward(const Table& table, const T* x, bool training, const NormForward<T>& channels) = 0;
  virtual void norm_backward(const Table& table, const Gated<T>& dy, const T* x, const NormBackward<T>& channels) = 0;

  /// Adds up the values of x that share a place among the `count` sums, whose strides are 0 along the summed axes.
  virtual void sum(const Shape& shape, const T* x, const Strides& x_strides, T* sums, const Strides& sum_strides,
                   Index count) = 0;
  /// The largest value of each line, and where it first occurs. NaN beats everything.
  virtual void largest(const Lines& lines, const T* x, T* values, Index* places) = 0;
  virtual void softmax(Index rows, Index length, bool logarithm, const T* x, T* y) = 0;
  virtual void softmax_grad(Index rows, Index length, const T* y, const T* dy, T* dx) = 0;

  /// From a table to each row's value at its label, and back to a table with zeros elsewhere.
  virtual void pick_at_labels(const Table& shape, const T* table, const Index* labels, T* values) = 0;
  virtual void put_at_labels(const Table& shape, const T* values, const Index* labels, T* table) = 0;
  /// The CPU throws at once, and the card when its results are next read. `message` must be a literal.
  virtual void require_probabilities(Index count, const T* x, const char* message) = 0;

  virtual void dropout_mask(Index count, const Fed<RandomStream>& stream, double probability, T gain, T* mask) = 0;
  virtual void sgd_update(const Fed<SgdStep<T>>& step, Index count, const T* gradient, T* velocity, T* weight) = 0;
  virtual void adam_update(const Fed<AdamStep<T>>& step, Index count, const T* gradient, T* mean, T* square,
                           T* weight) = 0;
};

}  // namespace gestalt::kernels
