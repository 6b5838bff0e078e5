#pragma once

// kernels::Window in the form that threads use.

#include <gestalt/kernels/cuda/indexing.cuh>
#include <gestalt/kernels/geometry.hpp>

namespace gestalt::kernels::cuda {

/// Rows and columns are unsigned, so one comparison finds both edges. This keeps all of them clear of wrapping round.
inline void require_moderate(const Window& window) {
  for (const Slide& slide : {window.y, window.x}) {
    require(slide.in + 2 * slide.padding + slide.reach() < 1 << 29, "cuda: images are limited to 2^29 pixels a side, ",
            "padding and kernel included, got ", slide.in);
  }
}

struct SlideOnCard {
  Divider in, out, kernel, stride, dilation;
  unsigned padding;

  SlideOnCard(const Slide& slide)  // NOLINT(google-explicit-constructor)
      : in(slide.in),
        out(slide.out),
        kernel(slide.kernel),
        stride(slide.stride),
        dilation(slide.dilation),
        padding(narrow(slide.padding)) {}

  __device__ unsigned input_at(unsigned output, unsigned tap) const {
    return output * stride.size - padding + tap * dilation.size;
  }

  /// Calls visit(output, tap) for each window that holds this input.
  template <class Visit>
  __device__ void for_each_window(unsigned input, const Visit& visit) const {
    unsigned output = input + padding;
    unsigned distance = stride.take(output);
    if (output >= out.size) distance += (output - out.size + 1) * stride.size, output = out.size - 1;
    for (; output < out.size && distance < kernel.size * dilation.size; --output, distance += stride.size) {
      unsigned tap = distance;
      if (dilation.take(tap) == 0) visit(output, tap);
    }
  }
};

/// A pack of channels of one pixel.
struct Cell {
  unsigned image, row, column, channel;
};

struct WindowOnCard {
  SlideOnCard y, x;
  Divider channels;

  WindowOnCard(const Window& window, Index channel_count) : y(window.y), x(window.x), channels(channel_count) {
    require_moderate(window);
  }

  __device__ Cell input_cell(unsigned offset) const { return cell(offset, y.in, x.in); }
  __device__ Cell output_cell(unsigned offset) const { return cell(offset, y.out, x.out); }

  __device__ bool holds(unsigned row, unsigned column) const { return row < y.in.size && column < x.in.size; }
  __device__ unsigned input_offset(const Cell& input) const {
    return ((input.image * y.in.size + input.row) * x.in.size + input.column) * channels.size + input.channel;
  }

  /// Calls visit(tap, the input's offset) for the taps of an output's window that are not padding.
  template <class Visit>
  __device__ void for_each_input(const Cell& output, const Visit& visit) const {
    for (unsigned i = 0; i < y.kernel.size; ++i) {
      for (unsigned j = 0; j < x.kernel.size; ++j) {
        const unsigned row = y.input_at(output.row, i), column = x.input_at(output.column, j);
        if (holds(row, column)) visit(i * x.kernel.size + j, input_offset({output.image, row, column, output.channel}));
      }
    }
  }

  /// Calls visit(tap, the output's pixel) for the windows that hold an input.
  template <class Visit>
  __device__ void for_each_output(const Cell& input, const Visit& visit) const {
    y.for_each_window(input.row, [&](unsigned row, unsigned i) {
      x.for_each_window(input.column, [&](unsigned column, unsigned j) {
        visit(i * x.kernel.size + j, (input.image * y.out.size + row) * x.out.size + column);
      });
    });
  }

 private:
  __device__ Cell cell(unsigned offset, const Divider& height, const Divider& width) const {
    const unsigned channel = channels.take(offset), column = width.take(offset), row = height.take(offset);
    return {offset, row, column, channel};
  }
};

}  // namespace gestalt::kernels::cuda
