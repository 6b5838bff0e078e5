#pragma once

// The one kernel behind all elementwise ops. All threads follow the same formula, so they never diverge, and memory
// takes longer than the steps do.

#include <gestalt/kernels/cuda/formula.hpp>
#include <gestalt/kernels/cuda/indexing.cuh>
#include <gestalt/kernels/cuda/pack.cuh>

#include <cmath>

namespace gestalt::kernels::cuda {

template <class T>
struct Map {
  static constexpr int threads = 128, least_blocks = 1, width = 16 / sizeof(T), most_inputs = Formula::most_inputs;
  using Values = Pack<T, width>;
  using Op = Formula::Op;

  Formula formula;
  Steps<most_inputs + 1> steps;  // through the result, and then each input
  const T* inputs[most_inputs];
  T* result;
  unsigned count;

  /// Registers cannot be picked by a number, so operands wait in shared memory. Each thread reads only its own.
  __device__ static Values& slot(int number) { return (&shared<Values>())[number * threads + threadIdx.x]; }

  __device__ Values operand(int number) const {
    return number >= 0 ? slot(number) : Values::all(static_cast<T>(formula.constants[-1 - number]));
  }

  __device__ Values take(const Formula::Step& step) const {
    Values a = operand(step.a);
    const Values b = operand(step.b);
    const auto each = [&](const auto& rule) {
      GESTALT_UNROLLED for (int i = 0; i < width; ++i) a[i] = rule(a[i], b[i]);
      return a;
    };
    const auto choose = [&](const auto& holds) {
      const Values yes = operand(step.yes), no = operand(step.no);
      GESTALT_UNROLLED for (int i = 0; i < width; ++i) a[i] = holds(a[i], b[i]) ? yes[i] : no[i];
      return a;
    };
    switch (step.op) {
      case Op::Add: return each([](T u, T v) { return u + v; });
      case Op::Subtract: return each([](T u, T v) { return u - v; });
      case Op::Multiply: return each([](T u, T v) { return u * v; });
      case Op::Divide: return each([](T u, T v) { return u / v; });
      case Op::Negate: return each([](T u, T) { return -u; });
      case Op::IfLess: return choose([](T u, T v) { return u < v; });
      case Op::IfAtMost: return choose([](T u, T v) { return u <= v; });
      case Op::IfEqual: return choose([](T u, T v) { return u == v; });
      case Op::Root: return each([](T u, T) { return std::sqrt(u); });
      case Op::Exp: return each([](T u, T) { return std::exp(u); });
      case Op::ExpLessOne: return each([](T u, T) { return std::expm1(u); });
      case Op::Log: return each([](T u, T) { return std::log(u); });
      case Op::LogOnePlus: return each([](T u, T) { return std::log1p(u); });
      case Op::Sin: return each([](T u, T) { return std::sin(u); });
      case Op::Cos: return each([](T u, T) { return std::cos(u); });
      default: return each([](T u, T v) { return std::pow(u, v); });
    }
  }

  __device__ void operator()() const {
    const unsigned first = blockIdx.x * threads * width + threadIdx.x;
    Values loaded[most_inputs];
    GESTALT_UNROLLED for (int i = 0; i < width; ++i) {
      const auto offsets = steps.at(std::min(first + i * threads, count - 1));
      GESTALT_UNROLLED for (int k = 0; k < most_inputs; ++k) loaded[k][i] =
          k < formula.input_count ? inputs[k][offsets.in[k + 1]] : 0;
    }
    GESTALT_UNROLLED for (int k = 0; k < most_inputs; ++k) {
      if (k < formula.input_count) slot(k) = loaded[k];
    }
    for (int i = 0; i < formula.step_count; ++i) slot(formula.input_count + i) = take(formula.steps[i]);
    const Values values = operand(formula.result);
    GESTALT_UNROLLED for (int i = 0; i < width; ++i) {
      if (first + i * threads < count) result[first + i * threads] = values[i];
    }
  }
};

template <class T>
void map(const Shape& shape, const Formula& formula, const std::vector<Strided>& inputs, const Strided& result) {
  std::array<Strides, Formula::most_inputs + 1> strides;
  strides.fill(result.strides);
  for (std::size_t k = 0; k < inputs.size(); ++k) strides.at(k + 1) = inputs[k].strides;
  Map<T> job{formula, {shape, strides}, {}, static_cast<T*>(result.array), narrow(shape.elements())};
  for (std::size_t k = 0; k < inputs.size(); ++k) job.inputs[k] = static_cast<const T*>(inputs[k].array);
  const std::size_t slots = formula.input_count + formula.step_count;
  launch(job, {ceil_div(job.count, job.threads * job.width), slots * job.threads * sizeof(typename Map<T>::Values)},
         {job.inputs[0], job.inputs[1], job.inputs[2], job.result});
}

}  // namespace gestalt::kernels::cuda
