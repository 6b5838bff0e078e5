#pragma once

// The forward half of autodiff: as ops run, they record how to send error back.

#include <gestalt/core/tensor.hpp>
#include <gestalt/core/thread_switch.hpp>

#include <algorithm>
#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace gestalt {

/// One error for each input of an op. Those that nobody wants may stay undefined.
using Errors = std::vector<Tensor>;

/// An op's backward rule: from the error at its output to the errors at the inputs marked in `wanted`.
using Backward = std::function<Errors(const Tensor& error, const std::vector<bool>& wanted)>;

/// Takes the error on its way back, and returns the error to pass on.
using ErrorRule = std::function<Tensor(const Tensor& error)>;

/// One op of the forward pass, and so one unit of the feedback pathway. A leaf, such as a weight, has no inputs.
struct Node : std::enable_shared_from_this<Node> {
  std::string op;
  Shape shape;  // of the output, and so of its error
  DType dtype;
  Device device;
  std::vector<std::shared_ptr<Node>> inputs{};  // null where an input needs no gradient
  Backward backward{};
  Tensor grad{};                         // of a leaf
  std::uint64_t serial = next_serial();  // above that of every input

  Node(std::string name, const Tensor& output)
      : op(std::move(name)), shape(output.shape()), dtype(output.dtype()), device(output.device()) {}
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;

  /// Takes a chain apart in a loop; left to the members' destructors, a long one would overflow the stack.
  ~Node() {
    backward = nullptr;
    while (!inputs.empty()) {
      const std::shared_ptr<Node> input = std::move(inputs.back());
      inputs.pop_back();
      if (input.use_count() != 1) continue;
      for (std::shared_ptr<Node>& next : input->inputs) inputs.push_back(std::move(next));
    }
  }

  bool is_leaf() const { return inputs.empty(); }

  static std::uint64_t next_serial() {
    static std::atomic<std::uint64_t> last = 0;
    return ++last;
  }
};

/// While one of these lives, ops on this thread record nothing.
class NoGrad : public ThreadSwitch<NoGrad> {};

/// Whether an op on x would be recorded now.
inline bool needs_grad(const Tensor& x) { return x.defined() && x.tracks_grad() && !NoGrad::active(); }

/// A value that a backward rule keeps for later. Reading it after it has changed is an error.
class Saved {
 public:
  Saved() = default;
  explicit Saved(const Tensor& x) {
    if (!x.defined()) return;
    value_ = x.detach();
    version_ = x.storage().version();
  }

  const Tensor& operator*() const {
    if (value_.defined() && value_.storage().version() != version_) {
      fail("a tensor of shape ", value_.shape(), " was changed after the op saved it; ",
           "send the error back before the change, or run the forward pass again");
    }
    return value_;
  }

 private:
  Tensor value_;
  std::uint64_t version_ = 0;
};

/// Makes `value` the result of an op: returns it, tied to its inputs by the rule `backward`.
inline Tensor record(std::string_view op, const Tensor& value, const std::vector<Tensor>& inputs, Backward backward) {
  Tensor result = value.detach();
  if (value.dtype() == int64 || std::none_of(inputs.begin(), inputs.end(), needs_grad)) return result;
  auto node = std::make_shared<Node>(std::string(op), value);
  for (const Tensor& input : inputs) {
    node->inputs.push_back(needs_grad(input) ? input.node() : nullptr);
    // Data may go up to the card as it is needed. A weight left behind would go up and down in every step, unseen.
    if (needs_grad(input) && input.device() == Device::Cpu && value.device() == Device::Cuda && op != "to") {
      fail(op, ": runs on cuda, but its input of shape ", input.shape(), " needs a gradient and is on the cpu; ",
           "move it, or its network, with .to(gestalt::Device::Cuda)");
    }
  }
  node->backward = std::move(backward);
  result.attach(std::move(node));
  return result;
}

/// One input of an op, and the rule that turns the output's error into that input's.
struct Input {
  Tensor tensor;
  ErrorRule backward;
};

/// The same, with a rule for each input. Rules that cannot be needed are dropped, and with them what they saved.
inline Tensor record(std::string_view op, const Tensor& value, std::initializer_list<Input> inputs) {
  std::vector<Tensor> tensors;
  std::vector<ErrorRule> rules;
  for (const Input& input : inputs) {
    tensors.push_back(input.tensor);
    rules.push_back(needs_grad(input.tensor) ? input.backward : nullptr);
  }
  return record(op, value, tensors, [rules = std::move(rules)](const Tensor& error, const std::vector<bool>& wanted) {
    Errors errors(rules.size());
    for (std::size_t i = 0; i < rules.size(); ++i) {
      if (wanted[i]) errors[i] = rules[i](error);
    }
    return errors;
  });
}

/// Returns x with a hook on its way back. The hook sees the error from every use of the returned tensor.
[[nodiscard]] inline Tensor on_error(const Tensor& x, ErrorRule hook) {
  return record("on_error", x, {{x, std::move(hook)}});
}

inline Tensor Tensor::requires_grad(bool wanted) const {
  if (wanted) require_floats("requires_grad", *this);
  if (node() && !node()->is_leaf()) {
    require(wanted, "requires_grad: cannot freeze the result of ", node()->op, "; use detach()");
  } else if (wanted && !node()) {
    attach(std::make_shared<Node>("leaf", *this));
  }
  state().tracks_grad = wanted;
  return *this;
}

inline Tensor Tensor::grad() const {
  if (!node()) return {};
  require(node()->is_leaf(), "grad: backward() keeps no gradient for the result of ", node()->op,
          "; ask for it with grad(loss, {tensor})");
  return node()->grad;
}

inline void Tensor::zero_grad() const {
  if (node()) node()->grad = {};
  if (Recording::current() != nullptr) Recording::current()->cleared.insert(node().get());
}

}  // namespace gestalt
