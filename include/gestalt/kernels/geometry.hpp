#pragma once

// What kernels know of their work. Images are channels last (N, H, W, C). Convolution weights are in PyTorch's
// order (out channels, in channels of a group, H, W).

#include <gestalt/core/shape.hpp>

#include <algorithm>
#include <cstdint>

namespace gestalt::kernels {

/// The numbers from `first` up to, but without, `end`.
struct Range {
  Index first = 0, end = 0;

  Index size() const { return std::max<Index>(end - first, 0); }
  bool contains(Index i) const { return first <= i && i < end; }
  Range within(const Range& other) const { return {std::max(first, other.first), std::min(end, other.end)}; }
  friend bool operator==(const Range&, const Range&) = default;
};

/// The values of i in `all` for which start + i * step falls in `target`.
inline Range steps_into(const Range& target, Index start, Index step, const Range& all) {
  const auto first_at_or_past = [&](Index limit) { return limit <= start ? 0 : ceil_div(limit - start, step); };
  return all.within({first_at_or_past(target.first), first_at_or_past(target.end)});
}

/// A window sliding along one axis of an image. `padding` comes before it; `out` decides how much comes after.
struct Slide {
  Index in = 1, out = 1, kernel = 1, stride = 1, padding = 0, dilation = 1;

  /// Where a tap of the window reads. Outside [0, in) that is padding.
  constexpr Index input_at(Index output, Index tap) const { return output * stride - padding + tap * dilation; }
  Index reach() const { return (kernel - 1) * dilation + 1; }

  /// The taps of one output's window that fall on these inputs.
  Range taps_on(const Range& inputs, Index output) const {
    return steps_into(inputs, input_at(output, 0), dilation, {0, kernel});
  }
  Range taps_inside(Index output) const { return taps_on({0, in}, output); }

  /// The outputs for which one tap is not padding.
  Range outputs_inside(Index tap) const { return steps_into({0, in}, input_at(0, tap), stride, {0, out}); }

  /// The taps of all windows that are not padding.
  Index terms() const {
    Index count = 0;
    for (Index tap = 0; tap < kernel; ++tap) count += outputs_inside(tap).size();
    return count;
  }

  /// The outputs whose windows overlap these inputs.
  Range outputs_over(const Range& inputs) const {
    return steps_into({inputs.first - reach() + 1, inputs.end}, -padding, stride, {0, out});
  }

  /// Keeps only these outputs and the inputs that they read, and returns which those were.
  Range narrow_to(const Range& outputs) {
    const Index start = input_at(outputs.first, 0);
    const Range inputs = Range{start, input_at(outputs.end - 1, 0) + reach()}.within({0, in});
    *this = {inputs.size(), outputs.size(), kernel, stride, inputs.first - start, dilation};
    return inputs;
  }
};

/// A window sliding over a batch of images.
struct Window {
  Index batch = 1;
  Slide y{}, x{};

  Index taps() const { return y.kernel * x.kernel; }
  Index in_pixels() const { return batch * y.in * x.in; }
  Index out_pixels() const { return batch * y.out * x.out; }
  Index in_pixel(Index image, Index row, Index column) const { return (image * y.in + row) * x.in + column; }
  Index out_pixel(Index image, Index row, Index column) const { return (image * y.out + row) * x.out + column; }
};

/// A convolution. A dense layer is one too: over a batch of 1x1 images.
struct Conv : Window {
  Index in_channels = 1, out_channels = 1, groups = 1;

  Index group_in() const { return in_channels / groups; }
  Index group_out() const { return out_channels / groups; }
  Index weights() const { return out_channels * group_in() * taps(); }
  bool is_pointwise() const { return taps() == 1 && y.stride * x.stride == 1 && y.padding == 0 && x.padding == 0; }
  bool is_matrix_product() const { return is_pointwise() && groups == 1; }
};

/// Activity goes up in the forward pass. The other two take the error at the output to the input and to the weights.
enum class Pass { Forward, InputGrad, WeightGrad };

struct Pool : Window {
  Index channels = 1;
};

/// The tap of a pooling window that held the maximum.
using Winner = std::uint16_t;
/// Marks a maximum that a fused ReLU cleared, so that no error goes back through it.
inline constexpr Winner no_winner = 0xffff;

/// What is applied to a result on its way out: y = relu(y + bias + residual). Each part is optional.
template <class T>
struct Finish {
  const T* bias = nullptr;      // one for each channel
  const T* residual = nullptr;  // laid out like y
  bool relu = false;

  /// The same for the part of y that begins at this channel and offset.
  Finish from(Index channel, Index offset) const {
    return {bias != nullptr ? bias + channel : nullptr, residual != nullptr ? residual + offset : nullptr, relu};
  }
};

/// Channels-last values seen as one row for each pixel.
struct Table {
  Index rows = 0, channels = 0;
};

/// y = (x - mean) * scale, with one mean and scale for each channel.
template <class T>
struct Normal {
  const T* mean;
  const T* scale;
};

/// All that ReLU's backward rule needs: bit i % 8 of byte i / 8 is set unless output i was 0 or less.
using GateByte = std::uint8_t;
/// Kernels read and write a few bytes at a time, so there are some to spare.
constexpr Index gate_bytes(Index values) { return values / 8 + 8; }

/// Error that came back through a ReLU: it counts only where the gate is open.
template <class T>
struct Gated {
  const T* error;
  const GateByte* gate = nullptr;  // null: no ReLU
  const T* output = nullptr;       // the ReLU's, which the card reads in place of bits
};

/// Values seen as [outer, length, inner], to work along the middle axis.
struct Lines {
  Index outer, length, inner;
};

}  // namespace gestalt::kernels
