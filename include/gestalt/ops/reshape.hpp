#pragma once

// Ops that move values without computing any. Each backward rule moves the error the opposite way.

#include <gestalt/autodiff/graph.hpp>
#include <gestalt/ops/map.hpp>

#include <algorithm>
#include <numeric>
#include <vector>

namespace gestalt {

inline Tensor Tensor::to(DType dtype) const {
  if (dtype == this->dtype()) return *this;
  const auto back = [original = this->dtype()](const Tensor& error) { return error.to(original); };
  return record("to", converted(dtype, layout()), {{*this, back}});
}

inline Tensor Tensor::to(Device device) const {
  if (device == this->device()) return *this;
  const auto back = [original = this->device()](const Tensor& error) { return error.to(original); };
  return record("to", copied_to(device), {{*this, back}});
}

/// One size may be -1: it takes whatever is left. The result may share x's memory.
inline Tensor reshape(const Tensor& x, const Shape& shape) {
  Shape settled = shape;
  if (const auto open = std::find(settled.begin(), settled.end(), -1); open != settled.end()) {
    *open = 1;
    const Index rest = *std::min_element(settled.begin(), settled.end()) < 0 ? 0 : settled.elements();
    require(rest > 0 && x.elements() % rest == 0, "reshape: cannot turn shape ", x.shape(), " into ", shape);
    *open = x.elements() / rest;
  }
  const auto back = [original = x.shape()](const Tensor& error) { return error.viewed_as(original); };
  return record("reshape", x.viewed_as(settled), {{x, back}});
}

/// Keeps the first axis, and joins the others.
inline Tensor flatten(const Tensor& x) {
  require(x.rank() > 0, "flatten: needs at least one axis, got shape ", x.shape());
  return reshape(x, {x.size(0), Shape(x.shape().begin() + 1, x.shape().end()).elements()});
}

inline Tensor broadcast_to(const Tensor& x, const Shape& shape) {
  require(broadcast_shapes("broadcast_to", x.shape(), shape) == shape, "broadcast_to: cannot stretch shape ", x.shape(),
          " to ", shape);
  const auto back = [original = x.shape()](const Tensor& error) { return sum_to(error, original); };
  return record("broadcast_to", stretch(x, shape), {{x, back}});
}

/// Axis i of the result is axis order[i] of x.
inline Tensor permute(const Tensor& x, const Shape& order) {
  require(order.rank() == x.rank(), "permute: needs each axis of shape ", x.shape(), " once, got ", order);
  const Strides own = x.strides();
  Shape shape, inverse(order.size(), -1);
  Strides strides;
  for (const Index index : order) {
    const Index axis = x.shape().axis("permute", index);
    require(inverse[axis] < 0, "permute: needs each axis of shape ", x.shape(), " once, got ", order);
    inverse[axis] = shape.rank();
    shape.push_back(x.size(axis));
    strides.push_back(own[axis]);
  }
  const Tensor y = x.blank(shape);
  copy_strided(x.device(), shape, y.strided(), x.strided(strides));
  return record("permute", y, {{x, [inverse](const Tensor& error) { return permute(error, inverse); }}});
}

inline Tensor transpose(const Tensor& x, Index a = -2, Index b = -1) {
  Shape order(x.shape().size());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[x.shape().axis("transpose", a)], order[x.shape().axis("transpose", b)]);
  return permute(x, order);
}

namespace detail {

/// Entries first, first + step, ... of one axis of a larger tensor.
struct Part {
  Index axis, first, step = 1;

  enum Direction { Read, Write };

  void copy(Direction direction, const Tensor& whole, const Tensor& part) const {
    if (part.elements() == 0) return;
    Strides strides = whole.strides();
    const Index offset = first * strides[axis];
    strides[axis] *= step;
    const Device device = whole.device();
    if (direction == Read) return copy_strided(device, part.shape(), part.strided(), whole.strided(strides, offset));
    copy_strided(device, part.shape(), whole.strided(strides, offset), part.on(device).strided());
  }
};

}  // namespace detail

/// A copy of entries `first` to `end - 1` of one axis. Negative numbers count from the end.
inline Tensor slice(const Tensor& x, Index axis, Index first, Index end, Index step = 1) {
  axis = x.shape().axis("slice", axis);
  const Index size = x.size(axis), from = first < 0 ? first + size : first, to = end < 0 ? end + size : end;
  require(0 <= from && from <= to && to <= size && step > 0, "slice: cannot take ", first, " to ", end, " in steps of ",
          step, " from axis ", axis, " of shape ", x.shape());
  const detail::Part part{axis, from, std::min(step, size + 1)};
  Shape shape = x.shape();
  shape[axis] = ceil_div(to - from, part.step);
  const Tensor y = x.blank(shape, x.layout());
  part.copy(detail::Part::Read, x, y);
  const auto back = [part, original = x.shape()](const Tensor& error) {
    Tensor whole = stretch(zeros({}, error.dtype(), error.device()), original, error.layout());
    part.copy(detail::Part::Write, whole, error);
    return whole;
  };
  return record("slice", y, {{x, back}});
}

/// A copy of one entry of the first axis, without that axis: one picture of a batch.
inline Tensor entry_of(const Tensor& x, Index i) {
  require(x.rank() > 0 && 0 <= i && i < x.size(0), "entry_of: shape ", x.shape(), " has no entry ", i);
  return reshape(slice(x, 0, i, i + 1), Shape(x.shape().begin() + 1, x.shape().end()));
}

inline Tensor concatenate(const std::vector<Tensor>& parts, Index axis = 0) {
  require(!parts.empty(), "concatenate: needs at least one tensor");
  const Tensor& first = parts.front();
  axis = first.shape().axis("concatenate", axis);
  std::vector<Index> cuts{0};
  Shape shape = first.shape();
  Device device = Device::Cpu;
  for (const Tensor& part : parts) {
    if (part.device() == Device::Cuda) device = Device::Cuda;
    if (part.rank() == first.rank()) shape[axis] = part.size(axis);
    require(part.shape() == shape, "concatenate: shapes may differ only along axis ", axis, ", got ", first.shape(),
            " and ", part.shape());
    require(part.dtype() == first.dtype(), "concatenate: cannot mix ", first.dtype(), " and ", part.dtype(),
            "; cast the second with .to(gestalt::", first.dtype(), ")");
    cuts.push_back(cuts.back() + part.size(axis));
  }
  shape[axis] = cuts.back();
  const Tensor y(shape, first.dtype(), first.layout(), device);
  for (std::size_t i = 0; i < parts.size(); ++i) detail::Part{axis, cuts[i]}.copy(detail::Part::Write, y, parts[i]);
  return record("concatenate", y, parts, [axis, cuts](const Tensor& error, const std::vector<bool>& wanted) {
    Errors errors(wanted.size());
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      if (wanted[i]) errors[i] = slice(error, axis, cuts[i], cuts[i + 1]);
    }
    return errors;
  });
}

/// Joins tensors of one shape along a new first axis.
inline Tensor stack(std::vector<Tensor> parts) {
  for (Tensor& part : parts) {
    Shape shape = part.shape();
    shape.insert(shape.begin(), 1);
    part = reshape(part, shape);
  }
  return concatenate(parts);
}

}  // namespace gestalt
