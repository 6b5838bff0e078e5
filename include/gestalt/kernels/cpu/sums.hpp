#pragma once

// For results that several tasks add to.

#include <gestalt/core/threads.hpp>
#include <gestalt/kernels/cpu/vec.hpp>

#include <algorithm>

namespace gestalt::kernels::cpu {

inline void clear_values(float* values, Index count) {
  parallel_ranges(count, 4 * values_per_task,
                  [=](Index first, Index end) { std::fill(values + first, values + end, 0.0F); });
}

inline void add_values(const float* from, Index count, float* to) {
  vectorized([=]<class V>() GESTALT_INLINE {
    for (Index i = 0; i < count; i += V::lanes)
      (V::load(to + i, count - i) + V::load(from + i, count - i)).store(to + i, count - i);
  });
}

/// total = the sum of `parts` arrays that lie one after another, in a fixed order. It may be the first of them.
inline void sum_parts(const float* first_part, Index parts, Index size, float* total) {
  parallel_ranges(size, round_up(ceil_div(values_per_task, parts), 16), [&](Index first, Index end) {
    if (total != first_part) std::copy(first_part + first, first_part + end, total + first);
    for (Index part = 1; part < parts; ++part) add_values(first_part + part * size + first, end - first, total + first);
  });
}

}  // namespace gestalt::kernels::cpu
