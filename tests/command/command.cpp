// The command, run as a user runs it.

#include <gestalt/io/format.hpp>
#include <gestalt/io/npy.hpp>
#include <gestalt/io/picture.hpp>

#include "close.hpp"
#include "photos.hpp"
#include "shell.hpp"

namespace gestalt::tests {

using file_tests::Shell;

TEST_CASE("the demo leaves a page with all its pictures") {
  Shell shell;
  REQUIRE(shell.run("demo --out d --json") == 0);
  CHECK(Json::parse(read_file(shell.folder / "stdout")) == shell.result("d"));
  CHECK(shell.result("d")["score"] > 0.3);
  REQUIRE(shell.run(text("illusion kanizsa --seeds 1 --out one --seed ", shell.result("d")["shown_seed"])) == 0);
  CHECK(same_bits(load_npy(shell.folder / "one/percept.npy"), load_npy(shell.folder / "d/percept.npy")));
  const std::string page = read_file(shell.folder / "d/index.html");
  int pictures = 0;
  for (std::size_t at = page.find("src=\""); at != std::string::npos; at = page.find("src=\"", at), ++pictures) {
    at += 5;
    if (page.compare(at, 5, "data:") == 0) continue;
    const std::filesystem::path file = shell.folder / "d" / page.substr(at, page.find('"', at) - at);
    CHECK((file.extension() == ".webp" ? exists(file) : load_picture(file).shape() == Shape{3, 64, 64}));
  }
  CHECK(pictures > 150);
  CHECK(shell.result("d")["attention"][1]["scores"]["accuracy"] > 0.85);
  CHECK(shell.result("d")["binding"]["accuracy"] > 0.5);
}

TEST_CASE("a picture and an array give one percept, at any thread count, and a file's name stays text") {
  Shell shell;
  const Tensor levels = randint(256, {3, 64, 80}).to(float32) / 255;
  save_png(shell.folder / "<b> é.PNG", levels);
  save_npy(shell.folder / "last.npy", permute(levels, {1, 2, 0}).to(float64));
  REQUIRE(shell.run("illusion '<b> é.PNG' --steps 3 --out a --threads 1") == 0);
  REQUIRE(shell.run("illusion last.npy --steps 3 --out b --threads 3") == 0);
  const Tensor percept = load_npy(shell.folder / "a/percept.npy");
  CHECK(relative_error(load_npy(shell.folder / "a/stimulus.npy"), levels) < 1e-6);
  CHECK(relative_error(percept, levels) > 1e-3);
  CHECK(relative_error(percept, load_npy(shell.folder / "b/percept.npy")) < 1e-4);
  CHECK_THAT(read_file(shell.folder / "a/index.html"), !ContainsSubstring("<b>") && ContainsSubstring("&#60;b&#62; é"));
}

TEST_CASE("bad input ends with one line that names the cause") {
  Shell shell;
  shell.folder.put("notes.png", "not a picture");
  save_npy(shell.folder / "grey.npy", full({8, 8}, 0.5));
  save_npy(shell.folder / "large.npy", full({8, 8}, 200));
  for (const auto& [arguments, cause] : std::vector<std::pair<std::string, std::string>>{
           {"illusion missing.png", "missing.png: no such file"},
           {"illusion notes.png", "notes.png"},
           {"illusion large.npy", "needs values from 0 to 1"},
           {"illusion large.npy --support 0.5", "applies only to drawn figures"},
           {"illusion kanizsa --line 1,1,9,9", "applies only to your own"},
           {"illusion grey.npy --line 1,1,99,9", "outside the picture"},
           {"illusion neon --variant single", "no-colour"},
           {"illusion kanizsa --objective target", "--target CLASS"},
           {"illusion kanizsa --target unicorn", "no class is named"},
           {"illusion kanizsa --lesion layer3 0 --stage layer2", "no higher than 'layer2'"},
           {"illusion kanizsa --state layer1 --record relu", "above the state"},
           {"illusion grey.npy --line 1,1,5,5,7", "four numbers"},
           {"illusion gratings --spacing 4", "raise --spacing"},
           {"illusion rubin --support 0.5", "has no --support"},
           {"illusion kanizsa --record conv1 --steps 99999", "4 GiB"},
           {"illusion kanizsa --state fc", "'fc'"},
           {"illusion kanizsa --network notes.png", "notes.png"},
           {"illusion kanizsa --stage layer9", "layer3"},
           {"illusion kanizsa --support 2", "support ratio"},
           {"illusion kanizsa --steps -1", "steps"},
           {"train robust nowhere", "no such folder"},
           {"bench --workloads nothing", "dense-step"}}) {
    shell.check_refusal(arguments, cause);
  }
}

TEST_CASE("train robust learns a folder, and its model is never overwritten by another run") {
  Shell shell;
  put_photos(shell.folder);
  const std::string command = "train robust photos --size 16 --epochs 12 --batch-size 8 --radius 0.5 --out m";
  REQUIRE(shell.run(command + " --attack-steps 2") == 0);
  CHECK(shell.result("m")["test"]["clean"] == 1.0);
  CHECK(shell.result("m")["epochs"].back()["score"] == 1.0);  // under attack
  const std::string model = read_file(shell.folder / "m/model.safetensors");
  CHECK(shell.run(command + " --attack-steps 2") == 0);
  save_safetensors(shell.folder / "m/model.safetensors", {{{"another", ones({1})}}});
  CHECK(shell.run(command + " --attack-steps 2") == 1);
  CHECK_THAT(shell.complaint, ContainsSubstring("already holds a model"));
  shell.folder.put("m/model.safetensors", model);
  CHECK(shell.run(command) == 1);
  CHECK_THAT(shell.complaint, ContainsSubstring("attack_steps = 2"));
  save_png(shell.folder / "photos/0/0.png", zeros({3, 20, 24}));
  CHECK(shell.run(command + " --attack-steps 2") == 1);
  CHECK_THAT(shell.complaint, ContainsSubstring("checksum"));
  CHECK(read_file(shell.folder / "m/model.safetensors") == model);
  CHECK(shell.run("illusion kanizsa --network m/model.safetensors --size 32 --steps 2 --seeds 1 --out i") == 0);
  CHECK(load_npy(shell.folder / "i/percept.npy").shape() == Shape{3, 32, 32});
}

TEST_CASE("every command has an example in its help") {
  file_tests::Shell shell;
  std::vector<std::string> commands{""};
  for (std::size_t i = 0; i < commands.size(); ++i) {
    const std::string command = commands[i];
    REQUIRE(shell.run(command + "--help") == 0);
    const std::size_t list = std::min(shell.output.find("Subcommands:"), shell.output.find("SUBCOMMANDS:"));
    if (list == std::string::npos) {
      CHECK_THAT(shell.output, ContainsSubstring("Example: gestalt " + command));
      continue;
    }
    std::istringstream lines(shell.output.substr(list));
    for (std::string line; std::getline(lines, line);) {
      if (line.starts_with("  ") && line[2] != ' ') commands.push_back(command + line.substr(2, line.find(' ', 2) - 1));
    }
  }
  CHECK(commands.size() > 20);
  REQUIRE(shell.run("--version") == 0);
  CHECK_THAT(read_file(GESTALT_SOURCE_DIR "/CITATION.cff"), ContainsSubstring("\nversion: " + shell.output));
}

TEST_CASE("bench writes a time for each workload") {
  Shell shell;
  REQUIRE(shell.run("bench --workloads dense-step autoencoder-step --seconds 0 --profile --out b") == 0);
  CHECK(shell.result("b")["workloads"].size() == 2);
  CHECK(shell.result("b")["workloads"]["dense-step"]["ms"] > 0);
}

}  // namespace gestalt::tests
