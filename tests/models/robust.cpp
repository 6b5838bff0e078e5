#include <gestalt/bench/profile.hpp>
#include <gestalt/models/resnet/robust.hpp>

#include <thread>

#include "close.hpp"
#include "files.hpp"

namespace gestalt::tests {

TEST_CASE("an attack stays within its radius and the pixels' range, and raises the loss") {
  manual_seed(0);
  const resnet::Classifier classifier{resnet::small(5), {}, 16};
  const nn::Frozen frozen(classifier.network);
  const Tensor pictures = rand({6, 3, 16, 16}), labels = randint(5, {6});
  double loss = cross_entropy(classifier(pictures), labels).item();
  for (const Index steps : {1, 10}) {
    const Tensor attacked = resnet::attack(classifier, pictures, labels, {2, steps});
    const Tensor distances = norm(attacked - pictures, {1, 2, 3});
    CHECK((min(distances).item() > 1.5 && max(distances).item() < 2.0001));
    CHECK((min(attacked).item() >= 0 && max(attacked).item() <= 1));
    const double higher = cross_entropy(classifier(attacked), labels).item();
    CHECK(higher > std::exchange(loss, higher));
  }
}

TEST_CASE("a saved classifier gives the same bits, and other files are refused") {
  const file_tests::ScratchFolder folder;
  const resnet::Classifier trained{resnet::small(2), {"a", "<b>"}, 16};
  const Tensor pictures = rand({4, 3, 16, 16});
  trained(pictures);  // moves the running statistics
  resnet::save_classifier(folder / "model", trained);
  const nn::Frozen frozen(trained.network);
  const resnet::Classifier loaded = resnet::load_classifier(folder / "model");
  CHECK(same_bits(loaded(pictures), trained(pictures)));
  CHECK(loaded.classes == trained.classes);
  Format{"checkpoint", 1}.save(folder / "other", {}, {});
  file_tests::check_refused(resnet::load_classifier, folder / "other", "is not a Gestalt classifier");
}

TEST_CASE("a classifier's file keeps its feedback rule") {
  const file_tests::ScratchFolder folder;
  const resnet::Classifier trained{resnet::small(2), {"a", "b"}, 16};
  use_feedback(trained.network, GENERATE(from_range(nn::all_feedback_rules)));
  resnet::save_classifier(folder / "model", trained);
  const nn::Frozen frozen(trained.network);
  const Tensor x = rand({2, 3, 16, 16}).requires_grad();
  CHECK(same_bits(grad(sum(resnet::load_classifier(folder / "model")(x)), {x})[0], grad(sum(trained(x)), {x})[0]));
}

TEST_CASE("a profile charges each layer with its own time, both ways") {
  const auto wait = [](const Tensor& x) {
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
    return x;
  };
  nn::Sequential network;
  network.add("up", nn::Function(wait)).add("down", nn::Sequential(nn::Function([&](const Tensor& x) {
                                              return on_error(x, wait);
                                            })));
  const auto times = bench::profile(network, [&] { network(ones({}).requires_grad()).backward(); }, 2);
  REQUIRE(times.size() == 4);
  CHECK((times[0].layer == "up" && times[0].forward >= 2 && times[0].backward == 0));
  CHECK((times[1].layer == "down" && times[1].backward == 0));
  CHECK((times[2].layer == "down.0" && times[2].backward >= 2));
}

}  // namespace gestalt::tests
