#pragma once

// The passes of batch norm in float32. kernels/reference/norm.hpp says what each computes.

#include <gestalt/core/memory.hpp>
#include <gestalt/core/threads.hpp>
#include <gestalt/kernels/cpu/gate.hpp>
#include <gestalt/kernels/cpu/vec.hpp>
#include <gestalt/kernels/geometry.hpp>

#include <algorithm>
#include <functional>
#include <list>
#include <vector>

namespace gestalt::kernels::cpu {

/// One vector of a table.
struct Cell {
  Index offset, channel, width;
  Index task;

  template <class V>
  GESTALT_INLINE V of_channel(const float* values) const {
    return V::load(values + channel, width);
  }
};

/// A row of a few channels would leave most of a vector empty, so several such rows are taken as one.
class JoinedRows {
 public:
  explicit JoinedRows(const Table& given) : table(given), channels_(given.channels) {
    while (table.channels < 64 && table.channels % 16 != 0 && table.rows % 2 == 0)
      table = {table.rows / 2, table.channels * 2};
  }

  /// One value for each channel, repeated along a joined row. Null stays null.
  const float* repeated(const float* values) {
    if (values == nullptr || table.channels == channels_) return values;
    std::vector<float>& row = rows_.emplace_back(table.channels);
    for (Index c = 0; c < table.channels; ++c) row[c] = values[c % channels_];
    return row.data();
  }

  Table table;

 private:
  Index channels_;
  std::list<std::vector<float>> rows_;
};

/// Few enough to sum in float32, and a multiple of 16, so that no two tasks share a byte of a gate.
inline Index rows_per_task(const Table& table) {
  return 16 * std::clamp<Index>(2 * values_per_task / table.channels / 16, 1, 16);
}

/// Calls visit<V>(cell) in the order of memory, and then(values) as each task ends, while they are in the cache.
template <class Visit>
void for_each_cell(const Table& table, const Visit& visit, const std::function<void(const Range&)>& then = {}) {
  const Index grain = rows_per_task(table);
  parallel_ranges(table.rows, grain, [&](Index first, Index end) {
    vectorized([=]<class V>() GESTALT_INLINE {
      const Index channels = table.channels, task = first / grain, stop = end * channels;
      for (Index row = first * channels; row < stop; row += channels) {
        for_each_vector<V>(channels, [&](Index c, Index width) GESTALT_INLINE {
          visit.template operator()<V>(Cell{row + c, c, width, task});
        });
      }
    });
    if (then) then({first * table.channels, end * table.channels});
  });
}

/// Two sums for each task and channel. Tasks sum in float32 over few rows; their totals meet in float64, in order.
class PartialSums {
 public:
  explicit PartialSums(const Table& table)
      : tasks(ceil_div(table.rows, rows_per_task(table))),
        columns_(table.channels),
        pitch_(round_up(table.channels, 16)),
        sums_(tasks * 2 * pitch_) {
    std::fill_n(sums_.data(), tasks * 2 * pitch_, 0.0F);
  }

  /// What a kernel takes with it.
  struct Adder {
    float* sums;
    Index task_step;

    template <class V>
    GESTALT_INLINE void operator()(const Cell& cell, const V& value) const {
      float* const sum = sums + cell.task * task_step + cell.channel;
      (V::load(sum) + value).store(sum);
    }
  };

  Adder adder(int which) const { return {sums_.data() + which * pitch_, 2 * pitch_}; }
  float at(Index task, int which, Index channel) const { return sums_.data()[(task * 2 + which) * pitch_ + channel]; }

  void total(int which, Index channels, float* totals) const {
    std::vector<double> wide(channels);
    for (Index task = 0; task < tasks; ++task) {
      for (Index first = 0; first < columns_; first += channels) {  // more than once if rows were joined
        for (Index c = 0; c < channels; ++c) wide[c] += at(task, which, first + c);
      }
    }
    std::copy(wide.begin(), wide.end(), totals);
  }

  Index tasks;

