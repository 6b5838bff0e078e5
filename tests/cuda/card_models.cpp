// Each model from the same code on both devices: a step or two under the shim, and a short training on a card.

#include <gestalt/bench/workloads.hpp>
#include <gestalt/models/attention/attend.hpp>
#include <gestalt/models/illusion/stimuli/kanizsa.hpp>
#include <gestalt/models/resnet/robust.hpp>

#include "card.hpp"
#include "models/drawn_corpus.hpp"

namespace gestalt::tests {
namespace {

const std::filesystem::path shipped_weights = std::filesystem::path(GESTALT_SOURCE_DIR) / "weights";

/// Rounding differs, and training magnifies that. So the first loss must agree closely, and the rest on average.
void check_losses(const std::string& model, const std::function<std::vector<double>(Device)>& train_on) {
  const std::vector<double> expected = train_on(Device::Cpu), actual = train_on(cuda);
  REQUIRE(actual.size() == expected.size());
  const double apart = relative_error(tensor({std::ssize(actual)}, actual), tensor({std::ssize(expected)}, expected));
  std::printf("%s: %zu steps; loss %.5f to %.5f on the card, %.5f to %.5f on the CPU; %.1e apart\n", model.c_str(),
              actual.size(), actual.front(), actual.back(), expected.front(), expected.back(), apart);
  CHECK_THAT(actual[0], WithinRel(expected[0], 1e-4));
  CHECK(apart < 0.03);
}

}  // namespace

TEST_CASE("robust training on the card follows the CPU's losses") {
  const Index count = on_shim() ? 8 : 640, side = on_shim() ? 32 : 64;
  manual_seed(0);
  const Tensor labels = randint(3, {count});
  const Tensor pictures = 0.7 * rand({count, 3, side, side}) + 0.3 * reshape(one_hot(labels, 3), {count, 3, 1, 1});
  check_losses("robust", [&](Device device) {
    std::vector<double> losses;
    const ImageFolder folder{{"red", "green", "blue"}, tensor_dataset(pictures.to(device), labels), {}, {}};
    const auto classifier = resnet::train_robust(
        folder, {.epochs = on_shim() ? 1 : 2, .batch_size = on_shim() ? 4 : 32}, {},
        [&](const Progress& progress) { return losses.push_back(progress.loss), true; }, device);
    CHECK(classifier.value().network.device() == device);
    return losses;
  });
}

TEST_CASE("attention training on the card follows the CPU's losses", "[slow]") {
  // `paper` is the network of `published` under Muon, whose large products the shim has no time for.
  const std::string name = GENERATE(filter([](const std::string& model) { return !on_shim() || model != "paper"; },
                                           from_range(attention::model_names)));
  attention::Recipe recipe = attention::recipe_for(name);
  recipe.epochs = {1, 1};
  recipe.batch_size = on_shim() ? 10 : 64;
  recipe.validation_scenes = on_shim() ? 1 : 50;
  const attention::Corpus corpus = drawn_corpus(on_shim() ? 10 : 1280);
  check_losses(name, [&](Device device) {
    std::vector<double> losses;
    const auto note = [&](const std::string&, const Progress& progress) {
      losses.push_back(progress.loss);
      return !on_shim() || name == "published";  // one step of the others is all that the shim has time for
    };
    attention::train_model(corpus, recipe, {}, note, device);
    return losses;
  });
}

TEST_CASE("the binding study's pathway trains on the card as on the CPU") {
  check_losses("pathway", [](Device device) {
    manual_seed(0);
    const Tensor scenes = relu(randn({on_shim() ? 1 : 64, 1, 140, 140}) - 1).to(device);
    const nn::Sequential network = bench::pathway_step(scenes).network;
    const Tensor labels = randint(64, {scenes.size(0)});
    optim::Adam optimizer(network.parameters());
    std::vector<double> losses;
    for (int step = 0; step < (on_shim() ? 2 : 30); ++step) {
      optimizer.zero_grad();
      const Tensor loss = cross_entropy(network(scenes), labels);
      loss.backward();
      optimizer.step();
      losses.push_back(loss.item());
    }
    return losses;
  });
}

TEST_CASE("the shipped models see on the card what they see on the CPU") {
  const auto on_both = [](const nn::Module& network, const std::function<Tensor()>& run) {
    const Tensor expected = run();
    network.to(cuda);
    const Tensor actual = run();
    CHECK(actual.device() == Device::Cpu);
    return relative_error(actual, expected);
  };
  const resnet::Classifier classifier =
      resnet::classifier_format.load(shipped_weights / "objects.safetensors", resnet::described_classifier);
  illusion::Preset preset = illusion::our_preset("kanizsa");
  preset.settings.steps = on_shim() ? 1 : 5;
  const Tensor stimulus = stack({illusion::kanizsa().draw()});
  CHECK(on_both(classifier.network, [&] {
          return infer(illusion::pathway_of(classifier, preset.stage), stimulus, preset.settings, {0}) - stimulus;
        }) < 0.01);

  const Tensor pictures =
      make_scenes(attention::drawn_digits(20), attention::centred_pairs, 0, on_shim() ? 1 : 300, 0).pictures;
  for (const std::string name : {"paper", "wide"}) {
    const attention::Model model = attention::load_model(shipped_weights / "attention" / (name + ".safetensors"));
    CHECK(on_both(model.module(), [&] { return attend(model, pictures).selected; }) < 1e-4);
  }
}

TEST_CASE("the benchmark's workloads give float64's gradients on the card", "[large]") {
  for (const std::string& name : bench::workload_names()) {
    if (name == "pathway-step") continue;  // the same network as on noise
    const auto gradients = [&](Device device, DType dtype) {
      manual_seed(0);
      const bench::Step step = bench::prepare(name, 1, {}, device);
      step.network.to(dtype);
      const Tensor x = step.input.detach().to(dtype).requires_grad(step.input.tracks_grad()), y = step.network(x);
      std::vector<Tensor> all{reshape(y.detach(), {-1})};
      backward(y, {.error = randn(y.shape()).to(dtype)});
      std::vector<Tensor> leaves = step.network.parameters();
      leaves.push_back(x);
      for (const Tensor& leaf : leaves) {
        if (leaf.tracks_grad()) all.push_back(reshape(leaf.grad(), {-1}));
      }
      return std::pair(all[0], concatenate({all.begin() + 1, all.end()}));
    };
    const auto exact = gradients(cuda, float64), actual = gradients(cuda, float32),
               on_cpu = gradients(Device::Cpu, float32);
    const double output = relative_error(actual.first, exact.first),
                 gradient = relative_error(actual.second, exact.second);
    const double cpus = relative_error(on_cpu.second, exact.second);
    std::printf("%s: output %.1e, gradients %.1e from float64; the CPU's gradients %.1e\n", name.c_str(), output,
                gradient, cpus);
    CHECK(output < 1e-5);
    CHECK(std::max(gradient, cpus) < 0.02);  // a ReLU or a pool that rounding tips over changes a whole path
  }
}

}  // namespace gestalt::tests
