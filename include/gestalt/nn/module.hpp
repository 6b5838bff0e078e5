#pragma once

#include <gestalt/autodiff/graph.hpp>
#include <gestalt/autodiff/observer.hpp>
#include <gestalt/core/state_dict.hpp>

#include <algorithm>
#include <concepts>
#include <functional>
#include <list>
#include <memory>
#include <string>
#include <unordered_set>
#include <utility>
#include <vector>

namespace gestalt::nn {

class Module;

/// Any module, held by value.
class Layer {
 public:
  template <std::derived_from<Module> M>
  Layer(M module) : module_(std::make_shared<M>(std::move(module))) {}  // NOLINT(google-explicit-constructor)

  Module& operator*() const { return *module_; }
  Module* operator->() const { return module_.get(); }

 private:
  std::shared_ptr<Module> module_;
};

struct NamedLayer {
  std::string name;
  Layer layer;
};

/// A part of a network: a function, with the tensors and the smaller parts that it owns. To write your own, derive
/// from this, register those in the constructor, and override `forward`. Like a Tensor, a module is a handle:
/// copies share their weights.
class Module {
 public:
  /// Sees a module's output, and returns the output to pass on.
  using Tap = std::function<Tensor(const Tensor& output)>;

  Module() = default;
  Module(const Module&) = default;
  Module& operator=(const Module&) = default;
  virtual ~Module() = default;

  Tensor operator()(const Tensor& x) const {
    const Observed observed(*this);
    return through_taps(forward(x));
  }

  // ---- Parts by name

  const std::vector<NamedLayer>& children() const { return state_->children; }

  /// Calls visit(path, module) for this module, whose path is empty, and for all inside it.
  void visit(const std::function<void(const std::string&, const Module&)>& visitor,
             const std::string& path = "") const {
    visitor(path, *this);
    for (const auto& [name, layer] : children()) layer->visit(visitor, join(path, name));
  }

  /// The part with a path such as "layer1.0.conv1".
  template <class M = Module>
  const M& at(const std::string& path) const {
    const Module* found = nullptr;
    std::string known;
    visit([&](const std::string& name, const Module& module) {
      if (name == path) found = &module;
      if (!name.empty()) known += " " + name;
    });
    require(found != nullptr, "no layer is named '", path, "'; the layers are:", known);
    const M* const typed = dynamic_cast<const M*>(found);
    require(typed != nullptr, "layer '", path, "' is not of the type that was asked for");
    return *typed;
  }

  // ---- Weights

  /// What training changes, each tensor once.
  std::vector<Tensor> parameters() const {
    std::vector<Tensor> all;
    std::unordered_set<const Storage*> seen;
    for_each_tensor([&](const std::string&, const Owned& owned) {
      if (owned.is_parameter && seen.insert(&owned.tensor.storage()).second) all.push_back(owned.tensor);
    });
    return all;
  }

  /// Parameters and buffers under PyTorch's names. These are the live tensors; `clone` the result for a snapshot.
  StateDict state_dict() const {
    StateDict all;
    for_each_tensor([&](const std::string& name, const Owned& owned) { all[name] = owned.tensor; });
    return all;
  }

  void load_state_dict(const StateDict& state) const { assign_state(state_dict(), state); }

  /// `false` freezes every parameter. Error still flows through them to the input.
  void requires_grad(bool wanted = true) const {
    for (const Tensor& parameter : parameters()) parameter.requires_grad(wanted);
  }

  void zero_grad() const {
    for (const Tensor& parameter : parameters()) parameter.zero_grad();
  }

  /// Changes the type of all floating-point tensors in place, and drops their gradients.
  void to(DType dtype) const {
    require(dtype != int64, "to: a network needs float32 or float64, got int64");
    replace_floats([&](const Tensor& tensor) { return tensor.converted(dtype, tensor.layout()); });
  }

  /// Moves them likewise. Counters stay on the CPU.
  void to(Device where) const {
    require_available(where);
    // The card's kernels read a convolution's weights channels last, as they do images.
    const Layout layout = where == Device::Cuda ? Layout::ChannelsLast : Layout::RowMajor;
    replace_floats(
        [&](const Tensor& tensor) { return tensor.device() == where ? tensor : tensor.copied_to(where).in(layout); });
  }

