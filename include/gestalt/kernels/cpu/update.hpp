#pragma once

// Optimiser steps: one pass over a weight, its gradient and its state.

#include <gestalt/core/threads.hpp>
#include <gestalt/kernels/cpu/vec.hpp>
#include <gestalt/kernels/update_rules.hpp>

namespace gestalt::kernels::cpu {

template <class T>
void sgd_update(const SgdStep<T>& step, Index count, const T* gradient, T* velocity, T* weight) {
  parallel_ranges(count, values_per_task, [&](Index first, Index end) {
    vectorized<T>([=]<class V>() GESTALT_INLINE {
      for (Index i = first; i < end; i += V::lanes) {
        const Index n = end - i;
        V v = V::load(velocity + i, n), w = V::load(weight + i, n);
        step.apply(V::load(gradient + i, n), v, w);
        v.store(velocity + i, n), w.store(weight + i, n);
      }
    });
  });
}

template <class T>
void adam_update(const AdamStep<T>& step, Index count, const T* gradient, T* mean, T* square, T* weight) {
  parallel_ranges(count, values_per_task, [&](Index first, Index end) {
    vectorized<T>([=]<class V>() GESTALT_INLINE {
      for (Index i = first; i < end; i += V::lanes) {
        const Index n = end - i;
        V m = V::load(mean + i, n), s = V::load(square + i, n), w = V::load(weight + i, n);
        step.apply(V::load(gradient + i, n), m, s, w);
        m.store(mean + i, n), s.store(square + i, n), w.store(weight + i, n);
      }
    });
  });
}

}  // namespace gestalt::kernels::cpu
