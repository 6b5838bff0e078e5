// Fused layers must give what the separate layers give in float64.

#include <gestalt/kernels/reference/conv.hpp>
#include <gestalt/models/resnet/resnet.hpp>

#include <functional>
#include <list>

#include "close.hpp"

namespace gestalt::tests {
namespace {

struct Example {
  std::string name;
  std::function<nn::Sequential()> build;
  std::function<Tensor()> input;
  bool to_input = true;  // the background can be skipped only if the input needs no gradient
};

/// Black images with a few patches of noise.
Tensor patches_on_black(Index images, Index channels, Index side) {
  const RandomStream places(5);
  const Tensor mask = generate({images, 1, side, side}, float32, [&](Index i) {
    const Index image = i / (side * side), row = i / side % side, column = i % side;
    const auto near = [&](Index at, Index draw) { return std::abs(at - places.below(4 * image + draw, side)) < 5; };
    return image > 0 && ((near(row, 0) && near(column, 1)) || (near(row, 2) && near(column, 3)));
  });
  return rand({images, channels, side, side}) * mask;
}

nn::Sequential pooled_stages() {
  return {nn::Conv2d(1, 16, 3, {.padding = 1}),
          nn::MaxPool2d(2),
          nn::ReLU(),
          nn::Conv2d(16, 16, 3, {.padding = 1}),
          nn::ReLU(),
          nn::MaxPool2d(2),
          nn::Conv2d(16, 32, 3, {.padding = 1}),
          nn::MaxPool2d(2),
          nn::ReLU(),
          nn::Flatten(),
          nn::Linear(32 * 8 * 8, 20),
          nn::ReLU()};
}

std::vector<Example> examples() {
  return {
      {"pooled stages", pooled_stages, [] { return rand({9, 1, 70, 66}); }},
      {"pooled stages on a flat background", pooled_stages, [] { return patches_on_black(9, 1, 70); }},
      {"pooled stages that skip the background", pooled_stages, [] { return patches_on_black(9, 1, 70); }, false},
      {"a thin first layer",
       [] {
         return nn::Sequential{nn::Conv2d(3, 70, {3, 2}, {.stride = {1, 2}, .padding = {2, 1}, .dilation = {2, 1}}),
                               nn::MaxPool2d(2)};
       },
       [] { return rand({8, 3, 71, 45}); }, false},
      {"a map that the pool trims to one tile", [] { return nn::Sequential{nn::Conv2d(32, 32, 3), nn::MaxPool2d(2)}; },
       [] { return rand({32, 32, 7, 7}); }},
      {"bands under a padded pool",
       [] { return nn::Sequential{nn::Conv2d(2, 16, 3, {.padding = 1}), nn::MaxPool2d({2, 2, {1, 0}})}; },
       [] { return rand({8, 2, 96, 96}); }},
      {"stages in bands", [] { return nn::Sequential{nn::Conv2d(2, 48, 3, {.padding = 1}), nn::MaxPool2d({3, 2, 1})}; },
       [] { return rand({8, 2, 59, 40}); }},
      {"odd stages that skip the background",
       [] {
         return nn::Sequential{nn::Conv2d(3, 7, 5, {.stride = 2, .padding = 2}),
                               nn::ReLU(),
                               nn::Conv2d(7, 18, {2, 3}, {.padding = 2, .dilation = {2, 1}}),
                               nn::MaxPool2d({3, {2, 1}}),
                               nn::Conv2d(18, 4, 1),
                               nn::BatchNorm(4),
                               nn::ReLU(),
                               nn::MaxPool2d({3, 2, 1})};
       },
       [] { return patches_on_black(3, 3, 101) + 0.25; }, false},
      {"basic blocks", [] { return resnet::build(resnet::small(10)); }, [] { return rand({4, 3, 32, 32}); }},
      {"bottlenecks", [] { return resnet::build({16, 7, true, true, {{16, 2, 1}, {32, 2, 2}}, 10}); },
       [] { return rand({2, 3, 72, 72}); }},
      {"autoencoder",
       [] {
         return nn::Sequential{nn::Conv2d(1, 32, 4, {.stride = 2, .padding = 1}),           nn::ReLU(),
                               nn::Conv2d(32, 64, 4, {.stride = 2, .padding = 1}),          nn::ReLU(),
                               nn::ConvTranspose2d(64, 32, 4, {.stride = 2, .padding = 1}), nn::ReLU(),
                               nn::ConvTranspose2d(32, 1, 4, {.stride = 2, .padding = 1}),  nn::Sigmoid()};
       },
       [] { return rand({6, 1, 32, 32}); }},
  };
}

enum class Mode { Training, Evaluating, Frozen };

/// The output and all gradients. A probe on every layer keeps any two from fusing.
StateDict run_example(const Example& example, Mode mode, DType dtype, bool fused) {
  manual_seed(2);
  const nn::Sequential network = example.build();
  for (const auto& [name, tensor] : network.state_dict()) {
    if (tensor.rank() == 1 && name.find("bn") != std::string::npos) tensor.assign(tensor + 0.3 * rand(tensor.shape()));
  }
  const Tensor x = example.input().to(dtype).requires_grad(example.to_input || mode == Mode::Frozen);
  network.to(dtype);
  network.train(mode == Mode::Training);
  network.requires_grad(mode != Mode::Frozen);
  std::list<nn::Probe> probes;
  network.visit([&](const std::string& path, const nn::Module&) {
    if (!fused) probes.emplace_back(network, path);
  });
  const Tensor y = network(x);
  backward(y, {.error = randn(y.shape()).to(dtype)});
  StateDict results{{"output", y}, {"input", x.tracks_grad() ? x.grad() : x}};
  for (const auto& [name, tensor] : network.state_dict()) results[name] = tensor.tracks_grad() ? tensor.grad() : tensor;
  return results;
}

}  // namespace

TEST_CASE("fused layers match separate ones") {
  const Mode mode = GENERATE(Mode::Training, Mode::Evaluating, Mode::Frozen);
  for (const Example& example : examples()) {
    CAPTURE(example.name, mode);
    const StateDict expected = run_example(example, mode, float64, false);
    const auto check = [&](const StateDict& actual, double tolerance) {
      for (const auto& entry : expected) {
        CAPTURE(entry.first);
        if (norm(entry.second.to(float64)).item() < 1e-9) continue;  // a bias that batch norm takes out again
        CHECK(relative_error(actual.at(entry.first), entry.second) < tolerance);
      }
    };
    if (mode != Mode::Evaluating) check(run_example(example, mode, float64, true), 1e-10);
    for_each_isa([&] { check(run_example(example, mode, float32, true), 1e-4); });
  }
}

// Small integers make every sum exact, and fill the pools with ties.
TEST_CASE("random convolutions and pools give the same bits fused and apart") {
  manual_seed(0);
  const auto from = [](Index low, Index high) { return low + static_cast<Index>(randint(high - low + 1, {}).item()); };
  const auto pair = [&](Index low, Index high) { return Size2{from(low, high), from(low, high)}; };
  const auto integers = [](const Shape& shape) { return randint(3, shape).to(float32) - 1; };
  for (int trial = 0; trial < 150; ++trial) {
    CAPTURE(trial);
    Index channels = from(1, 5);
    const Shape shape{from(1, 9), channels, from(60, 110), from(60, 110)};
    Tensor x = integers(shape);
    if (trial % 2 == 0)
      x = x * slice(slice(sign(patches_on_black(shape[0], 1, 110)), 2, 0, shape[2]), 3, 0, shape[3]) +
          double(trial % 4);
    nn::Sequential network;
    for (int stage = 0; stage < 2; ++stage) {
      const Index inputs = std::exchange(channels, 2 * from(0, 9) + 1);
      network.add(nn::Conv2d(inputs, channels, pair(1, 3), {pair(1, 2), pair(0, 2), pair(1, 2)}));
      if (from(0, 1) == 0) network.add(nn::ReLU());
      if (from(0, 3) == 0) continue;
      network.add(nn::MaxPool2d(from(0, 1) == 0 ? PoolOptions{} : PoolOptions{pair(2, 3), pair(1, 3), pair(0, 1)}));
    }
    std::vector<Tensor> inputs = network.parameters();
    for (const Tensor& parameter : inputs) parameter.assign(integers(parameter.shape()));
    if (trial % 3 == 0) inputs.push_back(x.requires_grad());
    Tensor apart = x;
    for (const nn::NamedLayer& child : network.children()) apart = (*child.layer)(apart);
    const Tensor fused = network(x), error = integers(apart.shape());
    REQUIRE(same_bits(fused, apart));
    const auto expected = grad(apart, inputs, {.error = error}), actual = grad(fused, inputs, {.error = error});
    for (std::size_t i = 0; i < inputs.size(); ++i) CHECK(same_bits(actual[i], expected[i]));
  }
}

TEST_CASE("narrow 3x3 stages on a flat background give the same bits fused and apart") {
  const auto from = [](Index low, Index high) { return low + static_cast<Index>(randint(high - low + 1, {}).item()); };
  const auto integers = [](const Shape& shape) { return randint(3, shape).to(float32) - 1; };
  for_each_isa([&] {
    manual_seed(0);
    for (int trial = 0; trial < 12; ++trial) {
      CAPTURE(trial);
      Index channels = trial % 4 == 3 ? 16 : 1;
      const Index images = trial == 0 ? 170 : from(2, 7), side = from(70, 90);
      const Tensor x =
          integers({images, channels, side, side}) * sign(patches_on_black(images, 1, side)) + double(trial % 2);
      nn::Sequential network;
      for (const Index outputs : {16 * from(1, 2), 16 * from(1, 5)}) {
        network.add(nn::Conv2d(std::exchange(channels, outputs), outputs, 3,
                               {.padding = {from(0, 2), from(0, 1)}, .bias = trial != 1}));
        network.add(nn::MaxPool2d(2));
        if (from(0, 2) > 0) network.add(nn::ReLU());
      }
      std::vector<Tensor> inputs = network.parameters();
      for (const Tensor& parameter : inputs) parameter.assign(integers(parameter.shape()));
      if (trial % 3 == 2) {  // the second layer only passes error on
        inputs[2].requires_grad(false);
        inputs.erase(inputs.begin() + 2);
      }
      Tensor apart = x;
      force_method(Method::Direct);
      for (const nn::NamedLayer& child : network.children()) apart = (*child.layer)(apart);
      const Tensor error = integers(apart.shape());
      const auto expected = grad(apart, inputs, {.error = error});
      force_method({});
      const Tensor fused = network(x);
      REQUIRE(same_bits(fused, apart));
      const auto actual = grad(fused, inputs, {.error = error});
      for (std::size_t i = 0; i < inputs.size(); ++i) CHECK(same_bits(actual[i], expected[i]));
    }
  });
}

TEST_CASE("the background is skipped where there is one, and only there") {
  const auto rows_for = [](const Tensor& x) {
    const detail::Stage stage{{randn({4, x.size(1), 3, 3})}, {}, {.padding = 1}, PoolOptions{}};
    return stage.apply({x}).values.elements() / 4;
  };
  CHECK(rows_for(rand({9, 1, 70, 70})) == 9 * 35 * 35);
  CHECK(rows_for(patches_on_black(9, 1, 70)) < 35 * 35 + 9 * 35 * 35 / 10);
  CHECK(rows_for(patches_on_black(3, 3, 101) + 0.25) < 50 * 50 + 3 * 50 * 50 / 10);
}

TEST_CASE("bfloat16 stays near float32") {
  if (!has_bfloat16()) {
    CHECK_THROWS_WITH(set_precision(Precision::BFloat16), ContainsSubstring("use float32"));
    return;
  }
  const KeepSettings keep;
  for (const Example& example : examples()) {
    CAPTURE(example.name);
    set_precision(Precision::Float32);
    const Tensor exact = run_example(example, Mode::Training, float32, true).at("output");
    set_precision(Precision::BFloat16);
    const double error = relative_error(run_example(example, Mode::Training, float32, true).at("output"), exact);
    CHECK(error < 0.05);
    if (example.name == "bottlenecks") CHECK(error > 1e-4);
  }
}

TEST_CASE("a user's kernel takes the place of the library's") {
  int calls = 0;
  const ConvKernel doubled{"doubled", [&](const kernels::Conv& conv, const float* x, const float* w, float* y) {
                             ++calls;
                             kernels::reference::conv_forward(conv, x, w, y);
                             for (Index i = 0; i < conv.out_pixels() * conv.out_channels; ++i) y[i] *= 2;
                           }};
  const nn::Sequential network{nn::Conv2d(1, 4, 3, {.bias = false}), nn::ReLU(), nn::MaxPool2d(2)};
  const Tensor x = rand({2, 1, 8, 8}), usual = network(x);
  {
    const UseKernel use(doubled);
    CHECK(relative_error(network(x), 2 * usual) < 1e-6);
  }
  CHECK(same_bits(network(x), usual));
  CHECK(calls == 1);
}

TEST_CASE("one seed gives the same bits at 1, 2, 3 and 7 threads") {
  const KeepSettings keep;
  const std::vector<Example> all = examples();
  for (const Example& example : all) {
    const auto weights_after_training = [&](int threads) {
      set_thread_count(threads);
      manual_seed(0);
      const nn::Sequential network = example.build();
      optim::Adam adam(network.parameters());
      for (int step = 0; step < (&example == &all.front() ? 20 : 2); ++step) {
        adam.zero_grad();
        mean(square(dropout(network(example.input()), 0.2) - 1)).backward();
        adam.step();
      }
      return network.state_dict();
    };
    const StateDict expected = weights_after_training(1);
    for (const int threads : {2, 3, 7}) {
      CAPTURE(example.name, threads);
      CHECK(same_bits(weights_after_training(threads), expected));
    }
  }
}

}  // namespace gestalt::tests
