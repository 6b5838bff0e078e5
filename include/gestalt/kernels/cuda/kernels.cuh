#pragma once

// The card's side of kernels/interface.hpp.

#include <gestalt/kernels/cuda/conv.cuh>
#include <gestalt/kernels/cuda/map.cuh>
#include <gestalt/kernels/cuda/norm.cuh>
#include <gestalt/kernels/cuda/softmax.cuh>
#include <gestalt/kernels/cuda/sums.cuh>

namespace gestalt::kernels::cuda {

template <class T>
class CudaKernels final : public CardKernels<T> {
 public:
  void map(const Shape& shape, const Formula& formula, const std::vector<Strided>& inputs,
           const Strided& result) override {
    cuda::map<T>(shape, formula, inputs, result);
  }
  void convolve(const Conv& conv, Pass pass, const T* source, const T* w, T* target, const Finish<T>& finish) override {
    conv_pass(conv, pass, source, w, target, finish);
  }
  void weight_grad(const Conv& conv, const T* x, const T* dy, T* dw) override {
    conv_pass(conv, Pass::WeightGrad, x, dy, dw);
  }

  void max_pool(const Pool& pool, const T* x, bool relu, T* y, Winner* winners) override {
    GESTALT_WIDEST(max_pool, pool.channels)(pool, x, relu, y, winners);
  }
  void max_pool_grad(const Pool& pool, const T* dy, const Winner* winners, T* dx) override {
    GESTALT_WIDEST(pool_grad, pool.channels)(pool, dy, winners, dx);
  }
  void avg_pool(const Pool& pool, const T* x, T* y) override { GESTALT_WIDEST(avg_pool, pool.channels)(pool, x, y); }
  void avg_pool_grad(const Pool& pool, const T* dy, T* dx) override {
    GESTALT_WIDEST(pool_grad, pool.channels)(pool, dy, nullptr, dx);
  }
  void apply_gate(Index count, const Gated<T>& dy, T* dx) override { GESTALT_WIDEST(apply_gate, count)(count, dy, dx); }
  void apply_finish(const Table& table, const Finish<T>& finish, T* y) override {
    GESTALT_WIDEST(apply_finish, table.channels)(table, finish, y);
  }

  void channel_sums(const Table& table, const T* x, T* sums) override {
    GESTALT_WIDEST(channel_sums, table.channels)(table, x, sums);
  }
  void normalize(const Table& table, const T* x, const Normal<T>& normal, const Finish<T>& finish, T* y,
                 GateByte* /*gate*/) override {
    GESTALT_WIDEST(normalize, table.channels)(table, x, normal, finish, y);
  }
  void normalize_grad(const Table& table, const Gated<T>& dy, const T* x, const Normal<T>& normal, const T* offset,
                      const T* slope, T* dx, T* passed) override {
    GESTALT_WIDEST(normalize_grad, table.channels)(table, dy, x, normal, offset, slope, dx, passed);
  }
  void norm_forward(const Table& table, const T* x, bool training, const NormForward<T>& channels) override {
    GESTALT_WIDEST(norm_forward, table.channels)(table, x, training, channels);
  }
  void norm_backward(const Table& table, const Gated<T>& dy, const T* x, const NormBackward<T>& channels) override {
    GESTALT_WIDEST(norm_backward, table.channels)(table, dy, x, channels);
  }

  void sum(const Shape& shape, const T* x, const Strides& x_strides, T* sums, const Strides& sum_strides,
           Index count) override {
    cuda::sum(shape, x, x_strides, sums, sum_strides, count);
  }
  void largest(const Lines& lines, const T* x, T* values, Index* places) override {
    cuda::largest(lines, x, values, places);
  }
  void softmax(Index rows, Index length, bool logarithm, const T* x, T* y) override {
    cuda::softmax(rows, length, logarithm, x, y);
  }
  void softmax_grad(Index rows, Index length, const T* y, const T* dy, T* dx) override {
    cuda::softmax_grad(rows, length, y, dy, dx);
  }

  void pick_at_labels(const Table& shape, const T* table, const Index* labels, T* values) override {
    cuda::pick_at_labels(shape, table, labels, values);
  }
  void put_at_labels(const Table& shape, const T* values, const Index* labels, T* table) override {
    cuda::put_at_labels(shape, values, labels, table);
  }
  void require_probabilities(Index count, const T* x, const char* message) override {
    cuda::require_probabilities(count, x, message);
  }

  void dropout_mask(Index count, const Fed<RandomStream>& stream, double probability, T gain, T* mask) override {
    cuda::dropout_mask(count, stream, probability, gain, mask);
  }
  void sgd_update(const Fed<SgdStep<T>>& step, Index count, const T* gradient, T* velocity, T* weight) override {
    cuda::sgd_update(step, count, gradient, velocity, weight);
  }
  void adam_update(const Fed<AdamStep<T>>& step, Index count, const T* gradient, T* mean, T* square,
                   T* weight) override {
    cuda::adam_update(step, count, gradient, mean, square, weight);
  }
};

}  // namespace gestalt::kernels::cuda
