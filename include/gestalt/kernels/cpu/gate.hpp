#pragma once

// ReLU's backward rule in float32. kernels/reference/gate.hpp says what each function computes.

#include <gestalt/core/threads.hpp>
#include <gestalt/kernels/cpu/vec.hpp>
#include <gestalt/kernels/geometry.hpp>

#include <cstdint>
#include <cstring>

namespace gestalt::kernels::cpu {

inline void set_gate(Index count, const float* y, GateByte* gate) {
  parallel_ranges(count, values_per_task, [&](Index first, Index end) {
    vectorized([=]<class V>() GESTALT_INLINE {
      for (Index i = first; i < end; i += 16) {
        std::uint16_t bits = 0;
        GESTALT_UNROLL for (int j = 0; j < 16; j += V::lanes) {
          if (i + j < end) bits |= V::load(y + i + j, end - i - j).positive_lanes() << j;
        }
        std::memcpy(gate + (i >> 3), &bits, sizeof(bits));
      }
    });
  });
}

template <class V>
GESTALT_INLINE inline V load_gated(const Gated<float>& dy, Index i, Index width) {
  const V error = V::load(dy.error + i, width);
  if (!dy.gate) return error;
  std::uint32_t bits = 0;
  std::memcpy(&bits, dy.gate + (i >> 3), sizeof(bits));
  return error.only_lanes(bits >> (i & 7));
}

inline void apply_gate(Index count, const Gated<float>& dy, float* dx) {
  parallel_ranges(count, values_per_task, [&](Index first, Index end) {
    vectorized([=]<class V>() GESTALT_INLINE {
      for (Index i = first; i < end; i += V::lanes) load_gated<V>(dy, i, end - i).store(dx + i, end - i);
    });
  });
}

}  // namespace gestalt::kernels::cpu
