// Against what PyTorch gave in float64: see tests/fixtures/make_pytorch.py.

#include <gestalt/io/safetensors.hpp>
#include <gestalt/models/resnet/resnet.hpp>

#include <map>
#include <memory>

#include "close.hpp"
#include "files.hpp"

namespace gestalt::tests {
namespace {

StateDict from_pytorch() { return load_safetensors(file_tests::fixture("pytorch.safetensors")).tensors; }

double tolerance_for(DType dtype) { return dtype == float64 ? 1e-10 : 1e-4; }

}  // namespace

TEST_CASE("ops mean what they mean in PyTorch") {
  const StateDict stored = from_pytorch();
  const DType dtype = GENERATE(float64, float32);
  const Tensor x = stored.at("x").to(dtype).clone().requires_grad(), fixed = tanh(x.detach());
  const Tensor w = stored.at("w").to(dtype), b = stored.at("b").to(dtype);
  const StateDict values{
      {"conv2d", conv2d(x, w, b, {.stride = {2, 1}, .padding = {1, 2}, .dilation = {1, 2}, .groups = 2})},
      {"conv_transpose2d",
       conv_transpose2d(
           x, w, b, {.stride = {2, 1}, .padding = {1, 0}, .output_padding = {1, 0}, .dilation = {1, 2}, .groups = 2})},
      {"max_pool2d", max_pool2d(relu(x), {3, 2, 1})},
      {"avg_pool2d", avg_pool2d(x, {{3, 2}, 2, 1})},
      {"softmax", softmax(x, 1)},
      {"matmul", matmul(x, transpose(x))},
      {"cross_entropy", cross_entropy(flatten(x), stored.at("labels"), {.label_smoothing = 0.1})},
      {"binary_cross_entropy", binary_cross_entropy(sigmoid(x), abs(fixed))},
      {"l1_loss", l1_loss(x, fixed)},
      {"mse_loss", mse_loss(x, fixed)}};
  for (const auto& entry : values) {
    const std::string& name = entry.first;
    CAPTURE(name, dtype);
    CHECK(relative_error(entry.second, stored.at(name + ".value")) < tolerance_for(dtype));
    CHECK(relative_error(grad(sum(square(entry.second)), {x})[0], stored.at(name + ".grad")) < tolerance_for(dtype));
  }
}

TEST_CASE("a network saved by PyTorch loads, and trains to the same logits") {
  const StateDict stored = from_pytorch();
  const DType dtype = GENERATE(float64, float32);
  const std::string rule = GENERATE("sgd", "adam", "adamw");
  CAPTURE(dtype, rule);

  nn::Sequential network;
  network.add("conv1", resnet::conv(4, 3, 3)).add("bn1", nn::BatchNorm(3)).add("relu", nn::ReLU());
  network.add("layer1", resnet::block(3, 4, 4, 2, false)).add("pool", nn::GlobalAvgPool2d());
  network.add("flatten", nn::Flatten()).add("fc", nn::Linear(4, 5));
  network.to(dtype);
  StateDict start;
  for (const auto& [name, tensor] : stored) {
    if (name.starts_with("start.")) start[name.substr(6)] = tensor;
  }
  network.load_state_dict(start);

  optim::SGD sgd(network.parameters(), {.learning_rate = 0.1, .momentum = 0.9, .weight_decay = 0.01, .nesterov = true});
  optim::Adam adam(network.parameters(), {.learning_rate = 0.01, .weight_decay = 0.1});
  optim::AdamW adamw(network.parameters(), {.learning_rate = 0.01});
  optim::Optimizer& optimizer =
      *std::map<std::string, optim::Optimizer*>{{"sgd", &sgd}, {"adam", &adam}, {"adamw", &adamw}}.at(rule);
  const Tensor x = stored.at("x").to(dtype);
  for (int step = 0; step < 4; ++step) {
    optimizer.zero_grad();
    cross_entropy(network(x), stored.at("labels")).backward();
    optimizer.step();
  }
  network.eval();
  CHECK(relative_error(network(x), stored.at(rule + ".logits")) < tolerance_for(dtype));
  CHECK(network.state_dict().at("layer1.downsample.1.num_batches_tracked").item() == 4);
}

TEST_CASE("Muon moves a matrix as PyTorch's does, and a convolution's weight as that matrix") {
  const StateDict stored = from_pytorch();
  const std::string name = GENERATE("muon.wide", "muon.tall");
  const Tensor start = stored.at(name + ".start"), end = stored.at(name + ".end");
  const Tensor matrix = start.clone().requires_grad(), vector = reshape(start, {-1}).clone().requires_grad();
  const Tensor kernel = reshape(start, {start.size(0), -1, 1, 1}).clone().requires_grad(),
               twin = vector.clone().requires_grad();
  const optim::AdamOptions options{.learning_rate = 0.1, .beta1 = 0.6, .weight_decay = 0.2};
  optim::Muon muon({matrix, kernel, vector}, options);
  optim::AdamW adamw({twin}, options);
  for (int step = 0; step < 4; ++step) {
    for (const Tensor& weight : {matrix, kernel, vector, twin}) weight.zero_grad(), sum(sin(3 * weight)).backward();
    muon.step();
    adamw.step();
  }
  CHECK(relative_error(matrix - start, end - start) < 0.04);  // PyTorch orthogonalises in bfloat16
  CHECK(same_bits(flatten(kernel), matrix));
  CHECK(same_bits(vector, twin));
}

}  // namespace gestalt::tests