  /// Cuda if any of the weights are there.
  Device device() const {
    for (const Owned& owned : state_->tensors) {
      if (owned.tensor.device() == Device::Cuda) return Device::Cuda;
    }
    for (const NamedLayer& child : children()) {
      if (child.layer->device() == Device::Cuda) return Device::Cuda;
    }
    return Device::Cpu;
  }

  // ---- Modes: dropout and batch norm differ between training, where a module starts, and evaluation

  bool training() const { return state_->training; }
  void train(bool on = true) const {
    visit([on](const std::string&, const Module& module) { module.state_->training = on; });
  }
  void eval() const { train(false); }

  // ---- For Probe and for fused layers

  std::list<Tap>& taps() const { return state_->taps; }

  Tensor through_taps(Tensor output) const {
    for (const Tap& tap : taps()) output = tap(output);
    return output;
  }

 protected:
  virtual Tensor forward(const Tensor& x) const = 0;

  Tensor add_parameter(const std::string& name, const Tensor& value) const {
    set_tensor({name, value.requires_grad(), true});
    return value;
  }

  /// State that is saved but not trained. An undefined value removes the buffer.
  Tensor set_buffer(const std::string& name, const Tensor& value) const {
    set_tensor({name, value, false});
    return value;
  }

  /// This module's own parameter or buffer; undefined if it has none of that name.
  Tensor own(std::string_view name) const {
    const auto found = std::ranges::find(state_->tensors, name, &Owned::name);
    return found == state_->tensors.end() ? Tensor() : found->tensor;
  }

  /// Returns its argument, for a member's initialiser: `nn::Linear fc = add_child("fc", nn::Linear(4, 2));`
  template <std::convertible_to<Layer> M>
  M add_child(const std::string& name, M module) const {
    require(!name.empty() && name.find('.') == std::string::npos, "a layer needs a name without dots, got '", name,
            "'");
    require(std::ranges::find(children(), name, &NamedLayer::name) == children().end(), "two layers are named '", name,
            "'");
    state_->children.push_back({name, module});
    return module;
  }

 private:
  struct Owned {
    std::string name;
    Tensor tensor;
    bool is_parameter;
  };

  struct State {
    std::vector<Owned> tensors;
    std::vector<NamedLayer> children;
    std::list<Tap> taps;
    bool training = true;
  };

  static std::string join(const std::string& path, const std::string& name) {
    return path.empty() ? name : path + "." + name;
  }

  void set_tensor(const Owned& owned) const {
    std::erase_if(state_->tensors, [&](const Owned& other) { return other.name == owned.name; });
    if (owned.tensor.defined()) state_->tensors.push_back(owned);
  }

  void for_each_tensor(const std::function<void(const std::string&, const Owned&)>& visitor) const {
    visit([&](const std::string& path, const Module& module) {
      for (const Owned& owned : module.state_->tensors) visitor(join(path, owned.name), owned);
    });
  }

  void replace_floats(const std::function<Tensor(const Tensor&)>& replacement) const {
    for_each_tensor([&](const std::string&, const Owned& owned) {
      const Tensor& tensor = owned.tensor;
      if (tensor.dtype() == int64) return;
      tensor.rebind(replacement(tensor));
      tensor.zero_grad();
      if (tensor.node()) tensor.node()->dtype = tensor.dtype(), tensor.node()->device = tensor.device();
    });
  }

  std::shared_ptr<State> state_ = std::make_shared<State>();
};

/// While one of these lives, a network is in evaluation mode and its parameters are frozen.
class Frozen {
 public:
  explicit Frozen(const Module& network) {
    network.visit([&](const std::string&, const Module& module) { modes_.emplace_back(&module, module.training()); });
    for (const Tensor& parameter : network.parameters()) {
      if (parameter.tracks_grad()) trainable_.push_back(parameter.requires_grad(false));
    }
    network.eval();
  }

  // NOLINTNEXTLINE(bugprone-exception-escape): these tensors tracked gradients before, so they still can
  ~Frozen() {
    for (const auto& [module, training] : modes_) module->train(training);  // parents come before their children
    for (const Tensor& parameter : trainable_) parameter.requires_grad();
  }

  Frozen(const Frozen&) = delete;
  Frozen& operator=(const Frozen&) = delete;

 private:
  std::vector<std::pair<const Module*, bool>> modes_;
  std::vector<Tensor> trainable_;
};

}  // namespace gestalt::nn
