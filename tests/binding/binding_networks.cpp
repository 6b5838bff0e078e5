// Readouts, pathways and pairs.

#include <gestalt/models/binding/study.hpp>

#include "close.hpp"
#include "fashion.hpp"
#include "files.hpp"

namespace gestalt::binding {
namespace {

/// The second and third tie on luminance.
const Scene tied_scene{{{2, 3, 0, 4}, 0}, {{1, 0, 2, 8}, 0}, {{0, 0, 1, 6}, 0}};

Readout per_object(const Question& question) { return {question, Output::PerObject, 3, {{0}, {1}, {2}}}; }

}  // namespace

TEST_CASE("a joint readout has an output for each training answer, and takes only the drawn order of ties") {
  const Scene other{{{3, 2, 0, 0}, 0}, {{3, 1, 0, 1}, 0}, {{3, 0, 0, 2}, 0}};
  const std::vector<Scene> scenes{other, tied_scene, other};
  const Readout readout = Readout::for_scenes({{Identity}, Luminance}, Output::Joint, scenes);
  CHECK(readout.choices() == std::vector<Answer>{{1, 0, 2}, {3, 3, 3}});
  const Tensor logits = tensor({3, 2}, {0, 1, 2, 0, 0, 0});
  CHECK(readout.answers(logits)[1] == Answer{1, 0, 2});
  CHECK(readout.loss(logits, scenes).item() ==
        Approx((std::log1p(std::exp(-1)) + std::log1p(std::exp(-2)) + std::log(2)) / 3));
  CHECK(readout.is_right({1, 0, 2}, tied_scene));
  CHECK_FALSE(readout.is_right({0, 1, 2}, tied_scene));
}

TEST_CASE("a softmax for each object takes the best of the orders that the map allows") {
  const Readout mapped = per_object({{Identity}, Luminance}), set = per_object({{Identity}});
  CHECK(mapped.is_right({1, 0, 2}, tied_scene));
  CHECK(mapped.is_right({0, 1, 2}, tied_scene));
  CHECK_FALSE(mapped.is_right({2, 1, 0}, tied_scene));
  CHECK(set.is_right({2, 1, 0}, tied_scene));
  CHECK_FALSE(set.is_right({2, 1, 1}, tied_scene));
  manual_seed(0);
  for (int trial = 0; trial < 20; ++trial) {
    const Tensor logits = randn({1, 9});
    double least = 1e9, least_mapped = 1e9;
    Answer order{0, 1, 2};
    do {
      const double loss =
          cross_entropy(reshape(logits, {3, 3}), generate({3}, int64, [&](Index i) { return order[i]; })).item();
      least = std::min(least, loss);
      if (order[2] == 2) least_mapped = std::min(least_mapped, loss);
    } while (std::ranges::next_permutation(order).found);
    CHECK(set.loss(logits, {&tied_scene, 1}).item() == Approx(least));
    CHECK(mapped.loss(logits, {&tied_scene, 1}).item() == Approx(least_mapped));
  }
}

TEST_CASE("a world is split 4:1:1, and its novel scenes share no object with the others") {
  const World world = make_world(design_of_table(1), fashion(), 0);
  CHECK(world.training == Range{0, 4000});
  CHECK(world.validation == Range{4000, 5000});
  CHECK(world.test == Range{5000, 6000});
  REQUIRE(world.novel == Range{6000, std::ssize(world.scenes)});
  Index misplaced = 0;
  for (Index i = 0; i < world.novel.end; ++i) {
    for (const auto& [values, exemplar] : world.scenes[i]) {
      const bool fits = (exemplar >= known_objects) == world.novel.contains(i) &&
                        world.wardrobe[values[Identity]].at(exemplar).level() == values[Luminance];
      misplaced += fits ? 0 : 1;
    }
  }
  CHECK(misplaced == 0);
}

TEST_CASE("a pathway on scenes taken apart gives the gradients of float64 on whole pictures") {
  Design design = design_of_table(1);
  design.scenes = 12, design.grid = GENERATE(2, 3);
  const World world = make_world(design, fashion(), 0);
  manual_seed(1);
  const nn::Sequential body = pathway_layers({.dropout = 0}, design.grid);
  for (const Tensor& parameter : body.parameters()) parameter.assign(parameter + 0.02 * randn(parameter.shape()));
  const std::vector<Index> numbers{7, 0, 3, 13, 9};
  const Tensor features = Gallery(world).show(body, numbers), error = randn(features.shape());
  const std::vector<Tensor> actual = grad(features, body.parameters(), {.error = error});
  body.to(float64);
  const Tensor exact = body(world.pictures(numbers).to(float64));
  CHECK(tests::relative_error(features, exact) < 1e-5);
  const std::vector<Tensor> expected = grad(exact, body.parameters(), {.error = error.to(float64)});
  for (std::size_t i = 0; i < actual.size(); ++i) CHECK(tests::relative_error(actual[i], expected[i]) < 1e-4);
}

TEST_CASE("a pair learns to bind on frozen pathways, and its file gives the same answers") {
  const Output output = GENERATE(Output::Joint, Output::PerObject);
  const Table table({.design = {.kinds = {Trouser, Sandal}, .objects = 2, .grid = 2, .scenes = 480},
                     .network = {.dense = {64}, .shared = {64}, .dropout = 0.1},
                     .recipe = {.learning_rate = 0.003, .batch_size = 32, .most_epochs = 15}},
                    fashion());
  const Cell cell{1, Role::Pair, output, {Identity, Location}};
  Model model{table.settings(), {table.train(cell.pathway_for(Identity)), table.train(cell.pathway_for(Location))}};
  const Scores& location = model.parts[1].network.scores;
  CHECK(location.validation_accuracy == 1);
  CHECK(location.epochs == location.best_epoch);  // nothing could beat it
  const StateDict before = clone(model.parts[0].network.body.state_dict());
  model.parts.push_back(table.train(cell, {features_of(table.world(), model.parts[0].network.body),
                                           features_of(table.world(), model.parts[1].network.body)}));
  CHECK(tests::same_bits(before, model.parts[0].network.body.state_dict()));
  const Trained& pair = model.parts[2].network;
  CHECK(pair.scores.test_accuracy > 0.85);  // chance is 1 in 24

  const file_tests::ScratchFolder folder;
  model.samples = {{table.world().wardrobe[1][5]}};
  save_model(folder / "model", model);
  const Model loaded = load_model(folder / "model");
  CHECK(loaded.samples[0][0].pixels == model.samples[0][0].pixels);
  std::vector<Index> numbers(table.world().test.size());
  std::iota(numbers.begin(), numbers.end(), table.world().test.first);
  const std::vector<Answer> answers = loaded.answers(table.world().pictures(numbers)).back();
  const auto right = std::ranges::count_if(
      numbers, [&](Index i) { return pair.readout.is_right(answers[i - numbers[0]], table.world().scenes[i]); });
  CHECK(static_cast<double>(right) / 80 == pair.scores.test_accuracy);
}

}  // namespace gestalt::binding
