#pragma once

#include <gestalt/ops/elementwise.hpp>
#include <gestalt/ops/reshape.hpp>

#include <cmath>
#include <vector>

namespace gestalt {

/// Whether reduced axes vanish, or stay with size 1 so that the result broadcasts against the input.
enum class ReducedAxes { Drop, Keep };
inline constexpr ReducedAxes keep_axes = ReducedAxes::Keep;

namespace detail {

struct Reduced {
  Shape kept;    // with ones
  Shape result;  // as asked for
};

/// No axes means all of them.
inline Reduced reduce_shape(std::string_view op, const Shape& shape, const Shape& axes, ReducedAxes style) {
  std::vector<bool> reduced(shape.size(), axes.empty());
  for (const Index index : axes) {
    require(!reduced[shape.axis(op, index)], op, ": an axis appears twice in ", axes);
    reduced[shape.axis(op, index)] = true;
  }
  Reduced shapes;
  for (Index i = 0; i < shape.rank(); ++i) {
    shapes.kept.push_back(reduced[i] ? 1 : shape[i]);
    if (!reduced[i] || style == keep_axes) shapes.result.push_back(shapes.kept.back());
  }
  return shapes;
}

/// The largest value along an axis, and where it first occurs. NaN beats everything.
struct Largest {
  Tensor values, places;

  Largest(std::string_view op, const Tensor& x, Index axis, ReducedAxes style) {
    require_floats(op, x);
    const Shape shape = reduce_shape(op, x.shape(), {axis}, style).result;
    const Index size = x.size(axis);
    require(size > 0, op, ": axis ", axis, " of shape ", x.shape(), " is empty");
    values = x.blank(shape);
    places = Tensor(shape, int64, Layout::RowMajor, x.device());
    const Index inner = strides_of(x.shape(), Layout::RowMajor)[x.shape().axis(op, axis)];
    if (values.elements() == 0) return;
    with_kernels(x, [&]<class T>(Kernels<T>& run) {
      run.largest({values.elements() / inner, size, inner}, x.in(Layout::RowMajor).address<T>(), values.address<T>(),
                  places.address<std::int64_t>());
    });
  }
};

}  // namespace detail

/// Over the given axes, or all of them.
inline Tensor sum(const Tensor& x, const Shape& axes = {}, ReducedAxes style = ReducedAxes::Drop) {
  require_floats("sum", x);
  const detail::Reduced shapes = detail::reduce_shape("sum", x.shape(), axes, style);
  const auto spread = [kept = shapes.kept, shape = x.shape(), layout = x.layout()](const Tensor& error) {
    return stretch(error.viewed_as(kept), shape, layout);
  };
  return record("sum", sum_to(x, shapes.kept).viewed_as(shapes.result), {{x, spread}});
}

inline Tensor mean(const Tensor& x, const Shape& axes = {}, ReducedAxes style = ReducedAxes::Drop) {
  const Tensor total = sum(x, axes, style);
  return total / (static_cast<double>(x.elements()) / static_cast<double>(total.elements()));
}

/// The Euclidean length. Its gradient at zero is zero.
inline Tensor norm(const Tensor& x, const Shape& axes = {}, ReducedAxes style = ReducedAxes::Drop) {
  require_floats("norm", x);
  const detail::Reduced shapes = detail::reduce_shape("norm", x.shape(), axes, style);
  const Tensor length = sqrt(sum_to(square(x.detach()), shapes.kept));
  const auto rule = [x = Saved(x), length = Saved(length)](const Tensor& error) {
    return *x * where(*length, error.viewed_as((*length).shape()) / *length, *length);
  };
  return record("norm", length.viewed_as(shapes.result), {{x, rule}});
}

/// Equal values share the error.
inline Tensor max(const Tensor& x, Index axis, ReducedAxes style = ReducedAxes::Drop) {
  const Tensor y = detail::Largest("max", x, axis, keep_axes).values;
  const auto rule = [x = Saved(x), y = Saved(y)](const Tensor& error) {
    const Tensor is_largest = equal(*x, *y);
    return is_largest * (error.viewed_as((*y).shape()) / sum_to(is_largest, (*y).shape()));
  };
  return record("max", y.viewed_as(detail::reduce_shape("max", x.shape(), {axis}, style).result), {{x, rule}});
}

inline Tensor min(const Tensor& x, Index axis, ReducedAxes style = ReducedAxes::Drop) { return -max(-x, axis, style); }
inline Tensor max(const Tensor& x) { return max(reshape(x, {x.elements()}), 0); }
inline Tensor min(const Tensor& x) { return -max(-x); }

/// The int64 place of the first largest value.
inline Tensor argmax(const Tensor& x, Index axis = -1) {
  return detail::Largest("argmax", x, axis, ReducedAxes::Drop).places;
}

}  // namespace gestalt
