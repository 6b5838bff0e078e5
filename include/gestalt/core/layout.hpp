#pragma once

// Where in memory the values of a shape lie.

#include <gestalt/core/device.hpp>
#include <gestalt/core/dtype.hpp>
#include <gestalt/core/shape.hpp>

#include <vector>

namespace gestalt {

/// The order of a tensor's values in memory. Convolutions leave images channels last (N, H, W, C), and the ops
/// after them keep that order. Users never see it.
enum class Layout { RowMajor, ChannelsLast };

/// For each axis, how many values apart its neighbours lie in memory. Zero repeats a value along the axis.
using Strides = std::vector<Index>;

inline Strides strides_of(const Shape& shape, Layout layout) {
  if (layout == Layout::ChannelsLast) return {shape[1] * shape[2] * shape[3], 1, shape[3] * shape[1], shape[1]};
  Strides strides(shape.size(), 1);
  for (Index axis = shape.rank() - 1; axis > 0; --axis) strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

/// Some or all of the values of an array, on either device.
struct Strided {
  void* array;
  DType dtype;
  Strides strides;
  Index first = 0;
};

}  // namespace gestalt
