// The options of `gestalt illusion`, and `gestalt figures`.

#include <gestalt/io/npy.hpp>
#include <gestalt/io/picture.hpp>

#include "close.hpp"
#include "shell.hpp"
#include "shipped.hpp"

namespace gestalt::tests {

TEST_CASE("every drawn stimulus runs with its controls") {
  file_tests::Shell shell;
  for (const std::string name : {"rubin", "triangle", "ehrenstein", "neon", "cornsweet", "gratings", "texture"}) {
    CAPTURE(name);
    REQUIRE(shell.run(text("illusion ", name, " --steps 2 --seeds 2 --polarity light --out ", name)) == 0);
    const Json result = shell.result(name);
    CHECK(result["conditions"].size() >= 6);
    CHECK(result["conditions"].contains("faces") == (name == "rubin"));
    CHECK(load_npy(shell.folder / name / "percepts.npy").shape() ==
          Shape{static_cast<Index>(result["order"].size()), 2, 3, 64, 64});
    CHECK(read_file(shell.folder / name / "animation.webp").starts_with("RIFF"));
  }
}

TEST_CASE("a batch of pictures under several seeds gives what each gives alone") {
  file_tests::Shell shell;
  const Tensor pictures = rand({3, 3, 64, 64});
  save_npy(shell.folder / "all.npy", pictures);
  save_npy(shell.folder / "last.npy", slice(pictures, 0, 2, 3));
  REQUIRE(shell.run("illusion all.npy last.npy --steps 2 --seeds 2 --out all") == 0);
  REQUIRE(shell.run("illusion last.npy --steps 2 --seed 1 --out one") == 0);
  const Tensor all = load_npy(shell.folder / "all/percepts.npy");
  REQUIRE(all.shape() == Shape{4, 2, 3, 64, 64});
  CHECK(same_bits(slice(slice(all, 0, 2, 3), 1, 1, 2), load_npy(shell.folder / "one/percepts.npy")));
}

TEST_CASE("lines and regions are given in the file's own pixels") {
  file_tests::Shell shell;
  save_png(shell.folder / "large.png", rand({3, 128, 256}));
  REQUIRE(shell.run("illusion --line 20,40,60,40 --region 200,0,256,64 large.png --steps 3 --out o") == 0);
  const Tensor change = mean(load_npy(shell.folder / "o/percept.npy") - load_npy(shell.folder / "o/stimulus.npy"), {0});
  const auto box = [&](Index top, Index bottom, Index left, Index right) {
    return mean(slice(slice(change, 0, top, bottom), 1, left, right)).item();
  };
  const std::vector<double> places = shell.result("o")["conditions"]["large.png"]["places"];
  CHECK_THAT(places.at(0), WithinAbs(box(20, 22, 10, 30) - box(18, 20, 10, 30), 1e-6));
  CHECK_THAT(places.at(1), WithinAbs(box(0, 32, 100, 128), 1e-6));
}

TEST_CASE("any layer can be recorded at every step, and its feedback cut") {
  file_tests::Shell shell;
  REQUIRE(shell.run("illusion kanizsa --steps 4 --seeds 2 --controls false --record pixels --record layer2 --out o") ==
          0);
  const Tensor pixels = load_npy(shell.folder / "o/activity-pixels.npy");
  REQUIRE(pixels.shape() == Shape{5, 3, 64, 64});
  CHECK(same_bits(slice(pixels, 0, 4, 5), stack({load_npy(shell.folder / "o/percept.npy")})));
  CHECK(relative_error(load_npy(shell.folder / "o/activity-layer2.npy"), shipped("objects").up_to("layer2")(pixels)) <
        1e-4);
  REQUIRE(shell.run("illusion --lesion layer1 0 kanizsa --steps 4 --diffusion 0 --controls false --out o") == 0);
  CHECK(same_bits(load_npy(shell.folder / "o/percept.npy"), load_npy(shell.folder / "o/stimulus.npy")));
  CHECK(!exists(shell.folder / "o/activity-layer2.npy"));  // it belonged to the first run
}

TEST_CASE("the authors' networks get their presets, and options override them") {
  file_tests::Shell shell;
  resnet::Classifier theirs = shipped("objects");
  theirs.from_robustness_library = true;
  resnet::save_classifier(shell.folder / "theirs", theirs);
  const std::string quick = " --steps 2 --seeds 1 --controls false --out ";
  REQUIRE(shell.run("illusion neon --network theirs --diffusion 0.5" + quick + "a") == 0);
  const Json result = shell.result("a");
  CHECK((result["preset"] == "neon" && result["noise"] == 0.8 && result["diffusion"] == 0.5 &&
         result["normalize"] == false));
  REQUIRE(shell.run("illusion neon --network theirs --diffusion 0.5 --normalize true" + quick + "b") == 0);
  CHECK(!same_bits(load_npy(shell.folder / "a/percept.npy"), load_npy(shell.folder / "b/percept.npy")));
  REQUIRE(shell.run("illusion neon --target goldfish --state relu" + quick + "c") == 0);
  CHECK((shell.result("c")["preset"] == "ours" && shell.result("c")["stage"] == "fc" &&
         shell.result("c")["target"] == 0));
}

TEST_CASE("figures writes plots with their numbers") {
  file_tests::Shell shell;
  REQUIRE(shell.run("figures illusion --parts time-course --out f") == 0);
  CHECK_THAT(read_file(shell.folder / "f/units.svg"),
             ContainsSubstring("Tuned along the side") && !ContainsSubstring("nan"));
  CHECK(shell.result("f")["time-course"]["horizontal units"] > 0);
  CHECK(shell.run("figures illusion --parts rubin --data nowhere --out f") == 1);
  CHECK_THAT(shell.complaint, ContainsSubstring("gestalt data fetch"));
}

}  // namespace gestalt::tests
