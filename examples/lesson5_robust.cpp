// Lesson 5: why a robust network's feedback looks like something. See docs/course/5-robust.md.

#include <gestalt/io/picture.hpp>
#include <gestalt/models/illusion/stimuli/kanizsa.hpp>
#include <gestalt/models/resnet/attack.hpp>
#include <gestalt/pages/sheet.hpp>

#include <iostream>

namespace gs = gestalt;

int main() try {
  const gs::illusion::Experiment kanizsa = gs::illusion::kanizsa();
  const gs::Tensor picture = kanizsa.draw();
  std::vector<std::vector<gs::Tensor>> rows;
  for (const std::string name : {"objects-standard", "objects"}) {
    const auto network = gs::resnet::load_classifier(GESTALT_WEIGHTS_DIR "/" + name + ".safetensors");

    // What would make the network surer of its answer?
    const gs::Tensor x = gs::stack({picture}).requires_grad(), answer = gs::argmax(network(x));
    const gs::Tensor gradient = gs::grad(-gs::cross_entropy(network(x), answer), {x})[0];

    // How much harm can a change of length 1 do?
    const gs::Tensor attacked = gs::resnet::attack(std::cref(network), x, answer, {.radius = 1, .steps = 10});
    const double harm = (gs::cross_entropy(network(attacked), answer) - gs::cross_entropy(network(x), answer)).item();

    // And if the feedback may change the picture, again and again?
    const auto outcome = run(gs::illusion::pathway_of(network, "layer3"), picture, kanizsa.measure, {.steps = 40});

    std::cout << name << ": the attack adds " << harm << " to the loss; contour score " << outcome.score() << '\n';
    rows.push_back({picture, gs::pages::about_grey(gs::entry_of(gradient, 0)), outcome.percepts[outcome.median_run()]});
  }
  gs::save_png("lesson5.png", gs::pages::enlarged(gs::pages::contact_sheet(rows), 3));
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
