// The CPU's table of cases on the card, and the edges that the table leaves out.

#include <gestalt/data/augment.hpp>
#include <gestalt/data/dataset.hpp>

#include <thread>

#include "card.hpp"
#include "ops/cases.hpp"

namespace gestalt::tests {

TEST_CASE("every op on the card matches the reference") {
  for_each_trial([](const Trial& trial) {
    const Tensors expected = trial.run(float64);
    for (const DType dtype : {float32, float64}) {
      const Tensors actual = trial.run(dtype, cuda);
      for (std::size_t result = 0; result < actual.size(); ++result) {
        CAPTURE(dtype, result);
        CHECK(actual[result].device() == cuda);
        CHECK(relative_error(actual[result], expected[result]) < (dtype == float32 ? 1e-5 : 1e-12));
      }
    }
  });
}

TEST_CASE("every op gives the same bits when it is replayed on new values") {
  for_each_trial([](const Trial& trial) {
    if (trial.of.name == "dropout") return;  // it has its own generator, which a replay refuses
    const Tensors expected = trial.run(float32, cuda), leaves = trial.leaves(float32, cuda);
    Tensors actual;
    Replay replay(cuda, [&] { actual = trial.run_on(leaves); });
    for (const Tensor& leaf : leaves) leaf.assign(randn(leaf.shape()));
    replay(), replay();
    for (std::size_t i = 0; i < leaves.size(); ++i) leaves[i].assign(trial.inputs[i]);
    REQUIRE(replay.recorded());
    replay();
    for (std::size_t i = 0; i < actual.size(); ++i) CHECK(same_bits(actual[i], expected[i]));
  });
}

TEST_CASE("NaN, infinity, ties and empty tensors come out as on the CPU") {
  const Tensor odd = tensor({2, 1, 2, 4}, {NAN, 1, -INFINITY, 0, 2, 2, INFINITY, -1, 3, 3, 0, -0.0, 3, -5, 0, -200});
  const std::vector<std::function<Tensor(const Tensor&)>> ops{
      relu,
      sigmoid,
      tanh,
      abs,
      sqrt,
      exp,
      log,
      sign,
      [](const Tensor& x) { return max_pool2d(x); },
      [](const Tensor& x) { return max(x, 3); },
      [](const Tensor& x) { return argmax(x, 2); },
      [](const Tensor& x) { return softmax(x); },
      [](const Tensor& x) { return sum(x, {0}); },
      [](const Tensor& x) { return maximum(x, -x); },
      [](const Tensor& x) { return conv2d(x, ones({3, 1, 1, 1})); },
      [](const Tensor& x) { return nn::Sequential{nn::MaxPool2d(2), nn::ReLU()}(x); }};
  for (const Tensor& x : {odd, zeros({0, 1, 2, 4})}) {
    for (std::size_t op = 0; op < ops.size(); ++op) {
      const auto run = [&](Device device) {
        const Tensor input = x.to(device).clone().requires_grad(), y = ops[op](input);
        const Tensor dx = y.tracks_grad() ? grad(y, {input}, {.error = ones_like(y)})[0] : zeros_like(x);
        return concatenate({reshape(y.to(float32), {y.elements()}), reshape(dx, {dx.elements()})}).to_vector();
      };
      const std::vector<float> expected = run(Device::Cpu), actual = run(cuda);
      REQUIRE(actual.size() == expected.size());
      for (std::size_t i = 0; i < actual.size(); ++i) {
        CAPTURE(op, i, actual[i], expected[i]);
        CHECK((std::isnan(expected[i]) ? std::isnan(actual[i])
                                       : actual[i] == expected[i] || std::abs(actual[i] - expected[i]) < 1e-5));
      }
    }
  }
}

TEST_CASE("batch norm on the card keeps the unbiased variance, and a large mean does not swamp it") {
  for (const double shift : {0.0, 1e6}) {
    const nn::BatchNorm norm(1);
    norm.to(cuda);
    norm(tensor({4, 1}, {1, 2, 3, 4}) + shift);
    CHECK_THAT(norm.running_var().item(), WithinAbs(1.0667, 1e-4));
    CHECK_THAT(norm.running_mean().item(), WithinRel(0.25 + 0.1 * shift, 1e-6));
  }
}

TEST_CASE("a tensor on the card reads, prints and changes like any other") {
  const Tensor host = rand({2, 3, 2, 2}), x = avg_pool2d(host.to(cuda), {.kernel = 1});
  CHECK(std::ranges::equal(x.values(), host.values()));
  CHECK(x.at({1, 2, 0, 1}) == host.at({1, 2, 0, 1}));
  CHECK(text(x) == text(host, " on cuda"));
  x.edit([](std::span<float> values) { values[5] = 7; });
  CHECK((x.values()[5] == 7 && x.values()[6] == host.values()[6] && sum(x).item() > 7));
  x.assign(host.to(float64));
  CHECK(same_bits(x.to(Device::Cpu), host));
  x.to(Device::Cpu).edit([](std::span<float> values) { values[0] = 9; });
  CHECK(x.values()[0] == host.values()[0]);
  CHECK_THROWS_WITH(x.raw<float>(), ContainsSubstring(".to(gestalt::Device::Cpu)"));
}

TEST_CASE("data goes up to the card as needed, but what needs a gradient must be moved") {
  const Tensor x = rand({3}).requires_grad(), w = rand({3}).to(cuda);
  CHECK_THROWS_WITH(x * w,
                    ContainsSubstring("multiply: runs on cuda") && ContainsSubstring(".to(gestalt::Device::Cuda)"));
  sum(x.to(cuda) * w).backward();
  CHECK((x.grad().device() == Device::Cpu && same_bits(x.grad(), w)));
  const Tensor data = ones({3});
  CHECK(same_bits(data * w, w));
  data.assign(zeros({3}));
  CHECK(sum(data * w).item() == 0);
  CHECK_THROWS_WITH(batch_norm(rand({4, 3}).to(cuda), zeros({3}), ones({3}), {}, {}, {.training = true}),
                    ContainsSubstring("running statistics"));
}

TEST_CASE("bad values on the card are an error when the result is read") {
  const Tensor logits = zeros({2, 3}, float32, cuda);
  for (const double label : {-1.0, 3.0}) {
    const Tensor labels = tensor({2}, {0, label}, int64);
    CHECK_THROWS_WITH(cross_entropy(logits, labels), ContainsSubstring("not one of 3 classes"));
    CHECK_THROWS_WITH(cross_entropy(logits, labels.to(cuda)).item(), ContainsSubstring("not one of the classes"));
    CHECK_THROWS_WITH(cross_entropy(zeros({2, 3}), labels.to(cuda)).item(),
                      ContainsSubstring("not one of the classes"));
    CHECK_THROWS_WITH(one_hot(labels.to(cuda), 3).values(), ContainsSubstring("not one of the classes"));
  }
  CHECK_THROWS_WITH(binary_cross_entropy(logits + 2, logits).item(), ContainsSubstring("from 0 to 1"));
  CHECK(count_correct(logits, tensor({2}, {0, 1}, int64).to(cuda)) == 1);
}

TEST_CASE("running out of the card's memory is an error that the program survives") {
  std::vector<Tensor> hoard;
  const auto take_all = [&] {
    for (int i = 0; i < 1000; ++i) hoard.emplace_back(Shape{Index{1} << 30}, float64, Layout::RowMajor, cuda);
  };
  CHECK_THROWS_WITH(take_all(), ContainsSubstring("out of memory"));
  hoard.clear();
  card().trim();
  CHECK_THROWS_WITH(zeros({Index{1} << 31}, float32, cuda), ContainsSubstring("limit of 2^31"));
  CHECK(sum(ones({5}, float32, cuda)).item() == 5);
}

TEST_CASE("batches are gathered and augmented on the card as on the CPU") {
  const Tensor pictures = rand({9, 3, 5, 6}), labels = randint(4, {9});
  const std::vector<Index> examples{8, 0, 3, 3};
  const auto batch_on = [&](Device device) {
    Random random{3};
    const Batch batch = tensor_dataset(pictures.to(device), labels.to(device)).fetch(examples);
    return Batch{flip_and_shift(batch.inputs, 2, random), batch.targets};
  };
  const Batch expected = batch_on(Device::Cpu), actual = batch_on(cuda);
  CHECK((actual.inputs.device() == cuda && actual.targets.device() == cuda));
  CHECK((same_bits(actual.inputs, expected.inputs) && same_bits(actual.targets, expected.targets)));
}

TEST_CASE("several threads can use the card at once, and record on it") {
  std::array<double, 4> totals{};
  std::vector<std::jthread> threads;
  for (double& total : totals) {
    threads.emplace_back([&total] {
      const Tensor x = zeros({100}, float32, cuda);
      Replay replay(cuda, [&] { x.assign(x + 1); });
      for (int i = 0; i < 50; ++i) replay(), x.assign(x * 1);
      total = sum(x).item();
    });
  }
  threads.clear();
  CHECK(totals == std::array<double, 4>{5000, 5000, 5000, 5000});
}

}  // namespace gestalt::tests
