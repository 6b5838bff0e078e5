#pragma once

// Each pass of a convolution is a matrix product whose matrices are never written out:
//
//   pass         rows             columns            depth
//   forward      output pixels    output channels    taps x input channels
//   input grad   input pixels     input channels     taps x output channels
//   weight grad  output channels  taps x channels    output pixels
//
// The address of an entry is the sum of a part for its row or column, and a part for its depth. So a thread divides
// once for many entries.

#include <gestalt/kernels/cuda/output.cuh>
#include <gestalt/kernels/cuda/phases.cuh>

#include <span>

namespace gestalt::kernels::cuda {

/// One of those two parts: an offset, and how far it moves in the image.
struct alignas(16) Place {
  static constexpr unsigned nowhere = 1U << 30;  // as a row: past the end of the matrix

  unsigned offset, y, x;

  __device__ static Place in_matrix(bool exists, unsigned offset) { return {offset, exists ? 0 : nowhere, 0}; }
};

/// One factor of the product. A plain matrix counts as an image of one pixel.
template <class T>
struct Factor {
  const T* values;
  unsigned height, width;
  bool wide;  // whether four neighbouring entries are always one aligned pack

  __device__ bool holds(const Place& a, const Place& b) const { return a.y + b.y < height && a.x + b.x < width; }
  __device__ T at(const Place& a, const Place& b) const { return holds(a, b) ? values[a.offset + b.offset] : 0; }
};

/// One of the separate products of a pass: there is one for each group and phase.
struct Slab {
  unsigned group;
  const Phase& phase;
};

template <class T, Pass Which>
struct Problem {
  using Value = T;
  static constexpr Pass pass = Which;
  static constexpr bool to_weights = pass == Pass::WeightGrad;
  /// Whether a factor's neighbours in memory are neighbours in depth.
  static constexpr bool left_depth_first = !to_weights, right_depth_first = pass == Pass::Forward;
  static constexpr int most_phases = pass == Pass::InputGrad ? 4 : 1;

  Factor<T> left, right;
  Output<T> output;
  Phase phases[most_phases]{};
  unsigned phase_count, most_rows = 0, columns;
  Divider groups, source_group;  // the second is the number of source channels in a group
  unsigned group_in, group_out, taps, kernel_width;
  unsigned input_width, input_height;
  bool is_whole;

  /// `first` and `second` are as a ConvKernel takes them.
  Problem(const Conv& conv, std::span<const Phase> some, const T* first, const T* second, const Output<T>& result)
      : output(result),
        phase_count(narrow(std::ssize(some))),
        groups(conv.groups),
        source_group(pass == Pass::InputGrad ? conv.group_out() : conv.group_in()),
        group_in(narrow(conv.group_in())),
        group_out(narrow(conv.group_out())),
        taps(narrow(conv.taps())),
        kernel_width(narrow(conv.x.kernel)),
        input_width(narrow(conv.x.in)),
        input_height(narrow(conv.y.in)),
        is_whole(pass != Pass::InputGrad || conv.y.stride * conv.x.stride <= most_phases) {
    require_moderate(conv);
    [[maybe_unused]] const bool wide_in = group_in % 4 == 0, wide_out = group_out % 4 == 0;
    const Factor<T> x{first, input_height, input_width, wide_in};
    if (pass == Pass::Forward) left = x, right = {second, 1, 1, wide_in};
    if (pass == Pass::InputGrad)
      left = {first, narrow(conv.y.out), narrow(conv.x.out), wide_out}, right = {second, 1, 1, wide_in};
    if (to_weights) left = {second, 1, 1, wide_out}, right = x;
    columns = to_weights ? taps * group_in : (pass == Pass::Forward ? group_out : group_in);
    output.wide = columns % 4 == 0;
    std::ranges::copy(some, phases);
    for (const Phase& phase : some) most_rows = std::max(most_rows, rows({0, phase}));
  }

  /// An Ending must reach every result, and a stride above 2 takes several launches.
  const void* open_result() const { return is_whole ? output.if_open() : nullptr; }

  unsigned slabs() const { return phase_count * groups.size; }

