#pragma once

// Runs layers one after another, and where it can, several as one op:
//
//   convolution [+ batch norm, if frozen] + (residual + ReLU | ReLU and max pool in either order)
//   batch norm, dense layer or transposed convolution + residual + ReLU
//
// A run ends at any layer that a Probe watches, so that its output really exists.

#include <gestalt/nn/batch_norm.hpp>
#include <gestalt/nn/layers.hpp>
#include <gestalt/nn/weighted.hpp>
#include <gestalt/ops/conv_pool.hpp>

#include <span>
#include <typeinfo>
#include <utility>

namespace gestalt::nn {

class FusedChain {
 public:
  /// `ending` is applied after the last layer.
  explicit FusedChain(std::span<const NamedLayer> layers, detail::Fused ending = {})
      : layers_(layers), ending_(std::move(ending)) {}

  Tensor run(const Tensor& input) && { return std::move(*this).run(detail::Images{input}); }

  Tensor run(detail::Images x) && {
    while (next_ < layers_.size()) {
      first_ = next_;
      try {
        const Observed observed(*layers_[first_].layer);
        x = run_next(x);
      } catch (const Error& failure) {
        fail("layer ", layers_[first_].name, ": ", failure.what());
      }
    }
    return ending_.apply_separately(x.whole());
  }

 private:
  detail::Images run_next(const detail::Images& x) {
    detail::Images y;
    if (const auto* const conv = take<Conv2d>()) {
      y = take_stage(*conv, x).apply(x);
    } else if (const auto* const norm = take<BatchNorm>()) {
      y = {norm->forward_fused(x.whole(), take_ending())};
    } else if (const auto* const dense = take<Linear>()) {
      y = {dense->forward_fused(x.whole(), take_ending())};
    } else if (const auto* const transposed = take<ConvTranspose2d>()) {
      y = {transposed->forward_fused(x.whole(), take_ending())};
    } else {
      return {(*layers_[next_++].layer)(x.whole())};
    }
    return watched() ? detail::Images{layers_[next_ - 1].layer->through_taps(y.whole())} : y;
  }

  detail::Stage take_stage(const Conv2d& conv, const detail::Images& x) {
    detail::Stage stage{{conv.learning_weight()}, conv.bias(), conv.options()};
    if (const auto* const norm = peek<BatchNorm>(); norm != nullptr && can_fold(conv, *norm)) {
      ++next_;
      const BatchNorm::Folded folded = norm->folded(stage.bias);
      stage.weights.scale = folded.scale;
      stage.bias = folded.shift;
    }
    stage.ending = take_ending();
    if (const auto* const pool = take<MaxPool2d>()) {
      stage.pooling = pool->options();
      stage.ending.relu = stage.ending.relu || take<ReLU>() != nullptr;  // ReLU and max commute
    }
    // On a flat background, this pool and those after it see many ties and near ties.
    if (first_ == 0) exact_ties_ = x.map || stage.sees_flat_background(x.values);
    stage.weights.exact_ties = exact_ties_;
    return stage;
  }

  /// A norm that does not fit the convolution runs alone, and says what is wrong.
  static bool can_fold(const Conv2d& conv, const BatchNorm& norm) {
    const bool learning =
        needs_grad(conv.weight()) || needs_grad(conv.bias()) || needs_grad(norm.weight()) || needs_grad(norm.bias());
    return !norm.training() && !learning && norm.weight().size(0) == conv.weight().size(0) &&
           norm.weight().dtype() == conv.weight().dtype();
  }

  detail::Fused take_ending() {
    if (next_ == layers_.size() && !watched()) return std::exchange(ending_, {});
    return {.relu = take<ReLU>() != nullptr};
  }

  bool watched() const { return next_ > first_ && !layers_[next_ - 1].layer->taps().empty(); }

  /// The next layer, if it can join the run. It must be exactly an M: a subclass may have changed `forward`.
  template <class M>
  const M* peek() const {
    if (next_ == layers_.size() || watched()) return nullptr;
    const Module& module = *layers_[next_].layer;
    return typeid(module) == typeid(M) ? static_cast<const M*>(&module) : nullptr;
  }

  template <class M>
  const M* take() {
    const M* const module = peek<M>();
    if (module != nullptr) ++next_;
    return module;
  }

  std::span<const NamedLayer> layers_;
  detail::Fused ending_;
  bool exact_ties_ = false;
  std::size_t first_ = 0, next_ = 0;  // the run so far
};

}  // namespace gestalt::nn
