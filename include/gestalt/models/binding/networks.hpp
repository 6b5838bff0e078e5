#pragma once

// The paper's networks, up to their output layers. Its own sizes are lost; these land on its Table 1A.

#include <gestalt/gestalt.hpp>
#include <gestalt/models/binding/scenes.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

namespace gestalt::binding {

struct Architecture {
  /// Of four stages that halve the picture, and of a last convolution that gives one vector for each cell of the grid.
  std::array<Index, 5> channels{16, 16, 32, 32, 32};
  std::vector<Index> dense{256, 256};
  /// The dense layers that two pathways feed.
  std::vector<Index> shared{256, 256};
  double dropout = 0.3;

  void check() const {
    const auto within = [](const auto& sizes, Index most) {
      return sizes.size() <= 8 && std::ranges::all_of(sizes, [&](Index size) { return 1 <= size && size <= most; });
    };
    require(within(channels, 256) && within(dense, 4096) && within(shared, 4096) && !dense.empty(),
            "binding: a network takes 1 to 256 channels, and 1 to 8 dense layers of 1 to 4096 units");
  }
};

/// As Keras starts a layer, and so the paper: uniform weights of Glorot's size, and no bias.
template <class Layer>
Layer glorot(const Layer& layer) {
  const Tensor weight = layer.weight();
  const Index fans = weight.elements() / weight.size(0) + weight.elements() / weight.size(1);
  const double bound = std::sqrt(6 / static_cast<double>(fans));
  layer.load_state_dict({{"weight", (2 * rand(weight.shape()) - 1) * bound}, {"bias", zeros(layer.bias().shape())}});
  return layer;
}

inline void add_dense_layers(nn::Sequential& network, Index inputs, const std::vector<Index>& widths, double dropout) {
  for (const Index width : widths)
    network.add(glorot(nn::Linear(std::exchange(inputs, width), width))).add(nn::ReLU()).add(nn::Dropout(dropout));
}

/// From pictures to features.
inline nn::Sequential pathway_layers(const Architecture& sizes, Index grid) {
  sizes.check();
  nn::Sequential network;
  Index inputs = 1;
  for (const Index outputs : std::span(sizes.channels).first(4)) {
    network.add(glorot(nn::Conv2d(std::exchange(inputs, outputs), outputs, 3, {.padding = 1})))
        .add(nn::MaxPool2d(2))
        .add(nn::ReLU());
  }
  network.add(glorot(nn::Conv2d(inputs, sizes.channels.back(), 2, {.stride = 3}))).add(nn::ReLU()).add(nn::Flatten());
  add_dense_layers(network, sizes.channels.back() * grid * grid, sizes.dense, sizes.dropout);
  return network;
}

/// From two pathways' features, side by side. Those were computed once, so their dropout comes here.
inline nn::Sequential shared_layers(const Architecture& sizes, Index features) {
  sizes.check();
  nn::Sequential network{nn::Dropout(sizes.dropout)};
  add_dense_layers(network, features, sizes.shared, sizes.dropout);
  return network;
}

/// One pathway with as many units in each layer as a two-pathway network has in all.
inline Architecture merged(Architecture sizes) {
  for (Index& width : sizes.channels) width *= 2;
  for (Index& width : sizes.dense) width *= 2;
  sizes.dense.insert(sizes.dense.end(), sizes.shared.begin(), sizes.shared.end());
  return sizes;
}

}  // namespace gestalt::binding
