#pragma once

// The passes of batch norm in float32. kernels/reference/norm.hpp says what each computes.

#include <gestalt/core/memory.hpp>
#include <gestalt/core/threads.hpp>
#include <gestalt/kernels/cpu/vec.hpp>
#include <gestalt/kernels/geometry.hpp>

#include <algorithm>
#include <vector>

namespace gestalt::kernels::cpu {

/// One vector of channels over a few rows: enough to keep that channel's numbers in registers, and few enough that
/// memory is still read nearly in order.
struct Strip {
  Index channel, width;    // the channels left from this one on
  Index first, end, step;  // offsets

  template <class V>
  GESTALT_INLINE V load_error(const Gated<float>& dy, Index i) const {
    const V error = V::load(dy.error + i, width);
    return dy.gate ? error.gated_by(V::load(dy.gate + i, width)) : error;
  }
};

inline Index rows_per_task(const Table& table) {
  return std::clamp<Index>(2 * values_per_task / table.channels, 16, 1024);
}

/// Calls visit<V>(strip, task) all over the table.
template <class Visit>
void for_each_strip(const Table& table, const Visit& visit) {
  const Index grain = rows_per_task(table), channels = table.channels;
  parallel_ranges(table.rows, grain, [&](Index first, Index end) {
    vectorized([=, task = first / grain]<class V>() GESTALT_INLINE {
      constexpr Index rows = 8;
      for (Index row = first; row < end; row += rows) {
        const Index stop = row + rows < end ? row + rows : end;
        for (Index c = 0; c < channels; c += V::lanes) {
          visit.template operator()<V>(Strip{c, channels - c, row * channels + c, stop * channels, channels}, task);
        }
      }
    });
  });
}

/// Two sums for each task and channel. Tasks sum in float32 over few rows; their totals meet in float64, in order.
class PartialSums {
 public:
  explicit PartialSums(const Table& table)
      : tasks(ceil_div(table.rows, rows_per_task(table))),
        pitch_(round_up(table.channels, 16)),
        sums_(tasks * 2 * pitch_) {
    std::fill_n(sums_.data(), tasks * 2 * pitch_, 0.0F);
  }

  float& at(Index task, int which, Index channel) const { return sums_.data()[(task * 2 + which) * pitch_ + channel]; }

  template <class V>
  GESTALT_INLINE void add(Index task, int which, Index channel, const V& value) const {
    (V::load(&at(task, which, channel)) + value).store(&at(task, which, channel));
  }

  void total(int which, Index channels, float* totals) const {
    std::vector<double> wide(channels);
    for (Index task = 0; task < tasks; ++task) {
      for (Index c = 0; c < channels; ++c) wide[c] += at(task, which, c);
    }
    std::copy(wide.begin(), wide.end(), totals);
  }

  Index tasks;

 private:
  Index pitch_;
  Buffer<float> sums_;
};

inline void channel_sums(const Table& table, const float* x, float* sums) {
  const PartialSums partial(table);
  for_each_strip(table, [&partial, x]<class V>(const Strip& strip, Index task) GESTALT_INLINE {
    V sum = 0.0F;
    for (Index i = strip.first; i < strip.end; i += strip.step) sum += V::load(x + i, strip.width);
    partial.add(task, 0, strip.channel, sum);
  });
  partial.total(0, table.channels, sums);
}

/// In one pass. Each task measures from its own first row, so a large mean cannot swamp a small variance.
inline void channel_moments(const Table& table, const float* x, float* mean, float* variance) {
  const PartialSums partial(table);
  const Index grain = rows_per_task(table), task_values = grain * table.channels;
  for_each_strip(table, [&partial, x, task_values]<class V>(const Strip& strip, Index task) GESTALT_INLINE {
    const V origin = V::load(x + task * task_values + strip.channel, strip.width);
    V sum = 0.0F, squares = 0.0F;
    for (Index i = strip.first; i < strip.end; i += strip.step) {
      const V distance = V::load(x + i, strip.width) - origin;
      sum += distance;
      squares.add_product(distance, distance);
    }
    partial.add(task, 0, strip.channel, sum);
    partial.add(task, 1, strip.channel, squares);
  });
  std::vector<double> sums(table.channels), squares(table.channels);  // measured from the very first row
  for (Index task = 0; task < partial.tasks; ++task) {
    const auto rows = static_cast<double>(std::min(grain, table.rows - task * grain));
    for (Index c = 0; c < table.channels; ++c) {
      const double shift = static_cast<double>(x[task * task_values + c]) - x[c], sum = partial.at(task, 0, c);
      sums[c] += sum + rows * shift;
      squares[c] += partial.at(task, 1, c) + shift * (2 * sum + rows * shift);
    }
  }
  for (Index c = 0; c < table.channels; ++c) {
    const double distance = sums[c] / static_cast<double>(table.rows);
    mean[c] = static_cast<float>(x[c] + distance);
    variance[c] = static_cast<float>(std::max(squares[c] / static_cast<double>(table.rows) - distance * distance, 0.0));
  }
}

inline void normalize(const Table& table, const float* x, const Normal<float>& normal, const Finish<float>& finish,
                      float* y) {
  for_each_strip(table, [=]<class V>(const Strip& strip, Index) GESTALT_INLINE {
    const V mean = V::load(normal.mean + strip.channel, strip.width);
    const V scale = V::load(normal.scale + strip.channel, strip.width);
    const V bias = finish.bias ? V::load(finish.bias + strip.channel, strip.width) : V(0.0F);
    for (Index i = strip.first; i < strip.end; i += strip.step) {
      V value = bias;
      value.add_product(V::load(x + i, strip.width) - mean, scale);
      if (finish.residual) value += V::load(finish.residual + i, strip.width);
      (finish.relu ? value.rectified() : value).store(y + i, strip.width);
    }
  });
}

inline void error_moments(const Table& table, const Gated<float>& dy, const float* x, const float* mean, float* sums,
                          float* products) {
  const PartialSums partial(table);
  for_each_strip(table, [&partial, dy, x, mean]<class V>(const Strip& strip, Index task) GESTALT_INLINE {
    const V centre = V::load(mean + strip.channel, strip.width);
    V sum = 0.0F, product = 0.0F;
    for (Index i = strip.first; i < strip.end; i += strip.step) {
      const V error = strip.load_error<V>(dy, i);
      sum += error;
      product.add_product(error, V::load(x + i, strip.width) - centre);
    }
    partial.add(task, 0, strip.channel, sum);
    partial.add(task, 1, strip.channel, product);
  });
  partial.total(0, table.channels, sums);
  partial.total(1, table.channels, products);
}

inline void normalize_grad(const Table& table, const Gated<float>& dy, const float* x, const Normal<float>& normal,
                           const float* offset, const float* slope, float* dx, float* passed) {
  for_each_strip(table, [=]<class V>(const Strip& strip, Index) GESTALT_INLINE {
    const auto of_channel = [&](const float* all) GESTALT_INLINE { return V::load(all + strip.channel, strip.width); };
    const V mean = of_channel(normal.mean), scale = of_channel(normal.scale);
    const V shift = of_channel(offset), tilt = of_channel(slope);
    for (Index i = strip.first; i < strip.end; i += strip.step) {
      const V error = strip.load_error<V>(dy, i);
      ((error - shift - tilt * (V::load(x + i, strip.width) - mean)) * scale).store(dx + i, strip.width);
      if (passed) error.store(passed + i, strip.width);
    }
  });
}

}  // namespace gestalt::kernels::cpu
