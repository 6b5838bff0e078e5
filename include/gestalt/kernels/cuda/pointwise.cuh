#pragma once

// Kernels that go value by value, other than the ops of map.cuh. W is the width of a thread's packs.

#include <gestalt/kernels/cuda/indexing.cuh>
#include <gestalt/kernels/cuda/pack.cuh>
#include <gestalt/kernels/interface.hpp>

namespace gestalt::kernels::cuda {

/// Whether a recorded kernel could take this step over.
inline bool folded(const void* array, const void* addend, const void* gate) {
  return Queue::tape() != nullptr && Queue::tape()->fold(array, {addend, gate});
}

template <class T, int W>
void add(T* sum, const T* more, Index count) {
  if (folded(sum, more, nullptr)) return;
  using P = Pack<T, W>;
  for_each(count / W, {sum, more},
           [=] __device__(unsigned i) { (P::load(sum + i * W) + P::load(more + i * W)).store(sum + i * W); });
}

template <class T, int W>
__device__ Pack<T, W> load_gated(const Gated<T>& dy, unsigned offset) {
  Pack<T, W> error = Pack<T, W>::load(dy.error + offset);
  const auto output = Pack<T, W>::load_or(dy.output, offset, 1);
  GESTALT_UNROLLED for (int j = 0; j < W; ++j) error[j] = gated(error[j], output[j]);
  return error;
}

template <class T, int W>
void apply_gate(Index count, const Gated<T>& dy, T* dx) {
  if (dx == dy.error && folded(dx, nullptr, dy.output)) return;
  for_each(count / W, {dy.error, dy.output, dx},
           [=] __device__(unsigned i) { load_gated<T, W>(dy, i * W).store(dx + i * W); });
}

template <class T, int W>
__device__ Pack<T, W> finished(Pack<T, W> values, const Finish<T>& finish, unsigned channel, unsigned offset) {
  using P = Pack<T, W>;
  values = values + P::load_or(finish.bias, channel, 0) + P::load_or(finish.residual, offset, 0);
  GESTALT_UNROLLED for (int j = 0; j < W; ++j) values[j] = finish.relu ? rectified(values[j]) : values[j];
  return values;
}

template <class T, int W>
void apply_finish(const Table& table, const Finish<T>& finish, T* y) {
  if (finish.bias == nullptr && finish.residual == nullptr && !finish.relu) return;
  const Divider channels(table.channels);
  for_each(table.rows * table.channels / W, {finish.bias, finish.residual, y}, [=] __device__(unsigned i) {
    finished(Pack<T, W>::load(y + i * W), finish, channels.remainder(i * W), i * W).store(y + i * W);
  });
}

template <class T>
void require_probabilities(Index count, const T* x, const char* message) {
  const Fault fault = queue().fault();
  for_each(count, {x}, [=] __device__(unsigned i) {
    if (x[i] < 0 || x[i] > 1) fault.report(message);
  });
}

template <class T>
void dropout_mask(Index count, const Fed<RandomStream>& stream, double probability, T gain, T* mask) {
  for_each(count, {mask}, [=] __device__(unsigned i) { mask[i] = (*stream).keeps(i, probability) ? gain : 0; });
}

template <class T>
void sgd_update(const Fed<SgdStep<T>>& step, Index count, const T* gradient, T* velocity, T* weight) {
  for_each(count, {gradient, velocity, weight}, [=] __device__(unsigned i) {
    T v = velocity[i], w = weight[i];
    (*step).apply(gradient[i], v, w);
    velocity[i] = v, weight[i] = w;
  });
}

template <class T>
void adam_update(const Fed<AdamStep<T>>& step, Index count, const T* gradient, T* mean, T* square, T* weight) {
  for_each(count, {gradient, mean, square, weight}, [=] __device__(unsigned i) {
    T m = mean[i], s = square[i], w = weight[i];
    (*step).apply(gradient[i], m, s, w);
    mean[i] = m, square[i] = s, weight[i] = w;
  });
}

}  // namespace gestalt::kernels::cuda
