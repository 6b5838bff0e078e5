#pragma once

// Pooling in float32, a vector of channels at a time.

#include <gestalt/core/threads.hpp>
#include <gestalt/kernels/cpu/blocks.hpp>
#include <gestalt/kernels/cpu/vec.hpp>

#include <algorithm>
#include <cstring>
#include <limits>
#include <vector>

namespace gestalt::kernels::cpu {

/// Tap numbers travel as floats, which lets one comparison choose both a value and its tap.
template <class V>
struct WinnerLanes {
  using Wide = typename NativeOf<int, V::lanes>::Aligned;
  using Narrow = typename NativeOf<Winner, V::lanes>::Aligned;

  GESTALT_INLINE static void store(const V& taps, Winner* to, Index count) {
    const Narrow narrow = __builtin_convertvector(__builtin_convertvector(taps.v, Wide), Narrow);
    if (count >= V::lanes) {
      std::memcpy(to, &narrow, sizeof(narrow));
    } else {
      native::store_some(to, Narrow(narrow), static_cast<int>(count));
    }
  }

  GESTALT_INLINE static V load(const Winner* from, Index count) {
    Narrow narrow;
    if (count >= V::lanes) {
      std::memcpy(&narrow, from, sizeof(narrow));
    } else {
      native::load_some(narrow, from, static_cast<int>(count));
    }
    return __builtin_convertvector(__builtin_convertvector(narrow, Wide), typename V::Native);
  }
};

/// The part of one window that is not padding, for one vector of channels.
struct PoolWindow {
  Range rows, columns;  // of taps
  Index corner;         // the offset that tap (0, 0) has, or would have
  Index row_step, column_step, kernel_width;
  Index output;    // offset
  Index channels;  // that are left from this vector on

  /// Calls visit(offset, tap).
  template <class Visit>
  GESTALT_INLINE void for_each_tap(const Visit& visit) const {
    for (Index row = rows.first; row < rows.end; ++row) {
      for (Index column = columns.first; column < columns.end; ++column) {
        visit(corner + row * row_step + column * column_step, static_cast<float>(row * kernel_width + column));
      }
    }
  }
};

/// Calls visit<V>(window) along the given output rows of one image, keeping only the taps on `input_rows`.
template <class Visit>
void for_each_window(const Pool& pool, Index image, const Range& output_rows, const Range& input_rows,
                     const Visit& visit) {
  const Range whole = pool.x.outputs_inside(0).within(pool.x.outputs_inside(pool.x.kernel - 1));
  vectorized([=]<class V>() GESTALT_INLINE {
    PoolWindow window{};
    window.row_step = pool.y.dilation * pool.x.in * pool.channels;
    window.column_step = pool.x.dilation * pool.channels;
    window.kernel_width = pool.x.kernel;
    for (Index row = output_rows.first; row < output_rows.end; ++row) {
      window.rows = pool.y.taps_on(input_rows, row);
      for (Index column = 0; column < pool.x.out; ++column) {
        window.columns = whole.contains(column) ? Range{0, pool.x.kernel} : pool.x.taps_inside(column);
        window.corner = pool.in_pixel(image, pool.y.input_at(row, 0), pool.x.input_at(column, 0)) * pool.channels;
        window.output = pool.out_pixel(image, row, column) * pool.channels;
        for (window.channels = pool.channels; window.channels > 0; window.channels -= V::lanes) {
          visit.template operator()<V>(window);
          window.corner += V::lanes;
          window.output += V::lanes;
        }
      }
    }
  });
}

/// Shares out bands of `rows` rows: calls task(image, band).
template <class Task>
void for_each_band(const Pool& pool, Index rows, const Task& task) {
  const Index values = pool.y.in * pool.x.in * pool.channels;
  const Index bands = std::clamp<Index>(values / values_per_task, 1, rows);
  parallel_ranges(pool.batch * bands, ceil_div(values_per_task, values), [&](Index first, Index end) {
    for (Index i = first; i < end; ++i) task(i / bands, piece_of(rows, bands, i % bands));
  });
}

template <class Visit>
void gather_windows(const Pool& pool, const Visit& visit) {
  for_each_band(pool, pool.y.out, [&](Index image, const Range& band) {
    for_each_window(pool, image, band, {0, pool.y.in}, visit);
  });
}

/// Windows overlap, so each task owns a band of dx: it clears that, and adds only to that.
template <class Visit>
void scatter_windows(const Pool& pool, float* dx, const Visit& visit) {
  for_each_band(pool, pool.y.in, [&](Index image, const Range& band) {
    std::fill_n(dx + pool.in_pixel(image, band.first, 0) * pool.channels, band.size() * pool.x.in * pool.channels,
                0.0F);
    for_each_window(pool, image, pool.y.outputs_over(band), band, visit);
  });
}

inline void max_pool(const Pool& pool, const float* x, bool relu, float* y, Winner* winners) {
  gather_windows(pool, [=]<class V>(const PoolWindow& window) GESTALT_INLINE {
    V best = -std::numeric_limits<float>::infinity();
    V winner = static_cast<float>(window.rows.first * window.kernel_width + window.columns.first);
    window.for_each_tap([&](Index offset, float tap) GESTALT_INLINE {
      const V value = V::load(x + offset, window.channels);
      winner = if_equal(value, value, if_less(best, value, tap, winner), tap);  // only NaN differs from itself
      best = if_equal(value, value, if_less(best, value, value, best), value);
    });
    if (relu) {
      winner = if_at_most(best, 0.0F, static_cast<float>(no_winner), winner);
      best = best.rectified();
    }
    best.store(y + window.output, window.channels);
    WinnerLanes<V>::store(winner, winners + window.output, window.channels);
  });
}

inline void max_pool_grad(const Pool& pool, const float* dy, const Winner* winners, float* dx) {
  scatter_windows(pool, dx, [=]<class V>(const PoolWindow& window) GESTALT_INLINE {
    const V error = V::load(dy + window.output, window.channels);
    const V winner = WinnerLanes<V>::load(winners + window.output, window.channels);
    window.for_each_tap([&](Index offset, float tap) GESTALT_INLINE {
      (V::load(dx + offset, window.channels) + if_equal(winner, tap, error, 0.0F)).store(dx + offset, window.channels);
    });
  });
}

inline void avg_pool(const Pool& pool, const float* x, float* y) {
  const auto taps = static_cast<float>(pool.taps());
  gather_windows(pool, [=]<class V>(const PoolWindow& window) GESTALT_INLINE {
    V sum = 0.0F;
    for (PoolWindow row = window; row.rows.first < window.rows.end; ++row.rows.first) {
      V row_sum = 0.0F;  // summing by rows keeps rounding small in a global pool
      row.rows.end = row.rows.first + 1;
      row.for_each_tap([&](Index offset, float) GESTALT_INLINE { row_sum += V::load(x + offset, window.channels); });
      sum += row_sum;
    }
    (sum / taps).store(y + window.output, window.channels);
  });
}

inline void avg_pool_grad(const Pool& pool, const float* dy, float* dx) {
  const auto taps = static_cast<float>(pool.taps());
  scatter_windows(pool, dx, [=]<class V>(const PoolWindow& window) GESTALT_INLINE {
    const V share = V::load(dy + window.output, window.channels) / taps;
    window.for_each_tap([&](Index offset, float) GESTALT_INLINE {
      (V::load(dx + offset, window.channels) + share).store(dx + offset, window.channels);
    });
  });
}

}  // namespace gestalt::kernels::cpu
