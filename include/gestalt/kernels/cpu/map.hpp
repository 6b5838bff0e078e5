#pragma once

// Elementwise kernels, for float32 and float64.

#include <gestalt/kernels/cpu/vec.hpp>

namespace gestalt::kernels::cpu {

/// Values that lie `step` apart. A step of zero repeats one value.
template <class T>
struct Line {
  const T* values;
  Index step;

  template <class V>
  GESTALT_INLINE V load(Index i, Index count) const {
    if (step == 1) return V::load(values + i, count);
    if (step == 0) return *values;
    T gathered[V::lanes] = {};
    for (Index lane = 0; lane < V::lanes && lane < count; ++lane) gathered[lane] = values[(i + lane) * step];
    return V::load(gathered);
  }
};

/// y[i] = rule(inputs[i]...), where the rule works on Vec and is marked GESTALT_INLINE.
template <class T, class Rule, class... Lines>
void map(Index length, T* y, const Rule& rule, const Lines&... inputs) {
  vectorized<T>([=]<class V>() GESTALT_INLINE {
    for (Index i = 0; i < length; i += V::lanes) {
      rule(inputs.template load<V>(i, length - i)...).store(y + i, length - i);
    }
  });
}

}  // namespace gestalt::kernels::cpu
