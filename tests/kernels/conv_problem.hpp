#pragma once

// Random convolutions of small integers, with the answers of the reference loops.

#include <gestalt/kernels/cpu/conv.hpp>
#include <gestalt/kernels/reference/conv.hpp>

#include <array>
#include <vector>

#include "close.hpp"

namespace gestalt::tests {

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

inline kernels::Slide slide_of(Index in, Index kernel, Index stride, Index padding, Index dilation) {
  kernels::Slide slide{0, 0, kernel, stride, padding, dilation};
  slide.in = std::max(in, slide.reach() - 2 * padding);
  slide.out = (slide.in + 2 * padding - slide.reach()) / stride + 1;
  return slide;
}

inline double gap(const std::vector<float>& actual, const std::vector<float>& expected) {
  return relative_error(tensor({std::ssize(actual)}, actual), tensor({std::ssize(expected)}, expected));
}

inline kernels::Conv any_conv(Dice& dice) {
  const auto slide = [&] {
    const Index in = dice.from(1, 14), kernel = dice.from(1, 5), stride = dice.from(1, 3), padding = dice.from(0, 3);
    return slide_of(in, kernel, stride, padding, dice.from(0, 3) == 0 ? 2 : 1);
  };
  const Index groups = dice.from(0, 2) == 0 ? dice.from(2, 20) : 1;
  const auto channels = [&] { return groups * dice.from(1, dice.from(0, 1) == 0 ? 2 : 80 / groups); };
  return {{dice.from(1, 3), slide(), slide()}, channels(), channels(), groups};
}

class ConvProblem {
  using Pass = kernels::Pass;
  using Values = std::vector<float>;

 public:
  ConvProblem(const kernels::Conv& conv, Dice& dice) : conv_(conv) {
    const Index zeros = dice.from(0, 9);
    x_ = dice.integers(conv.in_pixels() * conv.in_channels, zeros);
    dy_ = dice.integers(conv.out_pixels() * conv.out_channels, zeros);
    w_ = dice.integers(conv.weights());
    bias_ = dice.integers(std::max(conv.in_channels, conv.out_channels));
    const auto finish_with = [&](const Values& residual) {
      return kernels::Finish<float>{dice.from(0, 1) != 0 ? bias_.data() : nullptr,
                                    dice.from(0, 1) != 0 ? residual.data() : nullptr, dice.from(0, 1) != 0};
    };
    finishes_ = {finish_with(dy_), finish_with(x_), {}};
    answers_ = {Values(dy_.size()), Values(x_.size()), Values(w_.size())};
    kernels::reference::conv_forward(conv, x_.data(), w_.data(), answers_[0].data(), finishes_[0]);
    kernels::reference::conv_input_grad(conv, dy_.data(), w_.data(), answers_[1].data(), finishes_[1]);
    kernels::reference::conv_weight_grad(conv, x_.data(), dy_.data(), answers_[2].data());
  }
  ConvProblem(const ConvProblem&) = delete;
  ConvProblem& operator=(const ConvProblem&) = delete;

  /// As a ConvKernel takes them.
  const Values& first(Pass pass) const { return pass == Pass::InputGrad ? dy_ : x_; }
  const Values& second(Pass pass) const { return pass == Pass::WeightGrad ? dy_ : w_; }
  const kernels::Finish<float>& finish(Pass pass) const { return finishes_.at(static_cast<std::size_t>(pass)); }
  const Values& expected(Pass pass) const { return answers_.at(static_cast<std::size_t>(pass)); }

  std::string description() const {
    const kernels::Slide &y = conv_.y, &x = conv_.x;
    return text("batch ", conv_.batch, ", channels ", conv_.in_channels, " to ", conv_.out_channels, " in ",
                conv_.groups, ", image ", Size2(y.in, x.in), ", kernel ", Size2(y.kernel, x.kernel), ", stride ",
                Size2(y.stride, x.stride), ", padding ", Size2(y.padding, x.padding), ", dilation ",
                Size2(y.dilation, x.dilation));
  }

 private:
  kernels::Conv conv_;
  Values x_, dy_, w_, bias_;
  std::array<kernels::Finish<float>, 3> finishes_;
  std::array<Values, 3> answers_;
};

}  // namespace gestalt::tests
