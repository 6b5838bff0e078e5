#pragma once

// The CPU's side of kernels/interface.hpp.

#include <gestalt/kernels/cpu/exponential.hpp>
#include <gestalt/kernels/cpu/norm.hpp>
#include <gestalt/kernels/cpu/pool.hpp>
#include <gestalt/kernels/cpu/reduce.hpp>
#include <gestalt/kernels/cpu/update.hpp>
#include <gestalt/kernels/interface.hpp>
#include <gestalt/kernels/reference/norm.hpp>
#include <gestalt/kernels/reference/pool.hpp>

namespace gestalt::kernels {

// For float32, overloading picks the fast kernel; for float64, the reference loop.
namespace best {

using cpu::avg_pool, reference::avg_pool;
using cpu::avg_pool_grad, reference::avg_pool_grad;
using cpu::max_pool, reference::max_pool;
using cpu::max_pool_grad, reference::max_pool_grad;

using cpu::apply_gate, reference::apply_gate;

using cpu::channel_moments, reference::channel_moments;
using cpu::channel_sums, reference::channel_sums;
using cpu::error_moments, reference::error_moments;
using cpu::normalize, reference::normalize;
using cpu::normalize_grad, reference::normalize_grad;

}  // namespace best

template <class T>
class CpuKernels final : public Kernels<T> {
 public:
  void max_pool(const Pool& pool, const T* x, bool relu, T* y, Winner* winners) override {
    best::max_pool(pool, x, relu, y, winners);
  }
  void max_pool_grad(const Pool& pool, const T* dy, const Winner* winners, T* dx) override {
    best::max_pool_grad(pool, dy, winners, dx);
  }
  void avg_pool(const Pool& pool, const T* x, T* y) override { best::avg_pool(pool, x, y); }
  void avg_pool_grad(const Pool& pool, const T* dy, T* dx) override { best::avg_pool_grad(pool, dy, dx); }
  void apply_gate(Index count, const Gated<T>& dy, T* dx) override { best::apply_gate(count, dy, dx); }
  void apply_finish(const Table& table, const Finish<T>& finish, T* y) override {
    reference::apply_finish(table, finish, y);
  }
  void channel_sums(const Table& table, const T* x, T* sums) override { best::channel_sums(table, x, sums); }
  void normalize(const Table& table, const T* x, const Normal<T>& normal, const Finish<T>& finish, T* y,
                 GateByte* gate) override {
    best::normalize(table, x, normal, finish, y, gate);
  }
  void normalize_grad(const Table& table, const Gated<T>& dy, const T* x, const Normal<T>& normal, const T* offset,
                      const T* slope, T* dx, T* passed) override {
    best::normalize_grad(table, dy, x, normal, offset, slope, dx, passed);
  }

  void norm_forward(const Table& table, const T* x, bool training, const NormForward<T>& channels) override {
    const Buffer<T> mean(table.channels), variance(table.channels);
    if (training) best::channel_moments(table, x, mean.data(), variance.data());
    for (Index c = 0; c < table.channels; ++c)
      training ? channels.use_batch(c, mean.data()[c], variance.data()[c]) : channels.use_running(c);
  }

  void norm_backward(const Table& table, const Gated<T>& dy, const T* x, const NormBackward<T>& channels) override {
    const Buffer<T> sums(table.channels), products(table.channels);
    best::error_moments(table, dy, x, channels.mean, sums.data(), products.data());
    for (Index c = 0; c < table.channels; ++c) channels.use(c, sums.data()[c], products.data()[c]);
  }

  void sum(const Shape& shape, const T* x, const Strides& x_strides, T* sums, const Strides& sum_strides,
           Index count) override {
    cpu::sum(shape, x, x_strides, sums, sum_strides, count);
  }
  void largest(const Lines& lines, const T* x, T* values, Index* places) override {
    cpu::largest(lines, x, values, places);
  }
  void softmax(Index rows, Index length, bool logarithm, const T* x, T* y) override {
    cpu::softmax(rows, length, logarithm, x, y);
  }
  void softmax_grad(Index rows, Index length, const T* y, const T* dy, T* dx) override {
    cpu::softmax_grad(rows, length, y, dy, dx);
  }

  void pick_at_labels(const Table& shape, const T* table, const Index* labels, T* values) override {
    for (Index row = 0; row < shape.rows; ++row) values[row] = table[row * shape.channels + labels[row]];
  }
  void put_at_labels(const Table& shape, const T* values, const Index* labels, T* table) override {
    std::fill_n(table, shape.rows * shape.channels, T{0});
    for (Index row = 0; row < shape.rows; ++row) table[row * shape.channels + labels[row]] = values[row];
  }
  void require_probabilities(Index count, const T* x, const char* message) override {
    require(std::none_of(x, x + count, [](T p) { return p < 0 || p > 1; }), message);
  }

  void dropout_mask(Index count, const Fed<RandomStream>& stream, double probability, T gain, T* mask) override {
    parallel_ranges(count, values_per_task, [=, random = *stream](Index first, Index end) {
      for (Index i = first; i < end; ++i) mask[i] = gain * static_cast<T>(random.keeps(i, probability));
    });
  }
  void sgd_update(const Fed<SgdStep<T>>& step, Index count, const T* gradient, T* velocity, T* weight) override {
    cpu::sgd_update(*step, count, gradient, velocity, weight);
  }
  void adam_update(const Fed<AdamStep<T>>& step, Index count, const T* gradient, T* mean, T* square,
                   T* weight) override {
    cpu::adam_update(*step, count, gradient, mean, square, weight);
  }
};

}  // namespace gestalt::kernels
