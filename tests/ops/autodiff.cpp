#include <thread>

#include "close.hpp"

namespace gestalt::tests {

TEST_CASE("backward sums into grad(), and grad leaves it alone") {
  const Tensor x = tensor({2}, {1, 2}).requires_grad();
  sum(x * x + x).backward();
  sum(x).backward();
  CHECK(grad(sum(5 * x), {x})[0].to_vector() == std::vector<float>{5, 5});
  CHECK(x.grad().to_vector() == std::vector<float>{4, 6});
  x.zero_grad();
  CHECK(!x.grad().defined());
}

TEST_CASE("grad reaches inner activations, and works out nothing else") {
  const Tensor x = full({}, 3).requires_grad();
  int calls = 0;
  const Tensor inner = 2 * on_error(x, [&](const Tensor& error) {
                         ++calls;
                         return error;
                       });
  CHECK(grad(inner * inner, {inner})[0].item() == 12);
  CHECK(calls == 0);
}

TEST_CASE("gradients of two inputs are separate tensors") {
  const Tensor a = ones({3}).requires_grad(), b = ones({3}).requires_grad();
  sum(a + b).backward();
  a.grad().assign(zeros({3}));
  CHECK(sum(b.grad()).item() == 3);
}

TEST_CASE("a starting error is not changed by the backward pass") {
  const Tensor x = randn({2, 16, 8, 8}).requires_grad(), error = randn({2, 16, 8, 8}), before = error.clone();
  const Tensor y = relu(conv2d(x, randn({16, 16, 3, 3}), {}, {.padding = 1}) + x);
  grad(y, {x}, {.error = error});
  CHECK(same_bits(error, before));
}

TEST_CASE("NoGrad and frozen tensors record nothing") {
  const Tensor x = ones({2}).requires_grad();
  {
    const NoGrad no_grad;
    CHECK(!(x * 2).tracks_grad());
    bool elsewhere = false;
    std::thread([&] { elsewhere = (x * 2).tracks_grad(); }).join();
    CHECK(elsewhere);
  }
  CHECK((x * 2).tracks_grad());
  x.requires_grad(false);
  CHECK_THROWS_WITH(sum(x * 2).backward(), ContainsSubstring("requires_grad()"));
}

TEST_CASE("a hook reads and changes the error") {
  const Tensor x = tensor({2}, {1, 2}).requires_grad();
  Tensor seen;
  const Tensor y = on_error(x, [&](const Tensor& error) { return -(seen = error); });
  sum(y * y).backward();
  CHECK(seen.to_vector() == std::vector<float>{2, 4});
  CHECK(x.grad().to_vector() == std::vector<float>{-2, -4});
}

TEST_CASE("a user's op takes a few lines") {
  const auto cube = [](const Tensor& x) {
    const Tensor value = pow(x.detach(), 3);
    return record("cube", value, {{x, [x = Saved(x)](const Tensor& error) { return error * 3 * square(*x); }}});
  };
  const Tensor x = full({}, 2).requires_grad();
  CHECK(grad(cube(x), {x})[0].item() == 12);
  const Tensor wrong = record("wrong", x, {{x, [](const Tensor&) { return ones({2}); }}});
  CHECK_THROWS_WITH(wrong.backward(), ContainsSubstring("wrong: the error must be float32[]"));
}

TEST_CASE("error goes back through the feedback weight, and the weight gradient stays true") {
  const Tensor x = randn({2, 3, 6, 6}).requires_grad(), w = randn({4, 3, 3, 3}).requires_grad();
  const Tensor feedback = randn(w.shape()), error = randn({2, 4, 4, 4});
  const auto swapped = grad(conv2d(x, w, {}, {.feedback = feedback}), {x, w}, {.error = error});
  CHECK(same_bits(swapped[0], conv_transpose2d(error, feedback)));
  CHECK(same_bits(swapped[1], grad(conv2d(x, w), {w}, {.error = error})[0]));

  const Tensor row = ones({1, 2}).requires_grad();
  const Tensor y = linear(row, ones({1, 2}), {}, {.feedback = tensor({1, 2}, {5, -7})});
  CHECK(grad(sum(y), {row})[0].to_vector() == std::vector<float>{5, -7});
}

TEST_CASE("changing a saved tensor is an error, not a wrong gradient") {
  const Tensor x = ones({1, 2}).requires_grad(), w = ones({3, 2}).requires_grad();
  const Tensor loss = sum(linear(x, w));
  SECTION("by assign") { w.assign(zeros({3, 2})); }
  SECTION("by edit, through a view") {
    reshape(x, {2}).edit([](std::span<float> values) { values[0] = 5; });
  }
  SECTION("by an optimiser") {
    sum(w).backward();
    optim::SGD({w}).step();
    w.zero_grad();
  }
  CHECK_THROWS_WITH(loss.backward(), ContainsSubstring("linear") && ContainsSubstring("was changed after"));
  CHECK(!w.grad().defined());
}

TEST_CASE("a changed weight is packed again") {
  const Tensor x = ones({1, 2}), w = ones({1, 2});
  CHECK(linear(x, w).item() == 2);
  w.edit([](std::span<float> values) { values[0] = 5; });
  CHECK(linear(x, w).item() == 6);
}

TEST_CASE("a graph serves once, unless it is kept") {
  const Tensor x = full({}, 3).requires_grad(), y = x * x;
  CHECK(grad(y, {x}, {.keep_graph = true})[0].item() == 6);
  CHECK(grad(y, {x})[0].item() == 6);
  CHECK_THROWS_WITH(y.backward(), ContainsSubstring("keep_graph"));
}

TEST_CASE("a very long chain neither recurses nor leaks") {
  const std::size_t before = MemoryPool::instance().used_bytes();
  {
    const Tensor x = full({}, 1).requires_grad();
    Tensor y = x;
    for (int i = 0; i < 100'000; ++i) y = y + x;
    CHECK(grad(y, {x})[0].item() == 100'001);
  }
  CHECK(MemoryPool::instance().used_bytes() == before);
}

}  // namespace gestalt::tests
