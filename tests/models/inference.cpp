// The algorithm. tests/real_networks/inference.py compares it with PyTorch as well.

#include <gestalt/models/illusion/stimuli.hpp>

#include "close.hpp"
#include "shipped.hpp"

namespace gestalt::tests {
namespace {

Tensor small_square() { return stack({illusion::kanizsa(illusion::Figure::of_size(32)).draw()}); }

Tensor first_step(const illusion::Pathway& pathway, illusion::Settings settings = {}) {
  settings.steps = 1, settings.diffusion = 0;
  return infer(pathway, small_square(), settings, {3}) - pathway.state_of(small_square());
}

}  // namespace

TEST_CASE("each picture of a batch takes a step of the set length, uphill") {
  const Tensor grey = full({2, 3, 32, 32}, 0.5), gains = tensor({2, 1, 1, 1}, {1, 100});
  const illusion::Pathway pathway{[&](const Tensor& x) { return x * gains; }};
  const Tensor change = infer(pathway, grey, {.steps = 1, .step = 0.4, .diffusion = 0}, {7}) - grey;
  Random random{7};
  const Tensor noise = randn({3, 32, 32}, float32, random);
  CHECK(relative_error(change, broadcast_to(-0.2 * noise / norm(noise), grey.shape())) < 1e-4);
}

TEST_CASE("a batch of seeds gives what each seed gives alone") {
  const illusion::Pathway pathway = illusion::pathway_of(shipped("objects"), "layer2");
  const Tensor x = small_square(), both = infer(pathway, concatenate({x, x}), {.steps = 2}, {4, 5});
  CHECK(relative_error(slice(both, 0, 1, 2) - x, infer(pathway, x, {.steps = 2}, {5}) - x) < 0.01);
  CHECK(relative_error(slice(both, 0, 0, 1) - x, slice(both, 0, 1, 2) - x) > 0.5);
  CHECK_THROWS_WITH(infer(pathway, x, {}, {1, 2}), ContainsSubstring("one seed, or one for each"));
}

TEST_CASE("the confidence objective is the mean cross-entropy to the least likely tenth") {
  const Tensor first = concatenate({reshape(arange(20), {1, 20}), -reshape(arange(20), {1, 20})}),
               logits = randn({2, 20});
  const auto loss_to = [&](Index low, Index high) {
    return cross_entropy(logits, tensor({2}, std::vector<Index>{low, high}), {.reduction = Reduction::None});
  };
  CHECK(relative_error(illusion::confidence_objective(first)(logits), (loss_to(0, 19) + loss_to(1, 18)) / 2) < 1e-6);
}

TEST_CASE("the target objective makes the network see the target") {
  const resnet::Classifier objects = shipped("objects");
  const Tensor x = stack({illusion::kanizsa().draw()});
  const illusion::Settings settings{.objective = illusion::Objective::Target, .target = 23};
  REQUIRE(argmax(objects(x)).item() != 23);
  CHECK(argmax(objects(infer(illusion::pathway_of(objects, "fc"), x, settings, {0}))).item() == 23);
  CHECK_THROWS_WITH(infer(illusion::pathway_of(objects, "layer2"), x, settings, {0}),
                    ContainsSubstring("need the logits"));
}

TEST_CASE("no pixel leaves the radius") {
  const Tensor x = small_square();
  const Tensor percept = infer(illusion::pathway_of(shipped("objects"), "layer2"), x, {.radius = 0.05}, {0});
  CHECK_THAT(max(abs(percept - x)).item(), WithinAbs(0.05, 1e-6));
}

TEST_CASE("each picture stops once its objective has levelled off") {
  // The first picture's few pixels soon reach black or white; the second has further to go.
  const Tensor grey = full({2, 3, 16, 16}, 0.5);
  const Tensor seen = generate(grey.shape(), float32, [](Index i) { return i < 4 || i >= 768; });
  std::vector<Tensor> states;
  illusion::infer({[&](const Tensor& x) { return x * seen; }}, grey,
                  {.steps = 1000, .step = 1, .diffusion = 1e-4, .tolerance = 0.01}, {0},
                  [&](Index, const Tensor& state, const Tensor&) { states.push_back(state); });
  CHECK((40 < states.size() && states.size() < 1000));
  CHECK(same_bits(entry_of(states[35], 0), entry_of(states.back(), 0)));
  CHECK(!same_bits(entry_of(states[35], 1), entry_of(states.back(), 1)));
}

TEST_CASE("a lesion shortens the step, and a block's two paths add up to the whole") {
  const resnet::Classifier objects = shipped("objects");
  const auto with = [&](const std::string& layer, double gain) {
    illusion::Pathway pathway = illusion::pathway_of(objects, "layer3");
    pathway.lesions = {{objects.network, layer, full({}, gain)}};
    return first_step(pathway);
  };
  const Tensor intact = first_step(illusion::pathway_of(objects, "layer3"));
  for (const char* stage : {"relu", "layer1", "layer3"}) CHECK(relative_error(with(stage, 0.25), 0.25 * intact) < 1e-3);
  CHECK(norm(with("layer2", 0)).item() == 0);
  CHECK(relative_error(with("layer2.0.bn2", 0) + with("layer2.0.downsample", 0), intact) < 1e-3);
  CHECK(relative_error(with("layer2.0.bn2", 0), intact) > 0.1);
}

TEST_CASE("the state can be an early layer's activity") {
  const resnet::Classifier objects = shipped("objects");
  const illusion::Pathway early = illusion::pathway_of(objects, "layer3", "conv1");
  const Tensor x = small_square(), state = early.state_of(x);
  CHECK(relative_error(early.above(state), objects.up_to("layer3")(x)) < 1e-5);
  CHECK(relative_error(illusion::activity_of(objects, "layer1.0.conv2", state, "conv1"),
                       illusion::activity_of(objects, "layer1.0.conv2", x)) < 1e-5);

  // Passed on down, its step points the way that the pixels' own does.
  const Tensor down = early.at_pixels(first_step(early), x),
               direct = first_step(illusion::pathway_of(objects, "layer3"));
  CHECK(relative_error(down / norm(down), direct / norm(direct)) < 0.01);
  const Tensor other = 1 - x;
  CHECK(relative_error(early.state_of(early.pictures_of(early.state_of(other), x)), early.state_of(other)) < 0.05);

  const Tensor rectified = infer(illusion::pathway_of(objects, "layer3", "relu"), x, {.steps = 5}, {0});
  CHECK((min(rectified).item() == 0 && max(rectified).item() > 1));
  CHECK_THROWS_WITH(illusion::pathway_of(objects, "layer1", "layer1"), ContainsSubstring("below the stage"));
}

}  // namespace gestalt::tests
