// Every plan of every pass against the reference loops. Small integers make them all exact.

#include "card.hpp"
#include "kernels/conv_problem.hpp"

namespace gestalt::tests {
namespace {

using kernels::Pass;

Tensor upload(const float* values, Index count) {
  return values == nullptr ? Tensor() : tensor({count}, std::vector(values, values + count)).to(cuda);
}

std::vector<float> run_pass(const kernels::Conv& conv, const ConvProblem& problem, Pass pass) {
  const Shape weights{conv.out_channels, conv.group_in(), conv.y.kernel, conv.x.kernel};
  const Index size = std::ssize(problem.expected(pass));
  const Tensor first = upload(problem.first(pass).data(), std::ssize(problem.first(pass)));
  const Tensor second = upload(problem.second(pass).data(), std::ssize(problem.second(pass)));
  kernels::CardKernels<float>& run = kernels::on_card<float>();
  if (pass == Pass::WeightGrad) {
    const Tensor dw = full(weights, NAN, float32, cuda).in(Layout::ChannelsLast);
    run.weight_grad(conv, first.address<float>(), second.address<float>(), dw.address<float>());
    return dw.to_vector();
  }
  const kernels::Finish<float>& given = problem.finish(pass);
  const detail::Finish finish{upload(given.bias, pass == Pass::Forward ? conv.out_channels : conv.in_channels),
                              upload(given.residual, size), given.relu};
  const Tensor result = full({size}, NAN, float32, cuda);
  run.convolve(conv, pass, first.address<float>(), second.viewed_as(weights).in(Layout::ChannelsLast).address<float>(),
               result.address<float>(), finish.as<float>());
  return result.to_vector();
}

struct Forced {
  explicit Forced(const kernels::CardPlan& plan) { kernels::backend().force_plan(plan); }
  ~Forced() { kernels::backend().force_plan({}); }
  Forced(const Forced&) = delete;
  Forced& operator=(const Forced&) = delete;
};

/// The shim takes the library's choice and one other plan at random, unless told to take all.
void check_plans(const kernels::Conv& conv, Dice& dice, bool all = false) {
  const ConvProblem problem(conv, dice);
  INFO(problem.description());
  for (const Pass pass : {Pass::Forward, Pass::InputGrad, Pass::WeightGrad}) {
    std::vector<kernels::CardPlan> plans = kernels::backend().plans(conv, pass);
    if (on_shim() && !all) plans = {plans[0], plans[dice.from(1, std::ssize(plans) - 1)]};
    for (const kernels::CardPlan& plan : plans) {
      CAPTURE(pass, kernels::backend().describe(plan, pass));
      const Forced forced(plan);
      CHECK(run_pass(conv, problem, pass) == problem.expected(pass));
    }
  }
}

}  // namespace

TEST_CASE("every plan on the card, with whole packs of channels and without") {
  Dice dice(6);
  check_plans({{2, slide_of(13, 3, 1, 1, 1), slide_of(11, 3, 1, 1, 1)}, 28, 36}, dice, true);
  check_plans({{2, slide_of(9, 3, 2, 1, 1), slide_of(12, 4, 2, 1, 1)}, 7, 9}, dice, true);
  check_plans({{37}, 72, 138, 2}, dice, true);
  check_plans({{3, slide_of(4, 4, 1, 0, 1), slide_of(3, 3, 2, 0, 1)}, 6, 10}, dice, true);
}

TEST_CASE("random convolutions on the card") {
  Dice dice(1);
  for (int trial = 0; trial < (on_shim() ? 40 : 200); ++trial) check_plans(any_conv(dice), dice);
}

TEST_CASE("convolutions that fill the card several times over", "[large]") {
  Dice dice(7);
  check_plans({{24, slide_of(40, 3, 1, 1, 1), slide_of(37, 3, 1, 1, 1)}, 32, 48}, dice);
  check_plans({{2, slide_of(14, 3, 2, 1, 1), slide_of(14, 3, 2, 1, 1)}, 512, 256}, dice);
  check_plans({{3, slide_of(150, 7, 2, 3, 1), slide_of(200, 7, 2, 3, 1)}, 3, 32}, dice);
}

TEST_CASE("a convolution and a pool as one kernel match the two apart") {
  for (const auto& [inputs, outputs] : {std::pair<Index, Index>{1, 16}, {3, 10}, {8, 20}}) {
    for (const bool input_learns : {false, true}) {
      CAPTURE(inputs, input_learns);
      manual_seed(2);
      const nn::Sequential network{nn::Conv2d(inputs, outputs, 3, {.padding = 1}), nn::MaxPool2d(2), nn::ReLU()};
      const Tensor pictures = relu(randn({3, inputs, 11, 14})), error = randn({3, outputs, 5, 7});
      const auto run = [&](Device device) {
        network.to(device);
        std::vector<Tensor> leaves = network.parameters();
        const Tensor x = pictures.to(device).clone().requires_grad(input_learns), y = network(x);
        if (device == cuda) CHECK(y.node()->op == "conv2d + max_pool2d");
        if (input_learns) leaves.push_back(x);
        std::vector<Tensor> results = grad(y, leaves, {.error = error});
        results.push_back(y);
        return results;
      };
      const std::vector<Tensor> expected = run(Device::Cpu);
      const Forced whole_sums({kernels::CardPlan::Tiled, static_cast<int>(inputs % 4), 1});
      const std::vector<Tensor> actual = run(cuda);
      for (std::size_t i = 0; i < actual.size(); ++i) CHECK(relative_error(actual[i], expected[i]) < 1e-5);
    }
  }
}

TEST_CASE("a kernel of one's own gets arrays on the card, with weights in PyTorch's order") {
  const Tensor x = rand({1, 2, 2, 2}), w = rand({8, 2, 2, 2}), bias = rand({8});
  const auto weights_as_output = [](const kernels::Conv&, const float*, const float* weights, float* y) {
    CHECK(cuda_stream() != nullptr);
    card().copy({8}, {y, float32, {1}}, {const_cast<float*>(weights), float32, {1}});
  };
  const ConvKernel own{.name = "own", .forward = weights_as_output, .device = cuda};
  const UseKernel use(own);
  CHECK(same_bits(flatten(conv2d(x.to(cuda), w, bias)), flatten(slice(w, 0, 0, 1)) + bias));
  CHECK(relative_error(flatten(conv2d(x, w)), linear(flatten(x), flatten(w))) < 1e-6);  // the CPU keeps its own
}

}  // namespace gestalt::tests
