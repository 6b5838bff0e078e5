// gestalt bind, on studies small enough to take seconds.

#include <gestalt/models/binding/study.hpp>

#include "shell.hpp"

namespace gestalt::binding {
namespace {

using file_tests::Shell;

const std::string tiny = " --scenes 48 --epochs 3 --batch-size 16 --dense 16 --shared 16 ";
const std::string tiny_study = "bind study --table 2 --runs 2 --map luminance,location" + tiny;

/// Each cell's file, less its time.
Json cells_in(const std::vector<std::filesystem::path>& folders) {
  Json all;
  for (const std::filesystem::path& folder : folders) {
    for (auto [path, result] : Study::load_results(folder)) {
      result.scores.seconds = 0;
      CHECK_FALSE(all.contains(result.cell.label()));
      all[result.cell.label()] = result;
    }
  }
  return all;
}

}  // namespace

TEST_CASE("shards, a study with a cell missing and a single cell all give the results of one run") {
  Shell shell;
  REQUIRE(shell.run(tiny_study + "--out whole") == 0);
  const Json whole = cells_in({shell.folder / "whole"});
  REQUIRE(whole.size() == 40);
  CHECK(is_empty(shell.folder / "whole/pathways"));

  REQUIRE(shell.script("parallel -q \"$gestalt\" " + tiny_study + "--threads 1 --shard {}/2 --out shard{} ::: 0 1") ==
          0);
  CHECK(cells_in({shell.folder / "shard0"}).size() == 20);
  CHECK(cells_in({shell.folder / "shard0", shell.folder / "shard1"}) == whole);
  REQUIRE(shell.run("bind report --out whole") == 0);
  REQUIRE(shell.run("bind report --study shard0 shard1 --out merged") == 0);
  for (const char* const file : {"runs.csv", "tables.csv"})
    CHECK(read_file(shell.folder / "merged" / file) == read_file(shell.folder / "whole" / file));
  CHECK(std::ranges::count(read_file(shell.folder / "whole/runs.csv"), '\n') == 41);
  CHECK_THAT(read_file(shell.folder / "whole/index.html"), ContainsSubstring("not the standard ones"));

  // As on another machine, which has a group's finished pathways but not their weights.
  remove(shell.folder / "whole/cells/2-pair-identity-location-by-luminance-run2.json");
  REQUIRE(shell.run(tiny_study + "--out whole") == 0);
  CHECK(cells_in({shell.folder / "whole"}) == whole);

  REQUIRE(shell.run("bind pair --attributes location identity --map luminance --table 2 --run 2 --out one" + tiny) ==
          0);
  for (const char* const key : {"test_accuracy", "curve"}) {
    CHECK(shell.result("one")[key] == whole["2-pair-identity-location-by-luminance-run2"]["scores"][key]);
    CHECK(shell.result("one")["pathways"][1]["scores"][key] ==
          whole["2-pathway-location-by-luminance-run2"]["scores"][key]);
  }
}

TEST_CASE("the Slurm script gives each task of its array a shard") {
  Shell shell;
  REQUIRE(shell.script(text("GESTALT=\"$gestalt\" SLURM_ARRAY_TASK_ID=3 SHARDS=12 "
                            "SLURM_CPUS_PER_TASK=1 bash '",
                            GESTALT_SOURCE_DIR, "/examples/binding.sbatch' --table 5 --out s", tiny)) == 0);
  const Json cells = cells_in({shell.folder / "s"});
  CHECK(cells.size() == 10);
  CHECK(cells.contains("5-pathway-identity-by-luminance-run1"));
}

TEST_CASE("the study goes beyond the paper on Table 4, and reports it") {
  Shell shell;
  REQUIRE(shell.run("bind study --table 4 --beyond --runs 1 --map location --out s" + tiny) == 0);
  CHECK(shell.result("s")["cells"] == 26);
  REQUIRE(shell.run("bind report --out s") == 0);
  for (const char* const title : {"4B with a softmax for each object</h2>", "4B against one pathway"})
    CHECK_THAT(read_file(shell.folder / "s/index.html"), ContainsSubstring(title));
}

TEST_CASE("a pathway takes other classes, objects and grids") {
  Shell shell;
  REQUIRE(shell.run("bind pathway --attribute orientation --map identity --classes dress,sneaker --objects 5 --grid 4 "
                    "--channels 8,8,12,12,4 --output per-object --out p" +
                    tiny) == 0);
  const Model model = load_model(shell.folder / "p/model.safetensors");
  CHECK(model.answers(zeros({1, 1, 188, 188}))[0][0].size() == 5);
  CHECK(shell.result("p")["settings"]["design"]["kinds"] == Json{"dress", "sneaker"});
}

TEST_CASE("bind names what is wrong, and loses nothing") {
  Shell shell;
  REQUIRE(shell.run("bind pathway --out p" + tiny) == 0);
  const std::string model = read_file(shell.folder / "p/model.safetensors");
  shell.check_refusal("bind pathway --map identity --out p" + tiny,
                      "already holds 1-pathway-identity-by-location-run1");
  shell.check_refusal("bind pathway --seed 4 --out p" + tiny, "seed = 0, but this run has 4");
  CHECK(read_file(shell.folder / "p/model.safetensors") == model);
  shell.check_refusal("bind pathway --map colour", "colour");
  shell.check_refusal("bind pathway --objects 10", "cannot put 10 objects into 9 cells");
  shell.check_refusal("bind pathway --table 3 --objects 5" + tiny, "differ in every attribute");
  shell.check_refusal("bind pathway --data nowhere", "found no train-images");
  shell.check_refusal("bind pair --attributes identity identity", "two different attributes");
  shell.check_refusal("bind pathway --scenes 500000", "a million objects");
  for (const char* const shard : {"2/2", "1", "0/0", "0/2x"})
    shell.check_refusal(text("bind study --shard ", shard), "I/N");
  shell.check_refusal("bind report --study none", "holds no study");

  const std::string study = "bind study --table 2 --runs 1 --map location --out s" + tiny;
  REQUIRE(shell.run(study) == 0);
  shell.check_refusal(study + "--dropout 0.5", "network/dropout = 0.3, but this run has 0.5");
  shell.folder.put("s/cells/2-pathway-identity-by-location-run1.json", "{\"format\": \"binding ce");
  shell.check_refusal(study, "is damaged");
  shell.folder.put("s/cells/2-pathway-identity-by-location-run1.json",
                   R"({"format": "binding cell", "format_version": 2})");
  shell.check_refusal("bind report --out s", "update Gestalt");
}

}  // namespace gestalt::binding
