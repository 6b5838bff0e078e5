// The attention networks: their training, their files, and what the shipped ones do.

#include <gestalt/models/attention/templates.hpp>

#include "close.hpp"
#include "handwriting.hpp"

namespace gestalt::tests {

namespace at = attention;

namespace {

at::Recipe short_recipe(const std::string& name, Index epochs) {
  at::Recipe recipe = at::recipe_for(name);
  recipe.epochs = {epochs, epochs};
  recipe.batch_size = 8;
  recipe.validation_scenes = 4;
  return recipe;
}

}  // namespace

TEST_CASE("the paper's selector is 138-500-500-128") {
  const StateDict state = at::PaperNetwork(false).state_dict();
  CHECK(state.at("selector.0.weight").shape() == Shape{500, 138});
  CHECK(state.at("selector.2.weight").shape() == Shape{500, 500});
  CHECK(state.at("selector.4.weight").shape() == Shape{128, 500});
}

TEST_CASE("a look's gradient matches finite differences") {
  manual_seed(1);
  const at::Look look(1);
  look.to(float64);
  const Tensor x = rand({2, 1, 16, 16}, float64), goals = tensor({2}, {3, 8}, int64);
  const auto loss = [&] {
    const at::Look::Seen seen = look.see(x);
    return sum(square(look.gain(seen, goals))) + sum(square(seen.support()));
  };
  const std::vector<Tensor> parameters = look.parameters(), gradients = grad(loss(), parameters);
  std::vector<Tensor> directions;
  double slope = 0;
  for (const Tensor& gradient : gradients)
    slope += sum(gradient * directions.emplace_back(randn(gradient.shape(), float64))).item();
  const auto after_step = [&](double step) {
    for (std::size_t i = 0; i < parameters.size(); ++i)
      parameters[i].assign(parameters[i].detach() + step * directions[i]);
    return loss().item();
  };
  const double above = after_step(1e-9), below = after_step(-2e-9);
  CHECK(std::abs((above - below) / 2e-9 / slope - 1) < 1e-4);
}

TEST_CASE("attention training resumes to the same bits, and learns nothing from the validation pairs") {
  const KeepSettings keep;
  const std::string name = GENERATE(from_range(at::model_names));
  CAPTURE(name);
  const file_tests::ScratchFolder folder;
  at::Corpus corpus = drawn_corpus(56);
  const at::Recipe recipe = short_recipe(name, 1);
  const StateDict unbroken = train_model(corpus, recipe).value().module().state_dict();

  set_thread_count(3);
  corpus.held_out = at::drawn_digits(20, 9);
  const auto stop_at_3 = [](const std::string&, const Progress& progress) { return progress.history.steps != 3; };
  for (int phase = 0; phase < 2; ++phase) CHECK(!train_model(corpus, recipe, folder.path(), stop_at_3));
  const at::Model model = train_model(corpus, recipe, folder.path(), stop_at_3).value();
  CHECK(same_bits(model.module().state_dict(), unbroken));

  save_model(folder / "model", model);
  const Tensor pictures = rand({3, 1, 30, 37});
  CHECK(same_bits(at::load_model(folder / "model")(pictures).selected, model(pictures).selected));
  CHECK_THROWS_WITH(at::load_model(folder / "checkpoint-1.safetensors"),
                    ContainsSubstring("but a training checkpoint"));
  corpus.training[7].glyph[400] = 0.123F;
  CHECK_THROWS_WITH(train_model(corpus, recipe, folder.path()), ContainsSubstring("checksum"));
}

TEST_CASE("a short training already selects better than no attention, and obeys its goal", "[slow]") {
  const std::string name = GENERATE("paper", "wide");
  CAPTURE(name);
  at::Recipe recipe = short_recipe(name, 8);
  recipe.batch_size = 32;
  recipe.lessons.shifted = false;
  const at::Digits digits = at::drawn_digits(50, 3);
  const at::Scores scores = score(train_model(drawn_corpus(640), recipe).value(), digits, at::centred_pairs, 100);
  CHECK(scores.selection_error < 0.8 * score(at::select_everything, digits, at::centred_pairs, 100).selection_error);
  CHECK(scores.wrong_goal_error > 1.3 * scores.selection_error);
}

TEST_CASE("the shipped attention models pick out digits that they never saw") {
  const at::Digits digits = at::drawn_digits(100);
  const at::Model paper = at::load_model(attention_weights("paper")), wide = at::load_model(attention_weights("wide"));
  for (const at::Model& model : {paper, wide}) {
    CHECK(file_size(attention_weights(model.name)) < 6'000'000);
    const at::Scores scores = score(model, digits, at::centred_pairs, 200);
    CHECK(scores.accuracy > 0.85);
    CHECK(scores.selection_error < 0.03);
    CHECK(scores.wrong_goal_error > 2.5 * scores.selection_error);
  }
  const auto large = [](at::Pose& pose, at::Dice&) { pose.scale = 1.4; };
  for (const at::ScenePlan& plan :
       {at::multi_mnist, {.side = 40, .deform = large}, {.digits = 3, .side = 90, .shift = 30}}) {
    CAPTURE(plan.side);
    CHECK(score(wide, digits, plan, 60).accuracy > 0.75);
    CHECK(score(paper, digits, plan, 60).accuracy < 0.5);
  }
  const at::Scenes scenes = make_scenes(digits, {.digits = 1, .side = 36, .shift = 4}, 0, 50, 0);
  CHECK(l1_loss(sigmoid(wide(scenes.pictures).support), one_hot(reshape(scenes.labels, {-1}), 10)).item() < 0.02);
  CHECK(max(wide(zeros({1, 1, 36, 36})).support).item() < 0);
}

TEST_CASE("a picture is attended to alike alone and in a batch, and at any thread count") {
  const KeepSettings keep;
  const at::Model model = at::load_model(attention_weights(GENERATE("paper", "wide")));
  const Tensor pictures = make_scenes(at::drawn_digits(70), at::multi_mnist, 0, 70, 0).pictures;
  set_thread_count(1);
  const Tensor selected = model(pictures).selected;
  CHECK(relative_error(model(slice(pictures, 0, 41, 42)).selected, slice(selected, 0, 41, 42)) < 1e-4);
  set_thread_count(3);
  CHECK(same_bits(model(pictures).selected, selected));
  CHECK_THROWS_WITH(model(zeros({2, 3, 8, 8})), ContainsSubstring("N x 1 x H x W"));
}

}  // namespace gestalt::tests
