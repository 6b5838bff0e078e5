// The pages of `explain`, in a headless Chromium.

#include <gestalt/explain/explain.hpp>
#include <gestalt/models/illusion/stimuli/kanizsa.hpp>
#include <gestalt/pages/plot.hpp>

#include <regex>

#include "close.hpp"
#include "photos.hpp"
#include "shell.hpp"
#include "shipped.hpp"

namespace gestalt::tests {
namespace {

/// The views as explain_driver.js finds them. The browser must have had nothing to complain of, and nothing to fetch.
Json in_browser(const std::filesystem::path& page) {
  const file_tests::ScratchFolder folder;
  const std::string driver = read_file(GESTALT_SOURCE_DIR "/tests/models/explain_driver.js");
  folder.put("page.html", text(read_file(page), "<script>", driver, "</script>"));
  REQUIRE(std::system(
              text("cd ", folder.path(), " && chromium --headless --no-sandbox --disable-gpu --user-data-dir=profile ",
                   "--disable-background-networking --host-resolver-rules='MAP * ~NOTFOUND' --enable-logging=stderr ",
                   "--virtual-time-budget=60000 --dump-dom page.html >dom 2>log")
                  .c_str()) == 0);
  CHECK_THAT(read_file(folder / "log"), !ContainsSubstring("CONSOLE"));
  const std::string dom = read_file(folder / "dom");
  const std::size_t start = dom.find(">FOUND");
  REQUIRE(start != std::string::npos);
  const Json found = Json::parse(dom.substr(start + 6, dom.find('<', start) - start - 6));
  CHECK(found["requests"] == 0);
  for (const Json& view : found["views"]) CHECK(view["unreachable"] == 0);
  return found["views"];
}

/// The page rounds to four digits.
void check_shown(const std::string& words, double value) {
  const std::string last = std::regex_replace(words.substr(words.rfind(' ') + 1), std::regex("−"), "-");
  CHECK_THAT(std::stod(last), WithinRel(value, 2e-3));
}

}  // namespace

TEST_CASE("the explain page's controls show the library's numbers") {
  file_tests::Shell shell;
  REQUIRE(shell.run("explain --out e") == 0);
  CHECK(file_size(shell.folder / "e/index.html") < 10'000'000);
  const Json views = in_browser(shell.folder / "e/index.html");

  // Worked out by hand: each layer's values, and then its weights or their gradient.
  const Json& small = views[0]["states"];
  CHECK(small["0 first"]["activity"] == Json{"1 2", "2 1 −1 1 0.5 −1 1 1 −1", "2 1 0", "2 0.5 1 2"});
  CHECK(small["0 first"]["error"] == Json{"−0.5 1.25", "0.5 1 0 0.5 1 1 2 0 0", "0.5 1 2", "1 2 1 0"});
  CHECK(small["0 last"]["activity"][0] == "1 2");
  CHECK(small["1 last"]["activity"][0] != "1 2");
  CHECK_THAT(views[0]["details"][1],
             ContainsSubstring("1 × 1 + 0.5 × 2 = 2") && ContainsSubstring("1 × 0.5 + (−1) × 1 + 1 × 0 = −0.5"));

  const Json& states = views[1]["states"];
  CHECK_THAT(views[1]["details"][1],
             ContainsSubstring("transposed convolution") && ContainsSubstring("[1, 32, 32, 32]"));
  CHECK(states["0,0,0 last"]["step"] == "Step 40 of 40");
  CHECK(states["0,0,0 last"]["seen"] != states["0,0,0 first"]["seen"]);
  CHECK(states["0,0,0 last"]["seen"] != states["0,0,3 last"]["seen"]);
  CHECK(shell.result("e")["scores"]["objects"]["The figure"] > 0.5);

  const std::vector<std::string> stages{"conv1", "bn1", "relu", "layer1", "layer2", "layer3"};
  const illusion::Experiment kanizsa = illusion::kanizsa();
  const std::uint64_t seed = shell.result("e")["seed"];
  for (const auto& [network, display, cut] :
       {std::array{0, 0, 0}, {1, 0, 0}, {0, 2, 0}, {0, 0, 1}, {0, 0, 5}, {1, 1, 6}}) {
    CAPTURE(network, display, cut);
    const resnet::Classifier classifier = shipped(network == 0 ? "objects" : "objects-standard");
    illusion::Pathway pathway = illusion::pathway_of(classifier, "layer3");
    if (cut > 0) pathway.lesions = {{classifier.network, stages[cut - 1], zeros({})}};
    const Tensor stimulus = stack({kanizsa.draw(kanizsa.displays[display].name)});
    const Tensor percept = infer(pathway, stimulus, {}, {seed});
    const Tensor reference = pathway.above(stimulus + 0.05 * illusion::Noise({seed}).like(stimulus));
    std::deque<nn::Probe> probes;
    for (const std::string& stage : stages) probes.emplace_back(classifier.network, stage);
    if (cut > 0) probes[cut - 1].cut_error();
    const Tensor objective = sum(square(pathway.above(percept) - reference));
    objective.backward();

    const Json& shown = states[text(network, ',', display, ',', cut, " last")];
    check_shown(shown["top"], objective.item());
    check_shown(shown["notes"][0],
                illusion::mean_of(kanizsa.measure.at_places(entry_of(stimulus, 0), entry_of(percept, 0))));
    for (std::size_t i = 0; i < stages.size(); ++i) {
      check_shown(shown["activity"][i + 1], norm(probes[i].activation()).item());
      const double error = norm(probes[i].error()).item();
      if (error > 0) check_shown(shown["error"][i + 1], error);
      CHECK((shown["error"][i + 1] == "no feedback") == (error == 0));
    }
  }
}

TEST_CASE("any network is explained as it is, and its names stay text") {
  struct Twice : nn::Module {
    nn::Linear shared = add_child("<b>&amp;<!--<script>", nn::Linear(20, 20));
    nn::Function own = add_child("own", nn::Function([](const Tensor& x) { return sin(x); }));
    nn::Dropout dropout = add_child("dropout", nn::Dropout());

    Tensor forward(const Tensor& x) const override { return x + dropout(shared(own(shared(x)))); }
  };
  manual_seed(0);
  const Twice network;
  use_feedback(network, nn::Feedback::Alignment);
  const StateDict before = clone(network.state_dict());
  const file_tests::ScratchFolder folder;
  const Tensor x = randn({2, 20});
  explain(folder / "page.html", network, x, [](const Tensor& y) { return sum(square(y)); });
  CHECK(same_bits(before, network.state_dict()));
  CHECK((network.training() && !network.shared.weight().grad().defined() && network.shared.taps().empty()));

  const Json view = in_browser(folder / "page.html")[1];
  CHECK(view["labels"].empty());  // the shortcut would pass any cut by
  REQUIRE(view["details"].size() == 5);
  CHECK_THAT(view["details"][3], ContainsSubstring("<b>&amp;<!--<script>: dense") && ContainsSubstring("δx = B"));
  CHECK_THAT(view["details"][2], ContainsSubstring("Its ops: sin."));
  network.eval();
  const Tensor loss = sum(square(network(x.requires_grad())));
  check_shown(view["states"][" first"]["top"], loss.item());
  check_shown(view["states"][" first"]["error"][0], norm(entry_of(grad(loss, {x})[0], 0)).item());
  CHECK_THROWS_WITH(explain(folder / "other.html", network, x, [](const Tensor& y) { return sum(y); }, {.steps = 101}),
                    ContainsSubstring("0 to 100 steps"));
  CHECK_THROWS_WITH(pages::Plot("", {pages::Panel{"bare", ""}}), ContainsSubstring("'bare' has no samples"));
  CHECK_THROWS_WITH(explain(folder / "other.html", network, x, [](const Tensor& y) { return y; }),
                    ContainsSubstring("one number"));
}

TEST_CASE("one's own pictures train a network, which is then explained") {
  file_tests::Shell shell;
  put_photos(shell.folder);
  REQUIRE(shell.script("'" GESTALT_EXAMPLES "/own_network' photos") == 0);
  CHECK(shell.output == "test accuracy 1\n");
  CHECK_THAT(in_browser(shell.folder / "explained.html")[1]["details"][2], ContainsSubstring("Its ops: leaky_relu."));

  REQUIRE(shell.run("train robust photos --size 32 --epochs 1 --feedback sign-symmetry --out net") == 0);
  REQUIRE(
      shell.run("explain photos/0/0.png photos/1/1.png --network net/model.safetensors --stage fc --steps 3 --out e") ==
      0);
  const Json view = in_browser(shell.folder / "e/index.html")[1];
  CHECK(view["labels"][2] == "photos/1/1.png");
  CHECK_THAT(view["details"].back(), ContainsSubstring("fc: dense") && ContainsSubstring("δx = B"));
  shell.check_refusal("explain --stage layer9 --out e", "layer9");
  shell.check_refusal("explain missing.png --out e", "missing.png");
}

}  // namespace gestalt::tests
