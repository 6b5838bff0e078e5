#pragma once

// One table of cases for every op, which the CPU's tests and the card's both go through.

#include <functional>
#include <string>
#include <vector>

#include "close.hpp"

namespace gestalt::tests {

using Tensors = std::vector<Tensor>;

struct Case {
  std::string name;
  std::vector<Shape> inputs;
  std::function<Tensor(const Tensors&)> op;
};

inline Case unary(const std::string& name, const std::function<Tensor(const Tensor&)>& op,
                  const Shape& shape = {3, 5, 7}) {
  return {name, {shape}, [op](const Tensors& t) { return op(t[0]); }};
}

inline Case binary(const std::string& name, const Shape& a, const Shape& b,
                   const std::function<Tensor(const Tensor&, const Tensor&)>& op) {
  return {text(name, ' ', a, b), {a, b}, [op](const Tensors& t) { return op(t[0], t[1]); }};
}

inline Case conv(const Shape& x, const Shape& w, const ConvOptions& options = {}) {
  return {text("conv2d ", x, w), {x, w, {w[0]}}, [=](const Tensors& t) { return conv2d(t[0], t[1], t[2], options); }};
}

inline Case transposed(const Shape& x, const Shape& w, const ConvTransposeOptions& options = {}) {
  return {text("conv_transpose2d ", x, w), {x, w, {w[1] * options.groups}}, [=](const Tensors& t) {
            return conv_transpose2d(t[0], t[1], t[2], options);
          }};
}

inline Case dense(const Shape& x, Index outputs) {
  return {text("linear ", x, outputs), {x, {outputs, x.back()}, {outputs}}, [](const Tensors& t) {
            return linear(t[0], t[1], t[2]);
          }};
}

inline Case normed(const Shape& x, bool training) {
  return {text("batch_norm ", x, training), {x, {x[1]}, {x[1]}}, [=](const Tensors& t) {
            const Tensor ramp = arange(x[1], t[0].dtype()).to(t[0].device()) / double(x[1]);
            return batch_norm(t[0], ramp - 0.5, ramp + 0.5, t[1], t[2], {.training = training});
          }};
}

inline Tensor positive(const Tensor& x) { return square(x) + 0.5; }

/// Images whose values lie channels last, as after a convolution.
inline Tensor after_conv(const Tensor& x) { return avg_pool2d(x, {.kernel = 1}); }

inline std::vector<Case> elementwise_cases() {
  std::vector<Case> cases{
      unary("negate", [](const Tensor& x) { return -x; }),
      unary("numbers", [](const Tensor& x) { return (2 - x) * 3 / 4 + 1 / positive(x); }),
      unary("abs", abs),
      unary("square", square),
      unary("sqrt", [](const Tensor& x) { return sqrt(positive(x)); }),
      unary("exp", exp),
      unary("log", [](const Tensor& x) { return log(positive(x)); }),
      unary("pow", [](const Tensor& x) { return pow(positive(x), 1.7) + pow(x, 3); }),
      unary("sin", sin),
      unary("cos", cos),
      unary("clamp", [](const Tensor& x) { return clamp(x, -0.5, 0.8); }),
      unary("relu", relu),
      unary("sigmoid", sigmoid),
      unary("tanh", tanh),
      unary("dropout",
            [](const Tensor& x) {
              Random random{7};
              return dropout(x, 0.3, random);
            }),
      binary("where", {4, 5}, {5}, [](const Tensor& a, const Tensor& b) { return where(greater(a, b), a * a, b); }),
      binary("mixed layouts", {2, 3, 4, 5}, {2, 3, 4, 5},
             [](const Tensor& a, const Tensor& b) { return after_conv(a) * b + a; }),
      binary("per channel", {2, 19, 4, 5}, {19, 1, 1},
             [](const Tensor& a, const Tensor& b) { return after_conv(a) * b; }),
  };
  for (const auto& [a, b] :
       {std::pair<Shape, Shape>{{37}, {37}}, {{3, 1, 5}, {4, 1}}, {{}, {2, 3}}, {{300, 201}, {201}}}) {
    cases.push_back(binary("add", a, b, std::plus()));
    cases.push_back(binary("subtract", a, b, std::minus()));
    cases.push_back(binary("multiply", a, b, std::multiplies()));
    cases.push_back(binary("divide", a, b, [](const Tensor& x, const Tensor& y) { return x / positive(y); }));
    cases.push_back(binary("maximum", a, b, maximum));
    cases.push_back(binary("minimum", a, b, minimum));
  }
  return cases;
}

inline std::vector<Case> shape_cases() {
  const Shape images{2, 3, 4, 5};
  return {
      unary(
          "reshape", [](const Tensor& x) { return reshape(after_conv(x), {-1, 10}); }, images),
      unary(
          "flatten", [](const Tensor& x) { return flatten(after_conv(x)); }, images),
      unary("broadcast_to", [](const Tensor& x) { return broadcast_to(x, {2, 3, 4, 5}); }, {3, 1, 5}),
      unary(
          "permute", [](const Tensor& x) { return permute(after_conv(x), {2, 0, 3, 1}); }, images),
      unary("transpose", [](const Tensor& x) { return transpose(x); }),
      unary("entry_of", [](const Tensor& x) { return entry_of(x, 1); }),
      unary("slice", [](const Tensor& x) { return slice(x, -1, 1, -1, 2); }),
      unary(
          "slice channels", [](const Tensor& x) { return slice(after_conv(x), 1, 1, 3); }, images),
      binary("concatenate", images, {2, 1, 4, 5},
             [](const Tensor& a, const Tensor& b) { return concatenate({after_conv(a), b, a}, 1); }),
      binary("stack", {3, 2}, {3, 2}, [](const Tensor& a, const Tensor& b) { return stack({a, b}); }),
      unary("sum", [](const Tensor& x) { return sum(square(x)); }, {300, 701}),
      unary(
          "sum axes", [](const Tensor& x) { return sum(after_conv(x), {0, -1}); }, images),
      unary("mean", [](const Tensor& x) { return mean(x, {1}, keep_axes); }),
      unary(
          "norm", [](const Tensor& x) { return norm(after_conv(x), {1, 2, 3}); }, images),
      unary("max", [](const Tensor& x) { return max(x, 1); }),
      unary("min", [](const Tensor& x) { return min(x); }),
      unary("softmax", [](const Tensor& x) { return softmax(x); }),
      unary("softmax over channels", [](const Tensor& x) { return softmax(after_conv(x), 1); }, {2, 19, 3, 2}),
      unary("log_softmax", [](const Tensor& x) { return log_softmax(x, 1); }),
  };
}

inline std::vector<Case> loss_cases() {
  const Shape rows{4, 19};
  const Tensor labels = tensor({4}, {0, 18, 3, 3}, int64);
  return {
      binary("l1_loss", rows, rows, [](const Tensor& a, const Tensor& b) { return l1_loss(a, b); }),
      binary("mse_loss", rows, rows, [](const Tensor& a, const Tensor& b) { return mse_loss(a, b, Reduction::Sum); }),
      unary(
          "cross_entropy", [=](const Tensor& x) { return cross_entropy(x, labels); }, rows),
      unary(
          "smoothed", [=](const Tensor& x) { return cross_entropy(x, labels, {0.1, Reduction::None}); }, rows),
      binary("soft targets", rows, rows, [](const Tensor& a, const Tensor& b) { return cross_entropy(a, softmax(b)); }),
      binary("binary_cross_entropy", rows, rows,
             [](const Tensor& a, const Tensor& b) { return binary_cross_entropy(sigmoid(a), sigmoid(b)); }),
      binary("with logits", rows, rows,
             [](const Tensor& a, const Tensor& b) { return binary_cross_entropy_with_logits(a, sigmoid(b)); }),
  };
}

inline std::vector<Case> kernel_cases() {
  std::vector<Case> cases{
      conv({2, 3, 9, 8}, {5, 3, 3, 3}, {.padding = 1}),
      conv({2, 1, 12, 13}, {16, 1, 4, 4}, {.stride = 2, .padding = 1}),
      conv({1, 3, 30, 29}, {33, 3, 7, 7}, {.stride = 2, .padding = 3}),
      conv({2, 17, 7, 9}, {70, 17, 3, 2}, {.stride = {2, 3}, .padding = {2, 0}, .dilation = {2, 1}}),
      conv({2, 12, 6, 6}, {18, 4, 3, 3}, {.padding = 1, .groups = 3}),
      conv({2, 20, 9, 9}, {20, 1, 3, 3}, {.stride = 2, .padding = 1, .groups = 20}),
      conv({2, 5, 7, 7}, {10, 1, 5, 5}, {.padding = 2, .groups = 5}),
      conv({3, 32, 13, 14}, {48, 32, 3, 3}, {.padding = 1}),
      conv({3, 80, 5, 5}, {72, 80, 1, 1}),
      conv({2, 24, 7, 7}, {2, 24, 1, 1}, {.stride = 2, .padding = 1}),
      conv({3, 8, 4, 4}, {9, 8, 4, 4}),
      transposed({2, 9, 5, 4}, {9, 20, 4, 4}, {.stride = 2, .padding = 1}),
      transposed({2, 32, 6, 6}, {32, 1, 4, 4}, {.stride = 2, .padding = 1}),
      transposed({1, 6, 4, 5}, {6, 2, 3, 2}, {.stride = 3, .output_padding = {2, 1}, .dilation = 2, .groups = 2}),
      transposed({3, 16, 12, 12}, {16, 32, 3, 3}),
      dense({1, 7}, 3),
      dense({2, 530}, 301),
      dense({67, 138}, 100),
      dense({2, 3, 20}, 17),
      binary("matmul", {13, 40}, {40, 21}, matmul),
      binary("matmul", {2, 3, 5}, {5}, matmul),
      binary("matmul", {5}, {5, 4}, matmul),
      binary("matmul", {2, 1, 3, 5}, {4, 5, 6}, matmul),
      unary("global_avg_pool2d", global_avg_pool2d, {2, 17, 13, 12}),
      unary("global_max_pool2d", global_max_pool2d, {2, 17, 3, 4}),
      {"two padded convolutions",
       {{1, 2, 5, 5}, {3, 2, 3, 3}, {2, 3, 3, 3}},
       [](const Tensors& t) { return conv2d(conv2d(t[0], t[1], {}, {.padding = 1}), t[2], {}, {.padding = 1}); }},
  };
  for (const Shape& x : {Shape{2, 3, 7, 8}, Shape{5, 35, 23, 21}}) {
    for (const PoolOptions& options : {PoolOptions{}, {3, 2, 1}, {{2, 3}, {3, 1}, {0, 1}}}) {
      cases.push_back(
          unary(text("max_pool2d ", x, options.kernel), [=](const Tensor& t) { return max_pool2d(t, options); }, x));
      cases.push_back(
          unary(text("avg_pool2d ", x, options.kernel), [=](const Tensor& t) { return avg_pool2d(t, options); }, x));
    }
  }
  for (const Shape& x : {Shape{6, 5}, Shape{2, 16, 3, 3}, Shape{4, 3, 50, 26}, Shape{5, 35, 23, 21}}) {
    for (const bool training : {false, true}) cases.push_back(normed(x, training));
  }
  return cases;
}

/// A case with its random inputs, and a random error to send back. Both are exact in float32.
struct Trial {
  Case of;
  Tensors inputs{};
  Tensor error{};

