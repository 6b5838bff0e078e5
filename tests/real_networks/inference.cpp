// Usage: gestalt_inference NETWORK PRESET FOLDER
// Gestalt's side of inference.py. Runs 20 steps of one of the authors' presets on stimulus.npy, in that array's type,
// and writes percept.npy and the noise that it drew. The preset "target" is "kanizsa", but towards class 417.

#include <gestalt/io/npy.hpp>
#include <gestalt/models/illusion/inference.hpp>

namespace gs = gestalt;
namespace illusion = gestalt::illusion;

int main(int argc, char** argv) {
  gs::require(argc == 4, "usage: gestalt_inference NETWORK PRESET FOLDER");
  const std::string name = argv[2];
  const std::filesystem::path folder = argv[3];
  const gs::Tensor stimulus = gs::load_npy(folder / "stimulus.npy");
  const gs::resnet::Classifier classifier = gs::resnet::load_classifier(argv[1]).without_normalization();
  classifier.network.to(stimulus.dtype());

  const std::vector<illusion::Preset> presets = illusion::authors_presets();
  illusion::Preset preset = name == "target" ? presets[0] : *std::ranges::find(presets, name, &illusion::Preset::name);
  preset.settings.steps = 20;
  if (name == "target") preset.settings.objective = illusion::Objective::Target, preset.settings.target = 417;
  gs::save_npy(folder / "percept.npy",
               infer(illusion::pathway_of(classifier, preset.stage), stimulus, preset.settings, {0}));

  illusion::Noise noise({0});
  std::vector<gs::Tensor> draws;
  for (gs::Index i = 0; i <= preset.settings.steps; ++i) draws.push_back(noise.like(stimulus));
  gs::save_npy(folder / "noise.npy", gs::stack(draws));
}
