// Random convolutions against the reference loops. Small integers make every method exact but Winograd's large tiles.

#include "conv_problem.hpp"

namespace gestalt::tests {
namespace {

using kernels::Pass;

void check_passes(const kernels::Conv& conv, Dice& dice) {
  namespace cpu = kernels::cpu;
  const ConvProblem problem(conv, dice);
  INFO(problem.description());
  for_each_isa([&] {
    for (const Method method : all_methods) {
      for (const Pass pass : {Pass::Forward, Pass::InputGrad, Pass::WeightGrad}) {
        if (!cpu::applies(method, conv, pass)) continue;
        CAPTURE(method, pass);
        const std::vector<float>& expected = problem.expected(pass);
        std::vector<float> actual(expected.size(), NAN);
        const float *first = problem.first(pass).data(), *second = problem.second(pass).data();
        if (pass == Pass::WeightGrad) {
          cpu::weight_grad(conv, method, first, second, actual.data());
        } else {
          cpu::convolve(conv, pass, method, first, cpu::pack(conv, pass, method, second), actual.data(),
                        problem.finish(pass));
        }
        CHECK(gap(actual, expected) <= (method == Method::Winograd ? 1e-5 : 0));
      }
    }
  });
}

}  // namespace

TEST_CASE("sizes 5 to 9 at strides 1 to 3") {
  Dice dice(0);
  for (Index size = 5; size <= 9; ++size) {
    for (Index stride = 1; stride <= 3; ++stride) {
      const kernels::Slide slide = slide_of(size, 3, stride, size % 2, 1);
      check_passes({{2, slide, slide}, 3, 5}, dice);
    }
  }
}

TEST_CASE("a decoder's last layer") {
  Dice dice(6);
  for (const Index size : {2, 6, 9, 40, 70})
    check_passes({{2, slide_of(7, 4, 2, 1, 1), slide_of(size, 4, 2, 1, 1)}, 1, 16}, dice);
}

TEST_CASE("random shapes") {
  Dice dice(1);
  for (int trial = 0; trial < 200; ++trial) check_passes(any_conv(dice), dice);
}

TEST_CASE("random shapes that suit the methods for whole vectors of channels") {
  Dice dice(2);
  for (int trial = 0; trial < 80; ++trial) {
    const Index stride = dice.from(1, 2), kernel = dice.from(stride + 1, 3 * stride), largest = dice.from(6, 18);
    const auto slide = [&] {
      const Index in = dice.from(2, largest);
      return slide_of(in, kernel, stride, dice.from(0, 2), 1);
    };
    check_passes({{dice.from(1, 4), slide(), slide()}, 16 * dice.from(1, 3), 16 * dice.from(1, 5)}, dice);
  }
}

TEST_CASE("depthwise and pointwise shapes") {
  Dice dice(4);
  for (int trial = 0; trial < 12; ++trial) {
    const Index channels = dice.from(2, 70), size = dice.from(3, 30), kernel = dice.from(1, 5);
    const kernels::Slide slide = slide_of(size, kernel, dice.from(1, 2), kernel / 2, 1);
    check_passes({{dice.from(1, 3), slide, slide}, channels, channels, channels}, dice);
    const auto nearly_whole_tiles = [&] { return 128 * dice.from(1, 2) - dice.from(0, 3); };
    check_passes({{dice.from(1, 250)}, nearly_whole_tiles(), nearly_whole_tiles()}, dice);
  }
}

TEST_CASE("narrow groups, and few outputs") {
  Dice dice(5);
  for (int trial = 0; trial < 20; ++trial) {
    const Index groups = 4 * dice.from(1, 4), kernel = dice.from(1, 5);
    const kernels::Slide slide = slide_of(dice.from(3, 20), kernel, 1, dice.from(0, kernel - 1), dice.from(1, 2));
    check_passes({{dice.from(1, 3), slide, slide}, groups * dice.from(1, 4), groups * dice.from(2, 4), groups}, dice);
    check_passes({{dice.from(1, 3), slide, slide}, dice.from(1, 40), dice.from(1, 7)}, dice);
  }
}

TEST_CASE("a NaN in a weight never vanishes, even where it meets only zeros") {
  const KeepSettings keep;
  force_method(Method::Sparse);
  const Tensor w = ones({128, 64});
  w.edit([](std::span<float> values) { values[70] = NAN; });
  CHECK(std::isnan(sum(linear(zeros({32, 64}), w)).item()));
}

TEST_CASE("shapes large enough to be cut into blocks") {
  Dice dice(3);
  const kernels::Slide wide = slide_of(60, 3, 1, 1, 1), narrow = slide_of(4, 3, 1, 1, 1);
  check_passes({{3, wide, wide}, 16, 16}, dice);
  check_passes({{40, slide_of(6, 3, 1, 0, 1), slide_of(5, 3, 1, 0, 1)}, 16, 32}, dice);
  check_passes({{1, narrow, narrow}, 400, 140}, dice);
  check_passes({{1, {}, slide_of(5000, 3, 1, 0, 1)}, 2, 20}, dice);
  check_passes({{3000}, 70, 30}, dice);
  check_passes({{5}, 2100, 300}, dice);
  check_passes({{150}, 70, 1030}, dice);
}

}  // namespace gestalt::tests
