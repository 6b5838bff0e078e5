#pragma once

#include <gestalt/core/layout.hpp>
#include <gestalt/core/threads.hpp>

#include <algorithm>
#include <array>
#include <vector>

namespace gestalt {

/// Visits every position of a shape in N arrays at once, each with its own strides, one straight line at a time.
/// Broadcasting, slicing, transposing and summing are all such walks.
template <std::size_t N>
class Walk {
 public:
  using Offsets = std::array<Index, N>;

  struct Axis {
    Index size;
    Offsets step;

    bool continues(const Axis& faster) const {
      for (std::size_t k = 0; k < N; ++k) {
        if (step[k] != faster.step[k] * faster.size) return false;
      }
      return true;
    }
  };

  /// Follows the first array's order in memory, and joins axes that every array steps through evenly.
  Walk(const Shape& shape, const std::array<Strides, N>& strides) : positions_(shape.elements()) {
    for (Index i = 0; i < shape.rank(); ++i) {
      if (shape[i] == 1) continue;
      Axis axis{shape[i], {}};
      for (std::size_t k = 0; k < N; ++k) axis.step[k] = strides[k][i];
      const auto slower = [&](const Axis& other) { return other.step[0] > axis.step[0]; };
      axes_.insert(std::find_if(axes_.begin(), axes_.end(), slower), axis);
    }
    for (std::size_t i = 1; i < axes_.size();) {
      if (axes_[i].continues(axes_[i - 1])) {
        axes_[i - 1].size *= axes_[i].size;
        axes_.erase(axes_.begin() + i);
      } else {
        ++i;
      }
    }
    if (axes_.empty()) axes_.push_back({1, {}});
  }

  /// Lines of two or three values are all overhead. This makes them run along the next axis instead.
  void avoid_short_lines() {
    if (axes_.size() > 1 && axes_[0].size < 8 && axes_[1].size > axes_[0].size) std::swap(axes_[0], axes_[1]);
  }

  /// The fastest first.
  const std::vector<Axis>& axes() const { return axes_; }

  /// How far each array moves between the values of a line.
  const Offsets& steps() const { return axes_[0].step; }

  /// Calls line(start, length) for the positions from `first` to `end`.
  template <class Line>
  void lines(Index first, Index end, const Line& line) const {
    if (first == end) return;
    std::vector<Index> counter(axes_.size());
    Offsets start{};
    const auto advance = [&](std::size_t i, Index count) {
      counter[i] += count;
      for (std::size_t k = 0; k < N; ++k) start[k] += count * axes_[i].step[k];
    };
    for (Index i = 0, rest = first; rest > 0; rest /= axes_[i++].size) advance(i, rest % axes_[i].size);
    while (first < end) {
      const Index length = std::min(end - first, axes_[0].size - counter[0]);
      line(start, length);
      first += length;
      advance(0, length);
      for (std::size_t i = 0; i + 1 < axes_.size() && counter[i] == axes_[i].size; ++i) {
        advance(i, -counter[i]);
        advance(i + 1, 1);
      }
    }
  }

  template <class Line>
  void lines_in_parallel(const Line& line) const {
    parallel_ranges(positions_, values_per_task, [&](Index first, Index end) { lines(first, end, line); });
  }

 private:
  Index positions_;
  std::vector<Axis> axes_;
};

template <class To, class From>
void copy_strided(const Shape& shape, To* to, const Strides& to_strides, const From* from,
                  const Strides& from_strides) {
  Walk<2> walk(shape, {to_strides, from_strides});
  walk.avoid_short_lines();
  const Index to_step = walk.steps()[0], from_step = walk.steps()[1];
  walk.lines_in_parallel([&](const Walk<2>::Offsets& start, Index length) {
    To* const target = to + start[0];
    const From* const source = from + start[1];
    if (to_step == 1 && from_step == 1) {
      std::copy_n(source, length, target);
    } else {
      for (Index i = 0; i < length; ++i) target[i * to_step] = static_cast<To>(source[i * from_step]);
    }
  });
}

inline void copy_strided(const Shape& shape, const Strided& to, const Strided& from) {
  with_type(from.dtype, [&]<class From>() {
    with_type(to.dtype, [&]<class To>() {
      copy_strided(shape, static_cast<To*>(to.array) + to.first, to.strides,
                   static_cast<const From*>(from.array) + from.first, from.strides);
    });
  });
}

}  // namespace gestalt
