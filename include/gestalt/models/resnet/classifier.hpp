#pragma once

// A residual network with all that is needed to use it on pictures, and its file.

#include <gestalt/io/format.hpp>
#include <gestalt/models/resnet/resnet.hpp>

#include <filesystem>
#include <functional>
#include <string>
#include <utility>
#include <vector>

namespace gestalt::resnet {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Stage, width, blocks, stride)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Architecture, stem_channels, stem_kernel, stem_pool, bottleneck, stages, classes)

struct Classifier {
  Architecture architecture;
  std::vector<std::string> classes;
  /// The side of the pictures that it was trained on.
  Index picture_size = 64;
  /// The network sees (pixel - mean) / deviation.
  double mean = 0.45, deviation = 0.25;
  /// How it was trained and how well it did, for the record.
  Json training = Json::object();
  nn::Sequential network = build(architecture);

  Tensor normalize(const Tensor& pictures) const { return (pictures - mean) / deviation; }

  /// Logits, from pictures of shape [batch, 3, H, W] in 0 to 1.
  Tensor operator()(const Tensor& pictures) const { return network(normalize(pictures)); }

  /// The same, but only as far as one stage, such as "layer2".
  std::function<Tensor(const Tensor&)> up_to(const std::string& stage) const {
    return [whole = *this, part = network.up_to(stage)](const Tensor& pictures) {
      return part(whole.normalize(pictures));
    };
  }
};

inline constexpr Format classifier_format{"classifier", 1};

inline void save_classifier(const std::filesystem::path& path, const Classifier& classifier,
                            FloatFormat floats = FloatFormat::Exact) {
  const Json description{{"architecture", classifier.architecture}, {"classes", classifier.classes},
                         {"picture_size", classifier.picture_size}, {"mean", classifier.mean},
                         {"deviation", classifier.deviation},       {"training", classifier.training}};
  classifier_format.save(path, classifier.network.state_dict(), description, floats);
}

/// A description must not make us build a network far larger than the file that holds it.
inline void require_plausible(const Architecture& architecture, const StateDict& tensors) {
  double stored = 0;
  for (const auto& entry : tensors) stored += static_cast<double>(entry.second.elements());
  const auto number = [](Index size) {
    require(1 <= size && size <= 1 << 20, "describes a network with a size of ", size);
    return static_cast<double>(size);
  };
  double channels = number(architecture.stem_channels), blocks = 0;
  double least = channels * number(architecture.stem_kernel) * number(architecture.stem_kernel);
  for (const Stage& stage : architecture.stages) {
    number(stage.stride);
    blocks += number(stage.blocks);
    least += number(stage.width) * (channels + 9 * number(stage.width) * number(stage.blocks));
    channels = number(stage.width);
  }
  least += channels * number(architecture.classes);
  require(least <= stored && blocks <= static_cast<double>(tensors.size()), "describes a larger network than it holds");
}

/// The network comes frozen, in evaluation mode.
inline Classifier load_classifier(const std::filesystem::path& path) {
  return classifier_format.load(path, [](const StateDict& tensors, const Json& description) {
    const auto architecture = description.at("architecture").get<Architecture>();
    require_plausible(architecture, tensors);
    const Random callers_random = default_random();  // building draws initial weights
    Classifier classifier{architecture,           description.at("classes"),   description.at("picture_size"),
                          description.at("mean"), description.at("deviation"), description.at("training")};
    default_random() = callers_random;
    require(std::ssize(classifier.classes) == architecture.classes && classifier.deviation > 0 &&
                classifier.picture_size > 0,
            "has a description that contradicts itself");
    classifier.network.load_state_dict(tensors);
    classifier.network.eval();
    classifier.network.requires_grad(false);
    return classifier;
  });
}

}  // namespace gestalt::resnet
