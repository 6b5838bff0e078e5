#pragma once

#include <gestalt/nn/fusion.hpp>

#include <optional>
#include <string>

namespace gestalt::nn {

/// Layers in a row. Those given no name are numbered from 0, as in PyTorch.
class Sequential : public Module {
 public:
  Sequential() = default;

  template <std::derived_from<Module> First, std::derived_from<Module>... Rest>
  Sequential(const First& first, const Rest&... rest) {  // NOLINT(google-explicit-constructor)
    add(first);
    (add(rest), ...);
  }

  Sequential& add(const Layer& layer) { return add(std::to_string(children().size()), layer); }

  Sequential& add(const std::string& name, const Layer& layer) {
    add_child(name, layer);
    return *this;
  }

  /// The network cut after one of its own layers. The two share those layers.
  Sequential up_to(const std::string& last) const {
    Sequential part;
    std::string known;
    for (const auto& [name, layer] : children()) {
      part.add(name, layer);
      if (name == last) return part;
      known += " " + name;
    }
    fail("cannot cut the network after '", last, "'; its stages are:", known);
  }

  /// The rest: what follows one of its own layers.
  Sequential after(const std::string& last) const {
    Sequential part;
    for (const auto& [name, layer] : std::span(children()).subspan(up_to(last).children().size()))
      part.add(name, layer);
    return part;
  }

 protected:
  Tensor forward(const Tensor& x) const override { return FusedChain(children()).run(x); }
};

/// relu(branch(x) + x), with `downsample(x)` for x where the branch changes the shape. The branch's layers become
/// the block's own, which gives torchvision's names.
class Residual : public Module {
 public:
  explicit Residual(const Sequential& branch, const std::optional<Layer>& downsample = {})
      : branch_size_(branch.children().size()) {
    for (const auto& [name, layer] : branch.children()) add_child(name, layer);
    if (downsample) add_child("downsample", *downsample);
  }

 protected:
  Tensor forward(const Tensor& x) const override {
    const Tensor shortcut = FusedChain(std::span(children()).subspan(branch_size_)).run(x);
    return FusedChain(std::span(children()).first(branch_size_), {.residual = shortcut, .relu = true}).run(x);
  }

 private:
  std::size_t branch_size_;
};

}  // namespace gestalt::nn
