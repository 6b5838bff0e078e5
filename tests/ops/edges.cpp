// Inputs that have broken other libraries.

#include <cmath>
#include <limits>

#include "close.hpp"

namespace gestalt::tests {

TEST_CASE("a strided input gradient leaves untouched pixels at zero") {
  for_each_isa([] {
    const Tensor x = zeros({1, 1, 6, 6}).requires_grad(), counts = tensor({6}, {1, 1, 2, 1, 1, 0});
    const Tensor dx = grad(sum(conv2d(x, ones({1, 1, 3, 3}), {}, {.stride = 2})), {x})[0];
    CHECK(same_bits(dx, reshape(counts, {1, 1, 6, 1}) * counts));
  });
}

TEST_CASE("wrong shapes and settings are named") {
  const Tensor x = ones({1, 3, 5, 5}), w = ones({4, 3, 3, 3});
  CHECK_THROWS_WITH(conv2d(x, w, {}, {.padding = -1}), ContainsSubstring("conv2d: needs a padding from 0"));
  CHECK_THROWS_WITH(conv2d(x, w, {}, {.stride = 0}), ContainsSubstring("conv2d: needs a stride from 1"));
  CHECK_THROWS_WITH(conv2d(x, ones({4, 3, 7, 7})), ContainsSubstring("7x7 kernel") && ContainsSubstring("5x5 input"));
  CHECK_THROWS_WITH(conv2d(x, ones({4, 2, 3, 3})), ContainsSubstring("needs 2 input channels"));
  CHECK_THROWS_WITH(conv2d(x, w, ones({3})), ContainsSubstring("needs a bias of shape [4], got [3]"));
  CHECK_THROWS_WITH(conv2d(ones({3, 5, 5}), w), ContainsSubstring("[batch, channels, height, width]"));
  CHECK_THROWS_WITH(conv2d(x, w.to(float64)), ContainsSubstring(".to(gestalt::float32)"));
  CHECK_THROWS_WITH(max_pool2d(x, {.kernel = 2, .padding = 2}), ContainsSubstring("at most half"));
  CHECK_THROWS_WITH(linear(ones({2, 3}), ones({4, 5})), ContainsSubstring("last axis is 5"));
  CHECK_THROWS_WITH(matmul(ones({2, 3, 4}), ones({3, 4, 5})), ContainsSubstring("matmul"));
  CHECK_THROWS_WITH(ones({2, 3}) + ones({4}), ContainsSubstring("add: shapes [2, 3] and [4]"));
  CHECK_THROWS_WITH(reshape(x, {7, -1}), ContainsSubstring("cannot turn shape [1, 3, 5, 5]"));
  CHECK_THROWS_WITH(mse_loss(ones({4, 1}), ones({4})), ContainsSubstring("needs a target of shape [4, 1]"));
  CHECK_THROWS_WITH(cross_entropy(ones({1, 3}), full({1}, 3, int64)), ContainsSubstring("label 3"));
  CHECK_THROWS_WITH(x.to(Device::Cuda), ContainsSubstring("without the CUDA back end"));
}

TEST_CASE("the first of equal values takes all of a max pool's error") {
  for_each_isa([] {
    const Tensor x = tensor({1, 1, 2, 2}, {1, 2, 2, 2}).requires_grad();
    CHECK(grad(sum(max_pool2d(x)), {x})[0].to_vector() == std::vector<float>{0, 1, 0, 0});
    const Tensor blank = zeros({1, 3, 8, 8}).requires_grad();
    CHECK(sum(grad(sum(max_pool2d(blank, {3, 2, 1})), {blank})[0]).item() == 3 * 4 * 4);
  });
}

TEST_CASE("a NaN anywhere in a pooling window comes out") {
  for_each_isa([] {
    for (const Index channels : {3, 17}) {
      for (Index place = 0; place < 4; ++place) {
        const Tensor x = randn({1, channels, 2, 2});
        x.edit([&](std::span<float> values) { values[values.size() - 4 + place] = NAN; });
        CHECK(std::isnan(max_pool2d(x).at({0, channels - 1, 0, 0})));
        CHECK(!std::isnan(max_pool2d(x).at({0, channels - 2, 0, 0})));
        CHECK(std::isnan(sum(relu(x)).item()));
      }
    }
  });
}

TEST_CASE("batch norm keeps PyTorch's running statistics, and a refusal leaves them alone") {
  const Tensor running_mean = zeros({1}), running_var = ones({1});
  CHECK_THROWS_WITH(batch_norm(ones({1, 1}), running_mean, running_var, {}, {}, {.training = true}),
                    ContainsSubstring("more than one value"));
  batch_norm(tensor({4, 1}, {1, 2, 3, 4}), running_mean, running_var, {}, {}, {.training = true});
  CHECK_THAT(running_mean.item(), WithinAbs(0.25, 1e-6));
  CHECK_THAT(running_var.item(), WithinAbs(1.0667, 1e-4));
}

TEST_CASE("a large mean does not swamp batch norm's variance") {
  const Tensor x = randn({64, 3, 16, 16}) + 1000;
  const auto normed = [](const Tensor& t) { return batch_norm(t, {}, {}, {}, {}, {.training = true}); };
  CHECK(relative_error(normed(x), normed(x.to(float64))) < 1e-4);
}

TEST_CASE("large inputs give finite values and gradients") {
  const Tensor x = tensor({2, 3}, {100, -100, 0, -100, -100, 100}).requires_grad();
  for (const Tensor& y :
       {sigmoid(x), tanh(x), softmax(x), cross_entropy(x, tensor({2}, {1, 0}, int64)),
        binary_cross_entropy(sigmoid(x), ones({2, 3})), binary_cross_entropy_with_logits(x, ones({2, 3}))}) {
    CHECK(std::isfinite(sum(y).item()));
    CHECK(std::isfinite(sum(grad(sum(square(y)), {x})[0]).item()));
  }
}

TEST_CASE("exp, sigmoid and tanh are right value by value, from tiny inputs to infinite ones") {
  std::vector<float> inputs{0, 88.7F, 89, 1e30F, INFINITY};
  for (float x = 1e-20F; x < 200; x *= 1.01F) inputs.push_back(x);
  const Tensor half = tensor({std::ssize(inputs)}, inputs), x = concatenate({half, -half});
  const auto check = [&](Tensor (*op)(const Tensor&), double (*exact)(double)) {
    const Tensor y = op(x);
    for (Index i = 0; i < x.elements(); ++i) {
      const auto expected = static_cast<float>(exact(x.at({i})));
      if (y.at({i}) != expected && !(std::abs(y.at({i}) - expected) < 4e-7 * std::abs(expected) + 2e-38))
        FAIL("at " << x.at({i}));
    }
    CHECK(std::isnan(op(full({}, NAN)).item()));
  };
  for_each_isa([&] {
    check(exp, [](double v) { return std::exp(v); });
    check(sigmoid, [](double v) { return 1 / (1 + std::exp(-v)); });
    check(tanh, [](double v) { return std::tanh(v); });
    const Tensor p = softmax(tensor({2, 3}, {-HUGE_VAL, -1000, -1000, 1, NAN, 2}));
    CHECK((p.at({0, 0}) == 0 && std::abs(p.at({0, 1}) - 0.5) < 1e-6 && std::isnan(p.at({1, 0}))));
  });
}

TEST_CASE("empty products are zeros, a NaN's error passes a maximum, and a target is a probability") {
  const Tensor a = ones({2, 3, 0}).requires_grad();
  CHECK(same_bits(matmul(a, ones({0, 4})), zeros({2, 3, 4})));
  CHECK(matmul(ones({0, 2, 3}), ones({1, 3, 4})).shape() == Shape{0, 2, 4});
  CHECK(grad(sum(matmul(a, ones({0, 4}))), {a})[0].shape() == a.shape());
  const Tensor x = tensor({3}, {NAN, 1, 2}).requires_grad();
  CHECK(same_bits(grad(sum(maximum(x, tensor({3}, {0, NAN, 3}))), {x})[0], tensor({3}, {1, 1, 0})));
  CHECK_THROWS_WITH(binary_cross_entropy(full({1}, 0.5), full({1}, 255)), ContainsSubstring("targets from 0 to 1"));
}

TEST_CASE("an empty batch passes through, and its weight gradient is zero") {
  const Tensor x = zeros({0, 3, 8, 8}).requires_grad(), w = ones({4, 3, 3, 3}).requires_grad();
  const Tensor y = linear(flatten(max_pool2d(relu(conv2d(x, w, ones({4}))))), ones({2, 36}));
  CHECK(y.shape() == Shape{0, 2});
  const std::vector<Tensor> gradients = grad(sum(y), {x, w});
  CHECK(gradients[0].shape() == x.shape());
  CHECK(same_bits(gradients[1], zeros_like(w)));
}

TEST_CASE("the caller's floating-point mode is as it was") {
  sum(conv2d(full({4, 16, 32, 32}, 1e-41), ones({16, 16, 3, 3})));
  volatile float tiny = std::numeric_limits<float>::denorm_min();
  CHECK(tiny * 2 > 0);
}

}  // namespace gestalt::tests
