#pragma once

// A residual network with all that is needed to use it on pictures, and its files.

#include <gestalt/io/format.hpp>
#include <gestalt/io/weights.hpp>
#include <gestalt/models/resnet/labels.hpp>
#include <gestalt/models/resnet/published.hpp>
#include <gestalt/models/resnet/resnet.hpp>

#include <array>
#include <cmath>
#include <filesystem>
#include <functional>
#include <string>
#include <utility>
#include <vector>

namespace gestalt::resnet {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Stage, width, blocks, stride, outputs)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Architecture, stem_channels, stem_kernel, stem_pool, bottleneck, stages, classes)

/// A number for each of red, green and blue. One number stands for all three, in a file too.
struct PerChannel {
  std::array<double, 3> values;

  constexpr PerChannel(double all = 0) : values{all, all, all} {}  // NOLINT(google-explicit-constructor)
  constexpr PerChannel(double red, double green, double blue) : values{red, green, blue} {}
  friend bool operator==(const PerChannel&, const PerChannel&) = default;

  bool is_uniform() const { return *this == PerChannel(values[0]); }
  Tensor as_tensor(DType dtype) const { return tensor({3, 1, 1}, {values[0], values[1], values[2]}, dtype); }

  friend void to_json(Json& json, const PerChannel& own) {
    json = own.is_uniform() ? Json(own.values[0]) : Json(own.values);
  }
  friend void from_json(const Json& json, PerChannel& own) {
    own = json.is_array() && json.size() == 3 ? PerChannel(json[0], json[1], json[2]) : PerChannel(json.get<double>());
  }
};

inline constexpr PerChannel imagenet_mean{0.485, 0.456, 0.406}, imagenet_deviation{0.229, 0.224, 0.225};

struct Classifier {
  Architecture architecture;
  std::vector<std::string> classes;
  /// The side of the pictures that it was trained on.
  Index picture_size = 64;
  /// The network sees (pixel - mean) / deviation.
  PerChannel mean = 0.45, deviation = 0.25;
  /// How it was trained and how well it did, for the record.
  Json training = Json::object();
  nn::Sequential network = build(architecture);
  /// Whether its file had the layout of MadryLab's `robustness` library, with that library's normaliser.
  bool from_robustness_library = false;

  /// Also brings them to the network's device.
  Tensor normalize(const Tensor& given) const {
    const Tensor pictures = given.to(network.device());
    if (mean.is_uniform() && deviation.is_uniform()) return (pictures - mean.values[0]) / deviation.values[0];
    return (pictures - mean.as_tensor(pictures.dtype())) / deviation.as_tensor(pictures.dtype());
  }

  /// The same weights, shared, but the network sees the pixels as they are.
  Classifier without_normalization() const {
    Classifier plain = *this;
    plain.mean = 0;
    plain.deviation = 1;
    return plain;
  }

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
  const Json description{{"architecture", classifier.architecture},
                         {"classes", classifier.classes},
                         {"picture_size", classifier.picture_size},
                         {"mean", classifier.mean},
                         {"deviation", classifier.deviation},
                         {"training", classifier.training},
                         {"from_robustness_library", classifier.from_robustness_library}};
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
    const double width = number(stage.width), outputs = number(architecture.outputs_of(stage));
    least += width * (channels + 9 * width * number(stage.blocks));
    if (architecture.bottleneck)
      least += outputs * (width * number(stage.blocks) + (channels == outputs ? 0 : channels));
    channels = outputs;
  }
  least += channels * number(architecture.classes);
  const double leeway = 1 << 24;  // a file that only lacks some weights gets as far as being told which
  require(least <= 2 * stored + leeway && blocks <= static_cast<double>(tensors.size()),
          "describes a larger network than it holds");
}

