#pragma once

#include <gestalt/core/tensor.hpp>

#include <map>
#include <string>

namespace gestalt {

/// Tensors by name, such as "layer1.0.conv1.weight".
using StateDict = std::map<std::string, Tensor>;

/// Checks that `given` has exactly the names and shapes of `own`.
inline void check_state(const StateDict& own, const StateDict& given) {
  for (const auto& [name, tensor] : own) {
    const auto found = given.find(name);
    require(found != given.end(), "load_state_dict: '", name, "' is missing");
    require(found->second.shape() == tensor.shape(), "load_state_dict: '", name, "' needs shape ", tensor.shape(),
            ", got ", found->second.shape());
  }
  for (const auto& entry : given) {
    require(own.contains(entry.first), "load_state_dict: '", entry.first, "' has no place here");
  }
}

/// Copies all of `given` into `own`, or, if anything is missing, extra or misshapen, nothing.
inline void assign_state(const StateDict& own, const StateDict& given) {
  check_state(own, given);
  for (const auto& [name, tensor] : own) tensor.assign(given.at(name));
}

/// A copy that later training does not change.
inline StateDict clone(StateDict state) {
  for (auto& entry : state) entry.second = entry.second.clone();
  return state;
}

}  // namespace gestalt
