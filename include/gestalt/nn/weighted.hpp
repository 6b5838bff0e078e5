#pragma once

// Layers with a weight that activity goes up through, and a feedback weight that error comes down through.

#include <gestalt/core/random.hpp>
#include <gestalt/core/thread_switch.hpp>
#include <gestalt/nn/module.hpp>
#include <gestalt/ops/conv.hpp>
#include <gestalt/ops/elementwise.hpp>
#include <gestalt/ops/linear.hpp>
#include <gestalt/ops/reduce.hpp>

#include <cmath>
#include <utility>

namespace gestalt::nn {

/// While one of these lives, this thread's new layers draw no initial weights: for a network whose weights are all
/// about to be replaced.
class SkipInitialization : public ThreadSwitch<SkipInitialization> {};

/// What error goes back through, at a layer with weights.
enum class Feedback {
  Backprop,      // the forward weights themselves
  Alignment,     // random weights that never change
  SignSymmetry,  // the signs of the forward weights
  KolenPollack   // weights that start random and get the same updates, so that weight decay wears the difference away
};

/// While one of these lives, this thread's forward passes prepare for backprop, whatever their layers' feedback.
class TrueGradients : public ThreadSwitch<TrueGradients> {};

class Weighted : public Module {
 public:
  Tensor weight() const { return own("weight"); }
  /// Undefined if the layer has none.
  Tensor bias() const { return own("bias"); }
  /// What error goes back through. Undefined while that is the forward weight, as in backprop.
  Tensor feedback() const {
    if (TrueGradients::active()) return {};
    if (const Tensor size = own("feedback_size"); size.defined()) return sign(weight().detach()) * size;
    return own("learned_feedback").defined() ? own("learned_feedback") : own("feedback");
  }

  /// Sends error back through this tensor from now on; `{}` restores backprop. It is saved with the state dict.
  void set_feedback(const Tensor& feedback) const {
    if (feedback.defined()) {
      require_floats("set_feedback", weight(), feedback);
      require(feedback.shape() == weight().shape(), "set_feedback: needs shape ", weight().shape(), ", got ",
              feedback.shape());
    }
    set_buffer("feedback_size", {}), set_buffer("learned_feedback", {});
    set_buffer("feedback", feedback);
  }

  /// New feedback weights are as large as the forward weights are now, so error neither fades nor swells.
  void use_feedback(Feedback rule) const {
    set_feedback({});
    const Tensor w = weight().detach(), size = sqrt(mean(square(w)));
    const auto drawn = [&] { return (randn(w.shape(), w.dtype()).to(w.device()) * size).in(w.layout()); };
    if (rule == Feedback::Alignment) set_feedback(drawn());
    if (rule == Feedback::SignSymmetry) set_buffer("feedback_size", size);
    if (rule == Feedback::KolenPollack)
      add_parameter("learned_feedback", drawn()).requires_grad(weight().tracks_grad());
  }

  /// The weight as a forward pass takes it. A learned feedback weight joins the same two units, so it gets the same
  /// gradient.
  Tensor learning_weight() const {
    const Tensor twin = own("learned_feedback");
    if (!twin.defined()) return weight();
    const auto same = [](const Tensor& error) { return error; };
    return record("share with feedback", weight(), {{weight(), same}, {twin, same}});
  }

 protected:
  /// Starts as PyTorch does: uniform within 1 / sqrt(fan in).
  Weighted(const Shape& shape, Index outputs, bool has_bias) {
    const Index fan_in = shape.elements() / shape[0];
    const double bound = 1 / std::sqrt(static_cast<double>(fan_in));
    const auto initial = [&](const Shape& sizes) {
      return SkipInitialization::active() ? Tensor(sizes) : (2 * rand(sizes) - 1) * bound;
    };
    add_parameter("weight", initial(shape));
    if (has_bias) add_parameter("bias", initial({outputs}));
  }

  /// [whole, split / groups, kernel...], checked.
  static Shape weight_shape(std::string_view layer, Index whole, Index split, Index groups, const Shape& kernel = {}) {
    require(whole > 0 && split > 0, layer, ": needs at least one input and one output, got ", whole, " and ", split);
    require(groups > 0 && whole % groups == 0 && split % groups == 0, layer, ": cannot split ", whole, " and ", split,
            " channels into ", groups, " groups");
    Shape shape{whole, split / groups};
    for (const Index size : kernel) {
      require(size > 0, layer, ": needs a kernel of 1 or more, got ", kernel);
      shape.push_back(size);
    }
    return shape;
  }
};

struct LinearSettings {
  bool bias = true;
};

class Linear : public Weighted {
 public:
  Linear(Index inputs, Index outputs, const LinearSettings& settings = {})
      : Weighted(weight_shape("Linear", outputs, inputs, 1), outputs, settings.bias) {}

  Tensor forward_fused(const Tensor& x, const detail::Fused& fused) const {
    return detail::dense("linear", detail::Direction::Up, x, learning_weight(), bias(), feedback(), fused);
  }

 protected:
  Tensor forward(const Tensor& x) const override { return forward_fused(x, {}); }
};

struct ConvSettings {
  Size2 stride = 1;
  Size2 padding = 0;
  Size2 dilation = 1;
  Index groups = 1;
  bool bias = true;
};

class Conv2d : public Weighted {
 public:
  Conv2d(Index inputs, Index outputs, Size2 kernel, const ConvSettings& settings = {})
      : Weighted(weight_shape("Conv2d", outputs, inputs, settings.groups, {kernel.h, kernel.w}), outputs,
                 settings.bias),
        settings_(settings) {}

  ConvOptions options() const {
    return {settings_.stride, settings_.padding, settings_.dilation, settings_.groups, feedback()};
  }

 protected:
  Tensor forward(const Tensor& x) const override { return conv2d(x, learning_weight(), bias(), options()); }

 private:
  ConvSettings settings_;
};

struct ConvTransposeSettings {
  Size2 stride = 1;
  Size2 padding = 0;
  Size2 output_padding = 0;
  Size2 dilation = 1;
  Index groups = 1;
  bool bias = true;
};

class ConvTranspose2d : public Weighted {
 public:
  ConvTranspose2d(Index inputs, Index outputs, Size2 kernel, const ConvTransposeSettings& settings = {})
      : Weighted(weight_shape("ConvTranspose2d", inputs, outputs, settings.groups, {kernel.h, kernel.w}), outputs,
                 settings.bias),
        options_{settings.stride, settings.padding, settings.output_padding, settings.dilation, settings.groups} {}

  Tensor forward_fused(const Tensor& x, const detail::Fused& fused) const {
    return detail::plan_conv_transpose(x.shape(), weight(), options_)
        .apply(x, {learning_weight()}, bias(), feedback(), fused);
  }

 protected:
  Tensor forward(const Tensor& x) const override { return forward_fused(x, {}); }

 private:
  ConvTransposeOptions options_;
};

}  // namespace gestalt::nn
