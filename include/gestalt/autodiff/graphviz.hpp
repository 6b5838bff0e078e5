#pragma once

#include <gestalt/autodiff/backward.hpp>
#include <gestalt/core/state_dict.hpp>

#include <string>
#include <unordered_map>

namespace gestalt {

/// The graph behind a tensor, in Graphviz's language. Activity goes up along the arrows, and error comes down against
/// them. `names` labels leaves: pass a network's state dict.
inline std::string to_graphviz(const Tensor& output, const StateDict& names = {}) {
  require(output.tracks_grad(), "to_graphviz: this tensor has no graph; call requires_grad() on an input first");
  std::unordered_map<const Node*, std::string> labels;
  for (const auto& [name, tensor] : names) labels[tensor.node().get()] = name;
  std::unordered_map<const Node*, std::size_t> numbers;
  std::string dot = "digraph {\n  rankdir = BT\n";
  for (const Node* const node : detail::nodes_behind(output.node().get())) {
    const std::size_t number = numbers.size();
    numbers[node] = number;
    dot += text("  ", number, node->is_leaf() ? " [shape = box, label = \"" : " [label = \"");
    for (const char letter : labels.try_emplace(node, node->op).first->second) {
      if (letter == '"' || letter == '\\') dot += '\\';
      dot += letter;
    }
    dot += text("\\n", node->shape, "\"]\n");
    for (const auto& input : node->inputs) {
      if (input) dot += text("  ", numbers.at(input.get()), " -> ", number, '\n');
    }
  }
  return dot + "}\n";
}

}  // namespace gestalt
