// ResNets from PyTorch. tests/fixtures/make_checkpoints.py writes the files, and what PyTorch makes of them.

#include <gestalt/models/resnet/classifier.hpp>

#include "close.hpp"
#include "files.hpp"

namespace gestalt::tests {
namespace {

std::filesystem::path published_file(const std::string& name) { return file_tests::fixture("checkpoints/" + name); }

void check_against_pytorch(const resnet::Classifier& classifier, const std::string& name) {
  CAPTURE(name);
  const StateDict expected = load_weights(published_file("expected.safetensors"));
  const Tensor pictures = expected.at("pictures").requires_grad(), logits = classifier(pictures);
  CHECK(relative_error(logits, expected.at(name + ".logits")) < 1e-5);
  CHECK(relative_error(grad(sum(logits * logits), {pictures})[0], expected.at(name + ".gradient")) < 1e-4);
}

StateDict with_prefix(const std::string& prefix, const StateDict& weights) {
  StateDict renamed;
  for (const auto& [name, tensor] : weights) renamed[prefix + name] = tensor;
  return renamed;
}

StateDict merged(StateDict first, StateDict second) {
  first.merge(second);
  return first;
}

/// A narrow ResNet-18, and a place to save changed copies of it.
struct BasicWeights {
  StateDict weights = load_weights(published_file("basic.safetensors"));
  file_tests::ScratchFolder folder;

  std::filesystem::path saved(const StateDict& tensors) const {
    save_safetensors(folder / "network.pth", {tensors});
    return folder / "network.pth";
  }

  StateDict without(const std::string& part) const {
    StateDict rest = weights;
    std::erase_if(rest, [&](const auto& entry) { return entry.first.find(part) != std::string::npos; });
    return rest;
  }

