// What users stored with any release opens whole. tests/fixtures/formats/N holds version N of each format: never
// change those files, and add a folder with each new version.

#include <gestalt/io/idx.hpp>
#include <gestalt/models/attention/model.hpp>
#include <gestalt/models/binding/study.hpp>
#include <gestalt/models/resnet/classifier.hpp>

#include "close.hpp"
#include "shell.hpp"

namespace gestalt::tests {
namespace {

/// A copy of one version's files, unpacked.
struct Stored : file_tests::Shell {
  explicit Stored(int version) {
    REQUIRE(script(text("cp -r ", file_tests::fixture(text("formats/", version)), "/. . && gunzip -r .")) == 0);
  }

  /// Checks that every tensor of the file has come into the network.
  void check_whole(const std::string& file, const nn::Module& network) const {
    CHECK(same_bits(network.state_dict(), load_weights(folder / file)));
  }
};

}  // namespace

TEST_CASE("models of version 1 open whole") {
  Stored stored(1);
  const resnet::Classifier classifier = resnet::load_classifier(stored.folder / "classifier.safetensors");
  stored.check_whole("classifier.safetensors", classifier.network);
  CHECK((classifier.classes == std::vector<std::string>{"dark", "light"} && classifier.picture_size == 16));
  CHECK(classifier.training["recipe"]["epochs"] == 8);
  CHECK(stored.run("classify photos/dark/0.pgm --network classifier.safetensors") == 0);

  const attention::Model attending = attention::load_model(stored.folder / "attention.safetensors");
  stored.check_whole("attention.safetensors", attending.module());
  CHECK((attending.name == "wide" && attending.training.contains("phases")));
  CHECK(stored.run("attend photos/dark/0.pgm --model attention.safetensors") == 0);

  const binding::Model pair = binding::load_model(stored.folder / "binding.safetensors");
  const StateDict tensors = load_weights(stored.folder / "binding.safetensors");
  REQUIRE((pair.parts.size() == 3 && pair.samples.size() == 4 && pair.settings.design.scenes == 48));
  for (int number = 0; const binding::Part& part : pair.parts) {
    for (const auto& [name, tensor] : part.network.whole().state_dict())
      CHECK(same_bits(tensor, tensors.at(text(number, '.', name))));
    ++number;
  }
}

TEST_CASE("a run that version 1 stopped goes on from its checkpoint") {
  Stored stored(1);
  const Json before =
      Json::parse(WeightFile(stored.folder / "stopped/checkpoint.safetensors").metadata().at("gestalt.description"));
  REQUIRE(stored.run("train robust photos --size 16 --epochs 8 --out stopped") == 0);
  CHECK_THAT(stored.complaint, !ContainsSubstring("epoch 1/8") && ContainsSubstring("epoch 8/8"));
  CHECK(stored.result("stopped")["epochs"][0] == before["history"]["epochs"][0]);
}

TEST_CASE("a study's cell and a result of version 1 are read whole") {
  Stored stored(1);
  const auto results = binding::Study::load_results(stored.folder / "study");
  REQUIRE(results.size() == 1);
  const Json now = results.begin()->second, then = Json::parse(read_file(results.begin()->first));
  for (const char* const key : {"cell", "settings", "scores", "processor"}) CHECK(now.at(key) == then.at(key));
  CHECK(stored.run("bind report --study study") == 0);

  // A later run in the folder clears the arrays that the result lists, and no others.
  const auto listed = stored.folder.put("attended/support.npy", ""), other = stored.folder.put("attended/own.npy", "");
  REQUIRE(stored.run("attend photos/dark/0.pgm --model paper --out attended") == 0);
  CHECK((!exists(listed) && exists(other)));
}

}  // namespace gestalt::tests
