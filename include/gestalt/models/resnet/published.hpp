#pragma once

// ResNets from PyTorch. Their files hold weights and no description, so both the network's place in the file and its
// architecture have to be read from the names and the shapes.

#include <gestalt/io/stored_tensor.hpp>
#include <gestalt/models/resnet/resnet.hpp>

#include <algorithm>
#include <array>
#include <set>
#include <string>
#include <string_view>

namespace gestalt::resnet {
namespace published {

/// Whether a prefix is made only of what training scripts, DataParallel and torch.compile put before a name.
inline bool is_usual_prefix(std::string_view prefix) {
  constexpr std::array usual{"model", "state_dict", "model_state_dict", "net", "module", "_orig_mod"};
  for (std::size_t end = 0; !prefix.empty(); prefix.remove_prefix(end + 1)) {
    end = prefix.find_first_of("./");
    if (std::ranges::find(usual, prefix.substr(0, end)) == usual.end()) return false;
  }
  return true;
}

/// What stands before torchvision's names, such as "model/module.model.".
inline std::string network_prefix(const StoredTensors& tensors) {
  std::set<std::string> prefixes;
  for (const auto& entry : tensors) {
    const std::string& name = entry.first;
    const std::string prefix = name.substr(0, name.find("layer1.0."));
    const bool whole_words = prefix.empty() || prefix.ends_with('.') || prefix.ends_with('/');
    if (prefix != name && whole_words && !prefix.ends_with("attacker.model.")) prefixes.insert(prefix);
  }
  require(!prefixes.empty(), "holds no ResNet with torchvision's names, such as 'layer1.0.conv1.weight'",
          tensors.empty() ? "; it has no tensors" : "; its first tensor is '" + tensors.begin()->first + "'");
  const auto usual = std::ranges::find_if(prefixes, is_usual_prefix);
  if (usual != prefixes.end()) return *usual;
  require(prefixes.size() == 1, "holds several ResNets, under '", *prefixes.begin(), "' and '", *prefixes.rbegin(),
          "'; save the one that you want alone");
  return *prefixes.begin();
}

/// The tensors of the state dict that holds the network, without their prefix. Strangers in that dictionary stay, to
/// be refused by name. MadryLab's `robustness` keeps the network as `model`, beside a `normalizer` and an `attacker`,
/// which only repeats the other two.
inline StoredTensors select_network(const StoredTensors& tensors) {
  const std::string prefix = network_prefix(tensors);
  const std::string dictionary = prefix.substr(0, prefix.rfind('/') + 1);
  const std::string owner = prefix.ends_with("model.") ? prefix.substr(0, prefix.rfind("model.")) : prefix;
  StoredTensors selected;
  for (const auto& [name, stored] : tensors) {
    const bool beside = name.starts_with(dictionary) && name.find('/', dictionary.size()) == std::string::npos;
    if (!beside || name.starts_with(owner + "attacker.")) continue;
    std::size_t cut = name.starts_with(prefix) ? prefix.size() : 0;
    if (name.starts_with(owner + "normalizer.")) cut = owner.size();
    require(selected.emplace(name.substr(cut), stored).second, "holds '", name.substr(cut), "' twice");
  }
  return selected;
}

/// The size along the first axis; 0 if there is no such tensor.
inline Index rows_of(const StateDict& weights, const std::string& name) {
  const auto found = weights.find(name);
  return found == weights.end() || found->second.rank() == 0 ? 0 : found->second.size(0);
}

/// The output channels of a block's convolution; 0 if it has no such layer. Three tensors vote, so that one that is
/// missing or misshapen is outvoted, and later takes the blame itself.
inline Index channels_of(const StateDict& weights, const std::string& block, int layer) {
  std::array votes{rows_of(weights, text(block, "conv", layer, ".weight")),
                   rows_of(weights, text(block, "bn", layer, ".weight")),
                   rows_of(weights, text(block, "bn", layer, ".bias"))};
  std::ranges::sort(votes);
  return votes[1];
}

inline Stage recognize_stage(const StateDict& weights, int number) {
  const auto block = [&](Index i) { return text("layer", number, '.', i, '.'); };
  const auto width = [&](Index i) {
    const Index first = channels_of(weights, block(i), 1);
    return first > 0 ? first : channels_of(weights, block(i), 2);
  };
  Stage stage{width(0), 0, number == 1 ? 1 : 2, channels_of(weights, block(0), 3)};
  require(stage.width > 0, "the block '", block(0), "*' is missing; a ResNet has layer1 to layer4");
  while (width(stage.blocks) > 0) ++stage.blocks;
  return stage;
}

/// A network that lacks one block of a published depth has lost that block, and must not pass for a shallower one.
inline void expect_published_depth(std::vector<Stage>& stages) {
  constexpr std::array<std::array<Index, 4>, 4> depths{{{2, 2, 2, 2}, {3, 4, 6, 3}, {3, 4, 23, 3}, {3, 8, 36, 3}}};
  for (const auto& depth : depths) {
    for (Stage& stage : stages) {
      ++stage.blocks;
      if (std::ranges::equal(stages, depth, {}, &Stage::blocks)) return;
      --stage.blocks;
    }
  }
}

}  // namespace published

/// The architecture that weights with torchvision's names belong to. Strides and pooling leave no trace in weights, and
/// are taken to be torchvision's.
inline Architecture recognize(const StateDict& weights) {
  for (const char* const name : {"conv1.weight", "bn1.weight", "fc.weight", "fc.bias"}) {
    require(weights.contains(name), "'", name, "' is missing");
  }
  Architecture architecture{.stem_channels = published::channels_of(weights, "", 1),
                            .classes = published::rows_of(weights, "fc.weight")};
  require(architecture.classes == published::rows_of(weights, "fc.bias"), "'fc.weight' of shape ",
          weights.at("fc.weight").shape(), " and 'fc.bias' of shape ", weights.at("fc.bias").shape(),
          " disagree on the number of classes");
  for (int number = 1; number <= 4; ++number)
    architecture.stages.push_back(published::recognize_stage(weights, number));
  architecture.bottleneck = architecture.stages[0].outputs > 0;
  published::expect_published_depth(architecture.stages);
  return architecture;
}

}  // namespace gestalt::resnet