  void check_refused(const StateDict& tensors, const std::string& cause) const {
    file_tests::check_refused(resnet::load_classifier, saved(tensors), cause);
  }
};

}  // namespace

TEST_CASE("published networks give PyTorch's logits and input gradients") {
  const Random before = default_random();
  const resnet::Classifier basic = resnet::load_classifier(published_file("basic.safetensors"));
  CHECK(default_random().draws == before.draws);
  CHECK((basic.picture_size == 224 && basic.classes.size() == 6 && !basic.from_robustness_library));
  CHECK((!basic.network.training() && !basic.network.parameters()[0].tracks_grad()));
  check_against_pytorch(basic, "basic");
  check_against_pytorch(resnet::load_classifier(published_file("wide.pt")), "wide");

  const resnet::Classifier robust = resnet::load_classifier(published_file("robust.ckpt"));
  CHECK(robust.from_robustness_library);
  check_against_pytorch(robust.without_normalization(), "plain");
  check_against_pytorch(robust, "robust");
}

TEST_CASE("a published network survives Gestalt's own format") {
  const file_tests::ScratchFolder folder;
  save_classifier(folder / "wide", resnet::load_classifier(published_file("wide.pt")));
  save_classifier(folder / "robust", resnet::load_classifier(published_file("robust.ckpt")));
  check_against_pytorch(resnet::load_classifier(folder / "wide"), "wide");
  check_against_pytorch(resnet::load_classifier(folder / "robust"), "robust");
  CHECK(resnet::load_classifier(folder / "robust").from_robustness_library);
}

TEST_CASE("a shipped network's one mean and deviation serve all channels") {
  const resnet::Classifier objects = resnet::load_classifier(GESTALT_SOURCE_DIR "/weights/objects.safetensors");
  const Tensor pictures = rand({2, 3, 8, 8});
  CHECK(same_bits(objects.normalize(pictures), (pictures - 0.45) / 0.25));
}

TEST_CASE("prefixes, other types and missing counters change nothing") {
  const BasicWeights basic;
  const auto check = [&](const StateDict& tensors) {
    check_against_pytorch(resnet::load_classifier(basic.saved(tensors)), "basic");
  };
  for (const std::string prefix : {"module.", "model.", "module.model.", "_orig_mod.", "backbone."}) {
    CAPTURE(prefix);
    check(with_prefix(prefix, basic.weights));
  }
  check(basic.without("num_batches_tracked"));
  check(merged(with_prefix("model/", basic.weights), with_prefix("ema/", basic.without("fc."))));
  StateDict doubles = basic.weights;
  for (auto& entry : doubles) entry.second = entry.second.to(float64);
  check(doubles);
}

TEST_CASE("every weight is named when it is missing or misshapen") {
  const BasicWeights basic;
  for (const auto& [name, weight] : basic.weights) {
    if (name.ends_with("num_batches_tracked")) continue;
    StateDict changed = basic.weights;
    changed.erase(name);
    basic.check_refused(changed, "'" + name + "' is missing");
    Shape taller = weight.shape();
    ++taller[0];
    changed[name] = zeros(taller);
    basic.check_refused(changed, "'" + name + "'");
  }
}

TEST_CASE("a file that is not quite one ResNet is refused by name and cause") {
  const BasicWeights basic;
  const StateDict wrapped = with_prefix("module.model.", basic.weights);
  const auto with = [](const StateDict& weights, const std::string& name) {
    return merged(weights, {{name, ones({3})}});
  };
  basic.check_refused(with(basic.weights, "layer1.2.conv1.weight"), "'layer1.2.conv1.weight' has no place");
  basic.check_refused(with(wrapped, "module.head.bias"), "'module.head.bias' has no place");
  basic.check_refused(with(wrapped, "module.normalizer.new_mean"), "'normalizer.new_std' is missing");
  basic.check_refused(merged(with(wrapped, "module.normalizer.new_mean"), {{"module.normalizer.new_std", zeros({3})}}),
                      "above 0");
  basic.check_refused(basic.without("layer3.1."), "'layer3.1.bn1.bias' is missing");
  basic.check_refused(basic.without("layer4."), "'layer4.0.*' is missing");
  basic.check_refused(merged(with_prefix("student/", basic.weights), with_prefix("teacher/", basic.weights)),
                      "several ResNets, under 'student/' and 'teacher/'");
  basic.check_refused({{"features.0.weight", ones({3})}}, "holds no ResNet");
  const Tensor vast = zeros({1 << 20, 0});
  basic.check_refused(merged({{"layer4.0.bn1.weight", vast}, {"layer4.0.bn1.bias", vast}}, basic.weights),
                      "larger network than it holds");
}

TEST_CASE("the published architectures are recognised from their weights") {
  const nn::SkipInitialization skip;  // only the shapes count, so the memory is never touched
  const auto depth = GENERATE(Shape{2, 2, 2, 2}, Shape{3, 4, 6, 3}, Shape{3, 4, 23, 3}, Shape{3, 8, 36, 3});
  const Index widening = GENERATE(0, 1, 2, 3);  // 0: basic blocks
  resnet::Architecture built{.stem_channels = 4, .bottleneck = widening > 0, .classes = 7};
  for (Index i = 0; i < 4; ++i) {
    built.stages.push_back(
        {(4 << i) * std::max<Index>(widening, 1), depth[i], i == 0 ? 1 : 2, widening > 0 ? 16 << i : 0});
  }
  CHECK(Json(resnet::recognize(resnet::build(built).state_dict())) == Json(built));
}

TEST_CASE("ImageNet's names replace WordNet ids and a thousand numbers, and nothing else") {
  const auto imagenet = resnet::load_labels(GESTALT_SOURCE_DIR "/weights/imagenet-classes.txt");
  const auto names = resnet::readable_classes(resnet::numbered_classes(1000), imagenet);
  CHECK((names[0] == "tench" && names[207] == "golden retriever" && names[999] == "toilet tissue"));
  CHECK(resnet::readable_classes({"n01443537", "1", "cat"}, imagenet) ==
        std::vector<std::string>{"goldfish", "1", "cat"});
}

}  // namespace gestalt::tests