/// A frozen network in evaluation mode that takes over the memory of `weights`.
inline nn::Sequential build_with(const Architecture& architecture, StateDict weights) {
  require_plausible(architecture, weights);
  const nn::SkipInitialization skip;
  nn::Sequential network = build(architecture);
  nn::use_feedback_of(network, weights);
  const StateDict own = network.state_dict();
  for (const auto& [name, tensor] : own) {
    if (name.ends_with(".num_batches_tracked")) weights.emplace(name, tensor);  // older files have no such counter
  }
  check_state(own, weights);
  for (const auto& [name, tensor] : own) tensor.rebind(weights.at(name).to(tensor.dtype()));
  network.eval();
  network.requires_grad(false);
  return network;
}

inline bool can_normalize(const Classifier& classifier) {
  return std::ranges::all_of(classifier.mean.values, [](double x) { return std::isfinite(x); }) &&
         std::ranges::all_of(classifier.deviation.values, [](double x) { return std::isfinite(x) && x > 0; });
}

/// From a file of save_classifier.
inline Classifier described_classifier(const StateDict& weights, const Json& description) {
  const auto architecture = description.at("architecture").get<Architecture>();
  Classifier classifier{.architecture = architecture,
                        .classes = description.at("classes"),
                        .picture_size = description.at("picture_size"),
                        .mean = description.at("mean").get<PerChannel>(),
                        .deviation = description.at("deviation").get<PerChannel>(),
                        .training = description.at("training"),
                        .network = build_with(architecture, weights),
                        .from_robustness_library = description.value("from_robustness_library", false)};
  require(std::ssize(classifier.classes) == architecture.classes && can_normalize(classifier) &&
              classifier.picture_size > 0,
          "has a description that contradicts itself");
  return classifier;
}

/// Removes one of a normaliser's tensors from the weights.
inline PerChannel take_channels(StateDict& weights, const std::string& name) {
  const auto entry = weights.extract(name);
  require(!entry.empty(), "'", name, "' is missing");
  const Tensor& stored = entry.mapped();
  require(stored.elements() == 1 || stored.elements() == 3, "'", name, "' needs 1 or 3 numbers, got shape ",
          stored.shape());
  const std::vector<double> values = stored.to_vector<double>();
  return values.size() == 1 ? PerChannel(values[0]) : PerChannel(values[0], values[1], values[2]);
}

/// From weights with torchvision's names, and perhaps the normaliser of the `robustness` library.
inline Classifier published_classifier(StateDict weights) {
  const std::string mean_name = "normalizer.new_mean", deviation_name = "normalizer.new_std";
  const bool has_normalizer = weights.contains(mean_name) || weights.contains(deviation_name);
  const PerChannel mean = has_normalizer ? take_channels(weights, mean_name) : imagenet_mean;
  const PerChannel deviation = has_normalizer ? take_channels(weights, deviation_name) : imagenet_deviation;
  const Architecture architecture = recognize(weights);
  Classifier classifier{.architecture = architecture,
                        .classes = {},
                        .picture_size = 224,
                        .mean = mean,
                        .deviation = deviation,
                        .network = build_with(architecture, std::move(weights)),
                        .from_robustness_library = has_normalizer};
  classifier.classes = numbered_classes(architecture.classes);  // now that the number has proved plausible
  require(can_normalize(classifier), "needs a finite '", mean_name, "' and a '", deviation_name, "' above 0");
  return classifier;
}

/// Reads a file of save_classifier, or a ResNet from PyTorch as safetensors or from torch.save. The content decides,
/// not the name. The network comes frozen, in evaluation mode and float32.
inline Classifier load_classifier(const std::filesystem::path& path) {
  const WeightFile file(path);
  if (file.metadata().contains("gestalt.kind")) return classifier_format.load(path, described_classifier);
  StateDict weights = file.load(detail::naming_file(path, [&] { return published::select_network(file.tensors()); }));
  return detail::naming_file(path, [&] { return published_classifier(std::move(weights)); });
}

}  // namespace gestalt::resnet
