#pragma once

// The loops that elementwise ops and reductions share. Nothing here records a graph.

#include <gestalt/core/create.hpp>
#include <gestalt/core/eigen.hpp>
#include <gestalt/kernels/cpu/map.hpp>
#include <gestalt/ops/with_kernels.hpp>

#include <algorithm>
#include <array>
#include <functional>
#include <utility>
#include <vector>

namespace gestalt {

/// Strides that read x as if it had been stretched to `shape`.
inline Strides broadcast_strides(const Tensor& x, const Shape& shape) {
  const Strides own = x.strides();
  Strides strides(shape.size(), 0);
  for (Index i = 0; i < x.rank(); ++i) strides[shape.rank() - x.rank() + i] = x.shape()[i] == 1 ? 0 : own[i];
  return strides;
}

/// A copy of x, repeated to fill `shape`.
inline Tensor stretch(const Tensor& x, const Shape& shape, Layout layout = Layout::RowMajor) {
  Tensor y = x.blank(shape, layout);
  copy_strided(x.device(), shape, y.strided(), x.strided(broadcast_strides(x, shape)));
  return y;
}

namespace detail {

/// The result of an elementwise op, and a walk over it and up to three inputs.
struct Elementwise {
  std::vector<Tensor> inputs;
  Tensor result;

  [[gnu::noinline]] Elementwise(std::string_view op, std::vector<Tensor> given) : inputs(std::move(given)) {
    Shape shape;
    Device device = Device::Cpu;
    for (const Tensor& input : inputs) {
      require_floats(op, input);
      if (input.device() == Device::Cuda) device = Device::Cuda;
      require_floats(op, inputs[0], input);
      shape = broadcast_shapes(op, shape, input.shape());
    }
    const auto channels_last = [&](const Tensor& x) {
      return x.layout() == Layout::ChannelsLast && x.shape() == shape;
    };
    const bool keep = std::any_of(inputs.begin(), inputs.end(), channels_last);
    result = Tensor(shape, inputs[0].dtype(), keep ? Layout::ChannelsLast : Layout::RowMajor, device);
    for (Tensor& input : inputs) {
      if (device == Device::Cpu && input.shape() == shape && input.layout() != result.layout())
        input = input.in(result.layout());
      if (device == Device::Cpu && keep && shape.rank() == 4) lengthen(input, shape);
    }
  }

  /// One value for each of a few channels would cut the work into lines of one pixel. So they are repeated over
  /// a small image, or else over a row.
  static void lengthen(Tensor& input, const Shape& shape) {
    const Index channels = shape[1];
    if (input.rank() < 3 || input.size(-3) != channels || input.elements() != channels || channels == 1 ||
        channels > 256)
      return;
    const Shape longer{1, channels, shape[0] >= 8 && shape[2] * shape[3] <= 1024 ? shape[2] : 1, shape[3]};
    if (shape.elements() >= 4 * longer.elements()) input = stretch(input, longer, Layout::ChannelsLast);
  }

  /// The card cannot call a rule, so the rule is called with symbols, and the card follows the formula that they note.
  [[gnu::noinline]] void run_on_card(const std::function<kernels::Symbol(const kernels::Symbol*)>& rule) const {
    kernels::Formula formula;
    std::vector<kernels::Symbol> symbols;
    std::vector<Tensor> arrays;
    std::vector<Strided> sources;
    for (const Tensor& input : inputs) {
      if (input.device() == Device::Cpu && input.elements() == 1) {
        symbols.emplace_back(formula, input.item());
      } else {
        symbols.push_back(kernels::Symbol::input(formula));
        arrays.push_back(input.on(Device::Cuda));
        sources.push_back(arrays.back().strided(broadcast_strides(input, result.shape())));
      }
    }
    formula.result = rule(symbols.data()).operand();
    with_float(result.dtype(),
               [&]<class T>() { kernels::on_card<T>().map(result.shape(), formula, sources, result.strided()); });
  }

  /// Calls line(length, result, inputs) for each straight piece.
  template <class T>
  [[gnu::noinline]] void for_each_line(
      const std::function<void(Index, T*, const typename kernels::cpu::Line<T>::View*)>& line) const {
    using Line = kernels::cpu::Line<T>;
    std::array<Strides, 4> strides;
    strides.fill(result.strides());
    std::array<T*, 4> values;
    values.fill(result.raw<T>());
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      strides[i + 1] = broadcast_strides(inputs[i], result.shape());
      values[i + 1] = inputs[i].raw<T>();
    }
    const Walk<4> walk(result.shape(), strides);
    walk.lines_in_parallel([&](const Walk<4>::Offsets& start, Index length) {
      for (Index first = 0; first < length; first += Line::longest) {
        const Index count = std::min(Line::longest, length - first);
        const auto input = [&](int i) {
          return Line(values[i] + start[i] + first * walk.steps()[i], walk.steps()[i], count);
        };
        line(count, values[0] + start[0] + first, std::array{input(1).view, input(2).view, input(3).view}.data());
      }
    });
  }
};

}  // namespace detail

/// Applies a rule over vectors, `[](const auto& a, const auto& b) GESTALT_INLINE { ... }`, with broadcasting.
template <class Rule, class... Tensors>
Tensor map(std::string_view op, const Rule& rule, const Tensors&... inputs) {
  const detail::Elementwise job(op, {inputs...});
  if (job.result.device() == Device::Cuda) {
    job.run_on_card([&](const kernels::Symbol* symbols) {
      return [&]<std::size_t... I>(std::index_sequence<I...>) {
        return rule(symbols[I]...);
      }(std::index_sequence_for<Tensors...>());
    });
    return job.result;
  }
  with_float(job.result.dtype(), [&]<class T>() {
    job.for_each_line<T>([&](Index length, T* y, const auto* lines) {
      [&]<std::size_t... I>(std::index_sequence<I...>) {
        kernels::cpu::map(length, y, rule, lines[I]...);
      }(std::index_sequence_for<Tensors...>());
    });
  });
  return job.result;
}

/// Applies one of Eigen's array functions, `[](const auto& values) { return values.exp(); }`.
template <class Rule>
Tensor map_array(std::string_view op, const Rule& rule, const Tensor& x) {
  require_floats(op, x);
  if (x.device() == Device::Cuda) {
    const detail::Elementwise job(op, {x});
    job.run_on_card([&](const kernels::Symbol* symbols) { return rule(*symbols); });
    return job.result;
  }
  Tensor y(x.shape(), x.dtype(), x.layout());
  with_float(x.dtype(), [&]<class T>() {
    parallel_ranges(x.elements(), values_per_task / 2, [&](Index first, Index end) {
      array_at(y.raw<T>() + first, end - first) = rule(array_at(x.raw<T>() + first, end - first));
    });
  });
  return y;
}

/// The opposite of `stretch`, and so its backward rule: sums x over the axes that `shape` lacks or has as 1.
inline Tensor sum_to(const Tensor& x, const Shape& shape) {
  if (x.shape() == shape) return x.detach();
  Tensor y = x.blank(shape);
  with_kernels(x, [&]<class T>(Kernels<T>& run) {
    run.sum(x.shape(), x.address<T>(), x.strides(), y.address<T>(), broadcast_strides(y, x.shape()), y.elements());
  });
  return y;
}

}  // namespace gestalt
