#pragma once

// Elementwise kernels, for float32 and float64.

#include <gestalt/kernels/cpu/vec.hpp>

namespace gestalt::kernels::cpu {

/// Up to `longest` values that lie `step` apart, in a form that vectors load. A step of zero repeats one value.
template <class T>
class Line {
 public:
  static constexpr Index longest = 4096;

  [[gnu::noinline]] Line(const T* values, Index step, Index length)
      : view{step == 1 ? values : copy_, step == 0 ? 0 : ~Index{0}} {
    if (step == 1) return;
    for (Index i = 0; i < (step == 0 ? 16 : length); ++i) copy_[i] = values[i * step];
  }

  struct View {
    const T* values;
    Index index_mask;
  } view;

 private:
  T copy_[longest];
};

/// y[i] = rule(inputs[i]...), where the rule works on Vec and is marked GESTALT_INLINE.
template <class T, class Rule, class... Views>
void map(Index length, T* y, const Rule& rule, const Views&... inputs) {
  vectorized<T>([=]<class V>() GESTALT_INLINE {
    for_each_vector<V>(length, [&](Index i, Index width) GESTALT_INLINE {
      rule(V::load(inputs.values + (i & inputs.index_mask), width)...).store(y + i, width);
    });
  });
}

}  // namespace gestalt::kernels::cpu
