// One op through the public API, forward and backward, as bench/torch_ops.py has it for PyTorch.

#include "suites.hpp"

#include <gestalt/gestalt.hpp>

namespace gestalt::bench {
namespace {

using Inputs = std::vector<Tensor>;

struct Op {
  std::vector<Shape> shapes;
  std::function<Tensor(const Inputs&)> apply;
};

Op op_named(const std::string& name, const Spec& spec) {
  const Shape images = spec.images(), rows{spec.n, spec.c};
  const PoolOptions pool{spec.k, spec.s, spec.p};
  const Tensor labels = randint(spec.c, {spec.n}), running_mean = zeros({spec.c}), running_var = ones({spec.c});
  const std::map<std::string, Op> ops{
      {"conv2d",
       {{images, spec.weights(), {spec.o}}, [=](const Inputs& t) { return conv2d(t[0], t[1], t[2], spec.options()); }}},
      {"conv_transpose2d",
       {{images, {spec.c, spec.o, spec.k, spec.k}, {spec.o}},
        [=](const Inputs& t) { return conv_transpose2d(t[0], t[1], t[2], {spec.s, spec.p}); }}},
      {"linear", {{rows, {spec.o, spec.c}, {spec.o}}, [](const Inputs& t) { return linear(t[0], t[1], t[2]); }}},
      {"max_pool2d", {{images}, [=](const Inputs& t) { return max_pool2d(t[0], pool); }}},
      {"avg_pool2d", {{images}, [=](const Inputs& t) { return avg_pool2d(t[0], pool); }}},
      {"batch_norm",
       {{images, {spec.c}, {spec.c}},
        [=](const Inputs& t) { return batch_norm(t[0], running_mean, running_var, t[1], t[2], {.training = true}); }}},
      {"relu", {{images}, [](const Inputs& t) { return relu(t[0]); }}},
      {"sigmoid", {{images}, [](const Inputs& t) { return sigmoid(t[0]); }}},
      {"tanh", {{images}, [](const Inputs& t) { return tanh(t[0]); }}},
      {"dropout", {{images}, [](const Inputs& t) { return dropout(t[0], 0.3); }}},
      {"multiply", {{images, images}, [](const Inputs& t) { return t[0] * t[1]; }}},
      {"mse_loss", {{images, images}, [](const Inputs& t) { return mse_loss(t[0], t[1]); }}},
      {"softmax", {{rows}, [](const Inputs& t) { return softmax(t[0]); }}},
      {"cross_entropy", {{rows}, [=](const Inputs& t) { return cross_entropy(t[0], labels); }}},
  };
  require(ops.contains(name), "no op is named '", name, "'; bench/sweep.txt has examples");
  return ops.at(name);
}

}  // namespace

void add_op(const std::string& name) {
  const std::string kind = name.substr(0, name.find('/'));
  const Spec spec(name.substr(name.find('/') + 1));
  add(name, [spec, kind, op = op_named(kind, spec)](benchmark::State& state) {
    Inputs inputs;
    Work work;
    for (const Shape& shape : op.shapes) {
      // Images lie as they would between two layers.
      const bool image = inputs.empty() || op.shapes.size() == 2;
      inputs.push_back(randn(shape).in(image ? Layout::ChannelsLast : Layout::RowMajor).requires_grad());
      work.bytes += static_cast<double>(2 * shape.elements() * sizeof(float));
    }
    const Tensor error = randn(op.apply(inputs).shape()).in(Layout::ChannelsLast);
    work.bytes += static_cast<double>(2 * error.elements() * sizeof(float));
    if (kind == "conv2d" || kind == "linear")
      work.nominal_flops =
          6.0 * static_cast<double>(error.elements() * inputs[1].elements()) / static_cast<double>(spec.o);
    measure(state, work, [&] {
      if (inputs.size() > 1) inputs[1].storage().mark_changed();  // as in training, weights must be packed again
      grad(op.apply(inputs), inputs, {.error = error});
    });
  });
}

}  // namespace gestalt::bench