  explicit Trial(Case given) : of(std::move(given)) {
    manual_seed(1);
    for (const Shape& shape : of.inputs) inputs.push_back(randn(shape).to(float64));
    error = randn(of.op(inputs).shape()).to(float64);
  }

  /// The gradients, and then the value.
  Tensors run(DType dtype, Device device = Device::Cpu) const { return run_on(leaves(dtype, device)); }

  Tensors leaves(DType dtype, Device device) const {
    Tensors all;
    for (const Tensor& input : inputs) all.push_back(input.to(dtype).to(device).clone().requires_grad());
    return all;
  }

  Tensors run_on(const Tensors& given) const {
    const Tensor value = of.op(given);
    Tensors results = grad(value, given, {.error = error.to(value.dtype())});
    results.push_back(value);
    return results;
  }

  double slope_along(std::size_t input, const Tensor& direction) const {
    const auto value_at = [&](double distance) {
      Tensors moved = inputs;
      moved[input] = inputs[input] + distance * direction;
      return of.op(moved);
    };
    constexpr double step = 1e-8;  // small enough to cross no kink
    return sum((value_at(step) - value_at(-step)) * error).item() / (2 * step);
  }
};

template <class Check>
void for_each_trial(const Check& check) {
  for (const auto& family : {elementwise_cases(), shape_cases(), loss_cases(), kernel_cases()}) {
    for (const Case& each : family) {
      INFO(each.name);
      check(Trial(each));
    }
  }
}

}  // namespace gestalt::tests
