#pragma once

// Layers without weights.

#include <gestalt/nn/module.hpp>
#include <gestalt/ops/activations.hpp>
#include <gestalt/ops/pool.hpp>

#include <functional>
#include <utility>

namespace gestalt::nn {

/// Any function of one tensor as a layer.
class Function : public Module {
 public:
  explicit Function(std::function<Tensor(const Tensor&)> function) : function_(std::move(function)) {}

 protected:
  Tensor forward(const Tensor& x) const override { return function_(x); }

 private:
  std::function<Tensor(const Tensor&)> function_;
};

/// Does nothing, but gives an activation a name that a Probe can find.
struct Identity : Function {
  Identity() : Function([](const Tensor& x) { return x; }) {}
};

struct ReLU : Function {
  ReLU() : Function(relu) {}
};

struct Sigmoid : Function {
  Sigmoid() : Function(sigmoid) {}
};

struct Tanh : Function {
  Tanh() : Function(tanh) {}
};

struct Flatten : Function {
  Flatten() : Function(flatten) {}
};

struct GlobalAvgPool2d : Function {
  GlobalAvgPool2d() : Function(global_avg_pool2d) {}
};

struct AvgPool2d : Function {
  explicit AvgPool2d(Index kernel) : AvgPool2d(PoolOptions{.kernel = kernel}) {}
  explicit AvgPool2d(const PoolOptions& options) : Function([=](const Tensor& x) { return avg_pool2d(x, options); }) {}
};

class MaxPool2d : public Module {
 public:
  explicit MaxPool2d(Index kernel) : options_{.kernel = kernel} {}
  explicit MaxPool2d(const PoolOptions& options) : options_(options) {}

  const PoolOptions& options() const { return options_; }

 protected:
  Tensor forward(const Tensor& x) const override { return max_pool2d(x, options_); }

 private:
  PoolOptions options_;
};

/// Acts only in training.
class Dropout : public Module {
 public:
  explicit Dropout(double probability = 0.5) : probability_(probability) {}

 protected:
  Tensor forward(const Tensor& x) const override { return training() ? dropout(x, probability_) : x; }

 private:
  double probability_;
};

}  // namespace gestalt::nn