 private:
  Index columns_, pitch_;
  Buffer<float> sums_;
};

inline void channel_sums(const Table& given, const float* x, float* sums) {
  const Table table = JoinedRows(given).table;
  const PartialSums partial(table);
  for_each_cell(table, [x, add = partial.adder(0)]<class V>(const Cell& cell)
                           GESTALT_INLINE { add(cell, V::load(x + cell.offset, cell.width)); });
  partial.total(0, given.channels, sums);
}

/// In one pass. Each task measures from its own first row, so a large mean cannot swamp a small variance.
inline void channel_moments(const Table& given, const float* x, float* mean, float* variance) {
  const Table table = JoinedRows(given).table;
  const PartialSums partial(table);
  const Index grain = rows_per_task(table), task_values = grain * table.channels;
  for_each_cell(
      table, [=, add = partial.adder(0), add_square = partial.adder(1)]<class V>(const Cell& cell) GESTALT_INLINE {
        const V distance = V::load(x + cell.offset, cell.width) - cell.of_channel<V>(x + cell.task * task_values);
        add(cell, distance);
        add_square(cell, distance * distance);
      });
  std::vector<double> sums(given.channels), squares(given.channels);  // measured from the very first row
  for (Index task = 0; task < partial.tasks; ++task) {
    const auto rows = static_cast<double>(std::min(grain, table.rows - task * grain));
    for (Index first = 0; first < table.channels; first += given.channels) {
      for (Index c = 0; c < given.channels; ++c) {
        const double shift = static_cast<double>(x[task * task_values + first + c]) - x[c];
        const double sum = partial.at(task, 0, first + c);
        sums[c] += sum + rows * shift;
        squares[c] += partial.at(task, 1, first + c) + shift * (2 * sum + rows * shift);
      }
    }
  }
  for (Index c = 0; c < given.channels; ++c) {
    const double distance = sums[c] / static_cast<double>(given.rows);
    mean[c] = static_cast<float>(x[c] + distance);
    variance[c] = static_cast<float>(std::max(squares[c] / static_cast<double>(given.rows) - distance * distance, 0.0));
  }
}

inline void normalize(const Table& given, const float* x, Normal<float> normal, Finish<float> finish, float* y,
                      GateByte* gate) {
  JoinedRows rows(given);
  normal = {rows.repeated(normal.mean), rows.repeated(normal.scale)};
  finish.bias = rows.repeated(finish.bias);
  const auto compute = [=]<class V>(const Cell& cell) GESTALT_INLINE {
    V value = finish.bias ? cell.of_channel<V>(finish.bias) : V(0.0F);
    value.add_product(V::load(x + cell.offset, cell.width) - cell.of_channel<V>(normal.mean),
                      cell.of_channel<V>(normal.scale));
    if (finish.residual) value += V::load(finish.residual + cell.offset, cell.width);
    (finish.relu ? value.rectified() : value).store(y + cell.offset, cell.width);
  };
  for_each_cell(rows.table, compute, [=](const Range& done) {
    if (gate != nullptr) set_gate(done.size(), y + done.first, gate + done.first / 8);
  });
}

inline void error_moments(const Table& given, const Gated<float>& dy, const float* x, const float* mean, float* sums,
                          float* products) {
  JoinedRows rows(given);
  mean = rows.repeated(mean);
  const PartialSums partial(rows.table);
  for_each_cell(rows.table,
                [=, add = partial.adder(0), add_product = partial.adder(1)]<class V>(const Cell& cell) GESTALT_INLINE {
                  const V error = load_gated<V>(dy, cell.offset, cell.width);
                  add(cell, error);
                  add_product(cell, error * (V::load(x + cell.offset, cell.width) - cell.of_channel<V>(mean)));
                });
  partial.total(0, given.channels, sums);
  partial.total(1, given.channels, products);
}

inline void normalize_grad(const Table& given, const Gated<float>& dy, const float* x, Normal<float> normal,
                           const float* offset, const float* slope, float* dx, float* passed) {
  JoinedRows rows(given);
  normal = {rows.repeated(normal.mean), rows.repeated(normal.scale)};
  offset = rows.repeated(offset), slope = rows.repeated(slope);
  for_each_cell(rows.table, [=]<class V>(const Cell& cell) GESTALT_INLINE {
    const V error = load_gated<V>(dy, cell.offset, cell.width);
    const V distance = V::load(x + cell.offset, cell.width) - cell.of_channel<V>(normal.mean);
    const V own = error - cell.of_channel<V>(offset) - cell.of_channel<V>(slope) * distance;
    (own * cell.of_channel<V>(normal.scale)).store(dx + cell.offset, cell.width);
    if (passed) error.store(passed + cell.offset, cell.width);
  });
}

}  // namespace gestalt::kernels::cpu
