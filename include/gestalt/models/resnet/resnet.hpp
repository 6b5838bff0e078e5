#pragma once

// Residual networks (He et al. 2016) with torchvision's layers and names.

#include <gestalt/gestalt.hpp>

#include <cmath>
#include <optional>
#include <vector>

namespace gestalt::resnet {

struct Stage {
  Index width = 0;  // channels inside a block
  Index blocks = 0;
  Index stride = 0;
  Index outputs = 0;  // channels between bottleneck blocks, if not four times the width: a wide ResNet has fewer
};

struct Architecture {
  Index stem_channels = 64;
  Index stem_kernel = 7;  // of stride 2
  bool stem_pool = true;
  bool bottleneck = false;  // three convolutions a block, the last four times as wide
  std::vector<Stage> stages{};
  Index classes = 1000;

  Index outputs_of(const Stage& stage) const {
    if (!bottleneck) return stage.width;
    return stage.outputs != 0 ? stage.outputs : 4 * stage.width;
  }
};

inline Architecture resnet18() { return {.stages = {{64, 2, 1}, {128, 2, 2}, {256, 2, 2}, {512, 2, 2}}}; }

inline Architecture resnet50() {
  return {.bottleneck = true, .stages = {{64, 3, 1}, {128, 4, 2}, {256, 6, 2}, {512, 3, 2}}};
}

/// Three blocks for 64x64 pictures: small enough to train on a laptop.
inline Architecture small(Index classes) {
  return {.stem_channels = 32,
          .stem_kernel = 5,
          .stem_pool = false,
          .stages = {{64, 1, 2}, {128, 1, 2}, {256, 1, 2}},
          .classes = classes};
}

/// Keeps the image's size, but for the stride. The batch norm that follows makes a bias useless.
inline nn::Conv2d conv(Index inputs, Index outputs, Index kernel, Index stride = 1) {
  return nn::Conv2d(inputs, outputs, kernel, {.stride = stride, .padding = kernel / 2, .bias = false});
}

inline nn::Residual block(Index inputs, Index width, Index outputs, Index stride, bool bottleneck) {
  nn::Sequential branch;
  branch.add("conv1", bottleneck ? conv(inputs, width, 1) : conv(inputs, width, 3, stride));
  branch.add("bn1", nn::BatchNorm(width)).add("relu1", nn::ReLU());
  branch.add("conv2", conv(width, width, 3, bottleneck ? stride : 1)).add("bn2", nn::BatchNorm(width));
  if (bottleneck)
    branch.add("relu2", nn::ReLU()).add("conv3", conv(width, outputs, 1)).add("bn3", nn::BatchNorm(outputs));
  if (inputs == outputs && stride == 1) return nn::Residual(branch);
  return nn::Residual(branch, nn::Sequential{conv(inputs, outputs, 1, stride), nn::BatchNorm(outputs)});
}

/// Its stages are conv1, bn1, relu, maxpool (if any), layer1, layer2, ..., avgpool, flatten and fc.
inline nn::Sequential build(const Architecture& architecture) {
  Index channels = architecture.stem_channels;
  nn::Sequential network;
  network.add("conv1", conv(3, channels, architecture.stem_kernel, 2))
      .add("bn1", nn::BatchNorm(channels))
      .add("relu", nn::ReLU());
  if (architecture.stem_pool) network.add("maxpool", nn::MaxPool2d({.kernel = 3, .stride = 2, .padding = 1}));
  Index number = 0;
  for (const Stage& stage : architecture.stages) {
    const Index outputs = architecture.outputs_of(stage);
    nn::Sequential blocks;
    for (Index i = 0; i < stage.blocks; ++i) {
      blocks.add(block(channels, stage.width, outputs, i == 0 ? stage.stride : 1, architecture.bottleneck));
      channels = outputs;
    }
    network.add(text("layer", ++number), blocks);
  }
  network.add("avgpool", nn::GlobalAvgPool2d()).add("flatten", nn::Flatten());
  return network.add("fc", nn::Linear(channels, architecture.classes));
}

/// Redraws the convolutions as torchvision does: normal, with variance 2 / fan out.
inline void initialize_like_torchvision(const nn::Module& network) {
  for (const Tensor& weight : network.parameters()) {
    if (weight.rank() != 4) continue;
    const Index fan_out = weight.elements() / weight.size(1);
    weight.assign(randn(weight.shape()) * std::sqrt(2 / static_cast<double>(fan_out)));
  }
}

}  // namespace gestalt::resnet
