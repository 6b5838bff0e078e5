#include <gestalt/io/npy.hpp>
#include <gestalt/io/picture.hpp>
#include <gestalt/models/resnet/classifier.hpp>

#include "close.hpp"
#include "shell.hpp"

namespace gestalt::tests {

TEST_CASE("classify gives PyTorch's logits for an array at its own size, and ranks them under the user's labels") {
  file_tests::Shell shell;
  const StateDict expected = load_weights(file_tests::fixture("checkpoints/expected.safetensors"));
  constexpr int copies = 70;  // more than one batch
  const Tensor logits = concatenate(std::vector(copies, expected.at("robust.logits")));
  save_npy(shell.folder / "x.npy", concatenate(std::vector(copies, expected.at("pictures"))));
  shell.folder.put("names", "a\r\nb\r\nc\r\nd\r\ne\r\nf\r\n\r\n");
  REQUIRE(shell.run(text("classify x.npy --labels names --top 9 --out c --network ",
                         file_tests::fixture("checkpoints/robust.ckpt"))) == 0);
  CHECK(relative_error(load_npy(shell.folder / "c/logits.npy"), logits) < 1e-5);

  const Json predictions = shell.result("c")["predictions"];
  REQUIRE((predictions.size() == 2 * copies && predictions.back().size() == 6));
  double last = 1;
  for (const Json& best : predictions.back()) {
    const Index number = best["class"];
    const double probability = best["probability"];
    CHECK(best["name"] == std::string(1, static_cast<char>('a' + number)));
    CHECK_THAT(probability, WithinAbs(softmax(logits).at({1, number}), 1e-5));
    CHECK(probability < std::exchange(last, probability));
  }
  CHECK_THAT(read_file(shell.folder / "stdout"), ContainsSubstring("130 more are in result.json"));
}

TEST_CASE("classify keeps the pictures of an array in order, whatever its layout") {
  file_tests::Shell shell;
  const resnet::Classifier objects = resnet::load_classifier(GESTALT_SOURCE_DIR "/weights/objects.safetensors");
  const Tensor grey = rand({131, 1, 12, 10}), colour = broadcast_to(grey, {131, 3, 12, 10});
  for (const Tensor& array : {colour, grey, permute(colour, {0, 2, 3, 1}).to(float64)}) {
    save_npy(shell.folder / "x", array);
    REQUIRE(shell.run("classify x --network objects --out c") == 0);
    CHECK(relative_error(load_npy(shell.folder / "c/logits.npy"), objects(colour)) < 1e-5);
  }
}

TEST_CASE("classify fits a picture to the network, and names the shipped networks' classes") {
  file_tests::Shell shell;
  const resnet::Classifier objects =
      resnet::load_classifier(GESTALT_SOURCE_DIR "/weights/objects-standard.safetensors");
  save_png(shell.folder / "wide.png", rand({3, 90, 150}));
  REQUIRE(shell.run("classify wide.png --network objects-standard --top 200 --out c") == 0);
  const Tensor fitted = fit_picture(load_picture(shell.folder / "wide.png"), 64);
  CHECK(relative_error(load_npy(shell.folder / "c/logits.npy"), objects(stack({fitted}))) < 1e-5);
  CHECK_THAT(read_file(shell.folder / "stdout"), ContainsSubstring("%  goldfish (0)") && !ContainsSubstring("%  n0"));
}

TEST_CASE("classify refuses bad input in one line that names the cause") {
  file_tests::Shell shell;
  save_npy(shell.folder / "x.npy", rand({1, 3, 8, 8}));
  save_npy(shell.folder / "five.npy", rand({2, 5, 8, 8}));
  save_npy(shell.folder / "none.npy", rand({0, 3, 8, 8}));
  save_npy(shell.folder / "levels.npy", full({2, 3, 8, 8}, 200));
  shell.folder.put("two", "a\nb\n");
  StateDict diverged = load_weights(file_tests::fixture("checkpoints/basic.safetensors"));
  diverged["fc.bias"] = full({6}, NAN);
  save_safetensors(shell.folder / "diverged", {diverged});
  for (const auto& [arguments, cause] : std::vector<std::pair<std::string, std::string>>{
           {"missing.png", "missing.png: cannot open"},
           {"two", "two: is not a PNG"},
           {"five.npy", "five.npy: needs shape H x W, 3 x H x W, H x W x 3 or N x 3 x H x W, got [2, 5, 8, 8]"},
           {"none.npy", "got [0, 3, 8, 8]"},
           {"levels.npy", "needs values from 0 to 1"},
           {"x.npy --size 32", "--size applies only to a picture"},
           {"x.npy --top 0", "--top"},
           {"x.npy --labels two", "two: has 2 lines, and the network has 200 classes"},
           {"x.npy --network resnet", "objects, objects-standard"},
           {"x.npy --network two", "two: is neither"},
           {"x.npy --network diverged", "diverged: gives logits that are NaN"}}) {
    shell.check_refusal("classify " + arguments, cause);
  }
}

}  // namespace gestalt::tests