  __device__ Slab slab(unsigned number) const {
    const unsigned group = groups.take(number);
    return {group, phases[most_phases > 1 ? number : 0]};
  }

  __host__ __device__ unsigned rows(const Slab& slab) const { return to_weights ? group_out : slab.phase.pixels; }
  __host__ __device__ unsigned depth(const Slab& slab) const {
    return to_weights ? slab.phase.pixels : slab.phase.terms;
  }

  // ---- The parts of the left factor's addresses, and of the right's

  __device__ Place left_row(const Slab& slab, unsigned row) const {
    return to_weights ? Place::in_matrix(row < group_out, slab.group * group_out + row) : pixel(slab, row);
  }

  __device__ Place left_depth(const Slab& slab, unsigned k) const {
    return to_weights ? Place::in_matrix(k < depth(slab), k * groups.size * group_out) : term(slab, k);
  }

  __device__ Place right_column(const Slab& slab, unsigned column) const {
    if (to_weights) return term(slab, column);
    const unsigned weights_each = taps * group_in, first = slab.group * group_out * weights_each;
    return Place::in_matrix(column < columns, first + (pass == Pass::Forward ? column * weights_each : column));
  }

  __device__ Place right_depth(const Slab& slab, unsigned k) const {
    if (to_weights) return pixel(slab, k);
    const bool exists = k < depth(slab);
    if (pass == Pass::Forward) return Place::in_matrix(exists, k);
    const Track &y = slab.phase.y, &x = slab.phase.x;
    const unsigned channel = source_group.take(k), across = x.taps.take(k);
    const unsigned tap = (y.first_tap + k * y.tap_skip) * kernel_width + x.first_tap + across * x.tap_skip;
    return Place::in_matrix(exists, (channel * taps + tap) * group_in);
  }

  /// Where up to `most` results go, from this column on.
  __device__ Spot<T> spot(const Slab& slab, unsigned row, unsigned column, unsigned most = 4) const {
    const unsigned count = row < rows(slab) && column < columns ? std::min(columns - column, most) : 0;
    if (to_weights) return output.spot((slab.group * group_out + row) * columns + column, 0, count);
    if (pass == Pass::InputGrad) {
      const Track &y = slab.phase.y, &x = slab.phase.x;
      const unsigned across = x.places.take(row), down = y.places.take(row);
      row = (row * input_height + y.first_place + down * y.place_skip) * input_width + x.first_place +
            across * x.place_skip;
    }
    const unsigned channel = slab.group * columns + column;
    return output.spot(row * groups.size * columns + channel, channel, count);
  }

 private:
  __device__ const Factor<T>& images() const { return to_weights ? right : left; }
  __device__ unsigned source_channels() const { return groups.size * source_group.size; }

  /// The corner of a target pixel's window. Under a pool, the four pixels of each 2x2 square come in a row.
  __device__ Place pixel(const Slab& slab, unsigned number) const {
    const Track &y = slab.phase.y, &x = slab.phase.x;
    const bool exists = number < slab.phase.pixels;
    const unsigned pooled = pass == Pass::Forward && output.winners != nullptr ? 1 : 0, corner = pooled * (number % 4);
    number >>= 2 * pooled;
    const unsigned column = x.start + ((x.places.take(number) << pooled) + corner % 2) * x.step;
    const unsigned row = y.start + ((y.places.take(number) << pooled) + corner / 2) * y.step;
    const unsigned offset = ((number * images().height + row) * images().width + column) * source_channels();
    return {offset + slab.group * source_group.size, exists ? row : Place::nowhere, column};
  }

  /// The way from that corner to one channel under one tap.
  __device__ Place term(const Slab& slab, unsigned number) const {
    const bool exists = number < slab.phase.terms;
    const unsigned channel = source_group.take(number), column = slab.phase.x.taps.take(number) * slab.phase.x.tap_step;
    const unsigned row = number * slab.phase.y.tap_step;
    return {(row * images().width + column) * source_channels() + channel, exists ? row : Place::nowhere, column};
  }
};

}  // namespace gestalt::kernels::cuda
