#pragma once

// The backward half of autodiff: error runs down the recorded graph, from the last op to the first.

#include <gestalt/autodiff/graph.hpp>
#include <gestalt/autodiff/observer.hpp>
#include <gestalt/core/create.hpp>
#include <gestalt/core/eigen.hpp>

#include <algorithm>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

namespace gestalt {

struct BackwardOptions {
  /// The error to start from, shaped like the output. A scalar output needs none: it starts from 1.
  Tensor error{};
  /// Keeps what the ops saved, so that error can be sent through them again.
  bool keep_graph = false;
};

namespace detail {

/// Every node that `last` depends on, in the order that they were made.
inline std::vector<Node*> nodes_behind(Node* last) {
  std::vector<Node*> nodes{last};
  std::unordered_set<Node*> seen{last};
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    for (const auto& input : nodes[i]->inputs) {
      if (input && seen.insert(input.get()).second) nodes.push_back(input.get());
    }
  }
  std::sort(nodes.begin(), nodes.end(), [](const Node* a, const Node* b) { return a->serial < b->serial; });
  return nodes;
}

/// sum += error. A value that was used twice gets the errors of both uses.
inline void add_error(Tensor& sum, Tensor error) {
  if (!sum.defined()) {
    sum = std::move(error);
    return;
  }
  if (!sum.unshared()) std::swap(sum, error);
  if (!sum.unshared()) sum = sum.clone();
  error = error.in(sum.layout());
  if (sum.device() == Device::Cuda) {
    card().add(sum.storage().data(), error.storage().data(), sum.dtype(), sum.elements());
  } else {
    with_float(sum.dtype(), [&]<class T>() {
      parallel_ranges(sum.elements(), values_per_task, [&](Index first, Index end) {
        array_at(sum.raw<T>() + first, end - first) += array_at(error.raw<T>() + first, end - first);
      });
    });
  }
  sum.storage().mark_changed();
}

inline void check_error(std::string_view sender, const Tensor& error, const Node& receiver) {
  require(error.defined(), sender, ": sent no error back to an input that needs one");
  require(error.shape() == receiver.shape && error.dtype() == receiver.dtype, sender, ": the error must be ",
          receiver.dtype, receiver.shape, " like the value that it belongs to, got ", error.dtype(), error.shape());
}

inline Tensor first_error(const Tensor& output, const Tensor& given) {
  require(output.tracks_grad(), "backward: the output depends on nothing that asked for a gradient; ",
          "call requires_grad() before the forward pass, and run it outside NoGrad");
  require(given.defined() || output.elements() == 1, "backward: needs a scalar or an error to start from, got shape ",
          output.shape());
  const Tensor error = given.defined() ? given : ones_like(output);
  check_error("backward", error, *output.node());
  return error.on(output.device()).detach();
}

inline Errors apply_rule(const Node& node, const Tensor& error, const std::vector<bool>& wanted) {
  require(node.backward != nullptr, "backward: error has already passed through this ", node.op,
          ", which then let go of what it saved; run the forward pass again, or pass {.keep_graph = true}");
  try {
    const Observed observed(node.serial);
    Errors errors = node.backward(error, wanted);
    require(errors.size() == wanted.size(), "needs one error for each of ", wanted.size(), " inputs, got ",
            errors.size());
    return errors;
  } catch (const Error& failure) {
    fail(node.op, " (backward): ", failure.what());
  }
}

/// Sends error back from `output`, and returns what arrives at each node for which is_target holds.
template <class IsTarget>
std::unordered_map<Node*, Tensor> send_back(const Tensor& output, const BackwardOptions& options, IsTarget is_target) {
  const NoGrad no_grad;
  Tensor start = first_error(output, options.error);
  const std::vector<Node*> nodes = nodes_behind(output.node().get());

  // Error is worth sending only to nodes that lead to a target. These are the keys of `errors`.
  std::unordered_map<Node*, Tensor> errors;
  const auto leads_on = [&](const std::shared_ptr<Node>& input) { return errors.contains(input.get()); };
  for (Node* const node : nodes) {
    if (is_target(node) || std::any_of(node->inputs.begin(), node->inputs.end(), leads_on)) errors[node] = {};
  }
  if (errors.empty()) return errors;
  errors[nodes.back()] = std::move(start);

  // By the time a node's turn comes, every op that used its value has sent its share.
  for (std::size_t turn = nodes.size(); turn-- > 0;) {
    Node& node = *nodes[turn];
    std::vector<bool> wanted;
    for (const auto& input : node.inputs) wanted.push_back(leads_on(input));
    if (std::find(wanted.begin(), wanted.end(), true) == wanted.end()) continue;

    // A rule may overwrite an error that nobody else holds, so a target keeps a handle on its own.
    Errors sent = apply_rule(node, is_target(&node) ? errors[&node].detach() : std::move(errors[&node]), wanted);
    if (!is_target(&node)) errors.erase(&node);
    if (!options.keep_graph) node.backward = nullptr;  // frees the activations that the rule saved
    for (std::size_t i = 0; i < sent.size(); ++i) {
      if (!wanted[i]) continue;
      check_error(node.op, sent[i], *node.inputs[i]);
      // The newer error comes first, since a card can add to that in the kernel that makes it.
      Tensor& sum = errors[node.inputs[i].get()];
      Tensor share = std::exchange(sent[i], {}).on(node.inputs[i]->device).detach();
      if (sum.defined() && share.device() == Device::Cuda) std::swap(sum, share);
      add_error(sum, std::move(share));
    }
  }
  // Rules may hand one tensor to several inputs, but callers are free to change each gradient that they get.
  for (auto& [node, error] : errors) {  // NOLINT(bugprone-nondeterministic-pointer-iteration-order): any will do
    if (!error.unshared()) error = error.clone();
  }
  return errors;
}

}  // namespace detail

/// The gradient of `output` with respect to each of `inputs`, which may be weights, data or inner activations.
/// Only the ops between them do any work, and no tensor's grad() changes.
inline std::vector<Tensor> grad(const Tensor& output, const std::vector<Tensor>& inputs,
                                const BackwardOptions& options = {}) {
  std::unordered_set<Node*> targets;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    require(inputs[i].tracks_grad(), "grad: input ", i, " of shape ", inputs[i].shape(),
            " tracks no gradient; call requires_grad() on it before the forward pass");
    targets.insert(inputs[i].node().get());
  }
  const auto errors = detail::send_back(output, options, [&](Node* node) { return targets.contains(node); });
  std::vector<Tensor> gradients;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const auto found = errors.find(inputs[i].node().get());
    require(found != errors.end(), "grad: the output does not depend on input ", i, " of shape ", inputs[i].shape());
    gradients.push_back(found->second);
  }
  return gradients;
}

/// Adds the gradient of `output` to grad() of every tensor that asked for one. If a rule fails, none changes.
inline void backward(const Tensor& output, const BackwardOptions& options = {}) {
  for (auto& [leaf, error] : detail::send_back(output, options, [](Node* node) { return node->is_leaf(); })) {
    // A recorded step that finds no gradient here will not add to one.
    if (Recording* const recording = Recording::current();
        recording != nullptr && !leaf->grad.defined() && !recording->cleared.contains(leaf)) {
      recording->assumptions.emplace_back(
          [weak = leaf->weak_from_this()] { return weak.expired() || !weak.lock()->grad.defined(); });
    }
    detail::add_error(leaf->grad, std::move(error));
  }
}

inline void Tensor::backward() const { gestalt::backward(*this); }

}  // namespace gestalt
