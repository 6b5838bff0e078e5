// Random convolutions against the reference loops. Small integers make every method but Winograd's exact.

#include <gestalt/kernels/reference/conv.hpp>

#include <vector>

#include "close.hpp"

namespace gestalt::tests {
namespace {

using kernels::Pass;

class Dice {
 public:
  explicit Dice(std::uint64_t seed) : stream_(seed) {}

  Index from(Index low, Index high) { return low + stream_.below(count_++, high - low + 1); }

  std::vector<float> integers(Index count, Index zeros_in_ten = 0) {
    std::vector<float> values(count);
    for (float& value : values) value = from(0, 9) < zeros_in_ten ? 0 : static_cast<float>(from(-3, 3));
    return values;
  }

 private:
  RandomStream stream_;
  std::uint64_t count_ = 0;
};

kernels::Slide slide_of(Index in, Index kernel, Index stride, Index padding, Index dilation) {
  kernels::Slide slide{0, 0, kernel, stride, padding, dilation};
  slide.in = std::max(in, slide.reach() - 2 * padding);
  slide.out = (slide.in + 2 * padding - slide.reach()) / stride + 1;
  return slide;
}

double gap(const std::vector<float>& actual, const std::vector<float>& expected) {
  return relative_error(tensor({std::ssize(actual)}, actual), tensor({std::ssize(expected)}, expected));
}

void check_passes(const kernels::Conv& conv, Dice& dice) {
  namespace cpu = kernels::cpu;
  namespace reference = kernels::reference;
  INFO("batch " << conv.batch << ", channels " << conv.in_channels << " to " << conv.out_channels << " in "
                << conv.groups << ", image " << Size2(conv.y.in, conv.x.in) << ", kernel "
                << Size2(conv.y.kernel, conv.x.kernel) << ", stride " << Size2(conv.y.stride, conv.x.stride)
                << ", padding " << Size2(conv.y.padding, conv.x.padding) << ", dilation "
                << Size2(conv.y.dilation, conv.x.dilation));
  const Index zeros = dice.from(0, 9);
  const std::vector<float> x = dice.integers(conv.in_pixels() * conv.in_channels, zeros);
  const std::vector<float> dy = dice.integers(conv.out_pixels() * conv.out_channels, zeros);
  const std::vector<float> w = dice.integers(conv.weights());
  const std::vector<float> bias = dice.integers(std::max(conv.in_channels, conv.out_channels));
  const auto finish_with = [&](const std::vector<float>& residual) {
    return kernels::Finish<float>{dice.from(0, 1) != 0 ? bias.data() : nullptr,
                                  dice.from(0, 1) != 0 ? residual.data() : nullptr, dice.from(0, 1) != 0};
  };
  const kernels::Finish<float> up = finish_with(dy), down = finish_with(x);
  std::vector<float> y(dy.size()), dx(x.size()), dw(w.size());
  reference::conv_forward(conv, x.data(), w.data(), y.data(), up);
  reference::conv_input_grad(conv, dy.data(), w.data(), dx.data(), down);
  reference::conv_weight_grad(conv, x.data(), dy.data(), dw.data());

  for_each_isa([&] {
    for (const Method method : all_methods) {
      for (const Pass pass : {Pass::Forward, Pass::InputGrad, Pass::WeightGrad}) {
        if (!cpu::applies(method, conv, pass)) continue;
        CAPTURE(method, pass);
        const bool forward = pass == Pass::Forward;
        const std::vector<float>& expected = forward ? y : (pass == Pass::InputGrad ? dx : dw);
        std::vector<float> actual(expected.size(), NAN);
        if (pass == Pass::WeightGrad) {
          cpu::weight_grad(conv, method, x.data(), dy.data(), actual.data());
        } else {
          cpu::convolve(conv, pass, method, (forward ? x : dy).data(), cpu::pack(conv, pass, method, w.data()),
                        actual.data(), forward ? up : down);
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

TEST_CASE("random shapes") {
  Dice dice(1);
  for (int trial = 0; trial < 200; ++trial) {
    const auto slide = [&] {
      const Index in = dice.from(1, 14), kernel = dice.from(1, 5), stride = dice.from(1, 3), padding = dice.from(0, 3);
      return slide_of(in, kernel, stride, padding, dice.from(0, 3) == 0 ? 2 : 1);
    };
    const Index groups = dice.from(0, 2) == 0 ? dice.from(2, 20) : 1;
    const auto channels = [&] { return groups * dice.from(1, dice.from(0, 1) == 0 ? 2 : 80 / groups); };
    check_passes({{dice.from(1, 3), slide(), slide()}, channels(), channels(), groups}, dice);
  }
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
}

}  // namespace gestalt::tests
