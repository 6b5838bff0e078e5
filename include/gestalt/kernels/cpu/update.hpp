#pragma once

// Optimiser steps: one pass over a weight, its gradient and its state.

#include <gestalt/core/threads.hpp>
#include <gestalt/kernels/cpu/vec.hpp>

namespace gestalt::kernels::cpu {

template <class T>
struct SgdStep {
  T rate, momentum, weight_decay;
  bool nesterov;
};

template <class T>
void sgd_update(const SgdStep<T>& step, Index count, const T* gradient, T* velocity, T* weight) {
  parallel_ranges(count, values_per_task, [&](Index first, Index end) {
    vectorized<T>([=]<class V>() GESTALT_INLINE {
      for (Index i = first; i < end; i += V::lanes) {
        const Index n = end - i;
        const V w = V::load(weight + i, n);
        const V g = V::load(gradient + i, n) + step.weight_decay * w;
        const V v = step.momentum * V::load(velocity + i, n) + g;
        v.store(velocity + i, n);
        (w - step.rate * (step.nesterov ? g + step.momentum * v : v)).store(weight + i, n);
      }
    });
  });
}

template <class T>
struct AdamStep {
  T rate;          // divided by the first moment's bias correction
  T gain1, gain2;  // 1 - beta
  T unbias2;       // 1 / sqrt(1 - beta2^t)
  T epsilon;
  T l2;      // Adam's weight decay joins the gradient
  T shrink;  // AdamW's multiplies the weight
};

template <class T>
void adam_update(const AdamStep<T>& step, Index count, const T* gradient, T* mean, T* square, T* weight) {
  parallel_ranges(count, values_per_task, [&](Index first, Index end) {
    vectorized<T>([=]<class V>() GESTALT_INLINE {
      for (Index i = first; i < end; i += V::lanes) {
        const Index n = end - i;
        const V w = V::load(weight + i, n);
        const V g = V::load(gradient + i, n) + step.l2 * w;
        V m = V::load(mean + i, n), s = V::load(square + i, n);
        m.add_product(step.gain1, g - m);
        s.add_product(step.gain2, g * g - s);
        m.store(mean + i, n);
        s.store(square + i, n);
        (step.shrink * w - step.rate * m / (s.root() * step.unbias2 + step.epsilon)).store(weight + i, n);
      }
    });
  });
}

}  // namespace gestalt::kernels::cpu
