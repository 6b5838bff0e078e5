#include "illusion_figures.hpp"
#include "robust_training.hpp"

#include <gestalt/data/folder.hpp>

#include <memory>

namespace gestalt::command {
namespace {

struct Figures {
  static inline const std::vector<std::string> all_parts{"kanizsa", "variants", "stimuli", "time-course",
                                                         "lesions", "channels", "rubin",   "limits"};

  Common common;
  std::vector<std::string> parts = all_parts;
  std::string data, networks = "out/networks";
  std::optional<ImageFolder> tiny_imagenet;

  const ImageFolder& objects() {
    if (!tiny_imagenet)
      tiny_imagenet = read_pictures(std::filesystem::path(data) / "tiny-imagenet-200", {.per_class = 320});
    return *tiny_imagenet;
  }

  /// A network that is not shipped. It is trained once, and kept.
  resnet::Classifier object_network(const std::string& name, const resnet::Recipe& recipe) {
    const std::filesystem::path folder = std::filesystem::path(networks) / name, model = folder / "model.safetensors";
    if (!exists(model)) {
      fmt::print(stderr, "training {}\n", folder.string());
      const ImageFolder& pictures = objects();
      create_directories(folder);
      train_into(folder, pictures, recipe);
    }
    resnet::Classifier classifier = resnet::load_classifier(model);
    require(classifier.training["recipe"] == Json(recipe), model.string(),
            ": was trained by another recipe; choose another folder with --networks");
    classifier.network.to(chosen_device);
    return classifier;
  }

  Json make(const IllusionFigures& figures, const std::string& part) {
    if (part == "kanizsa") return figures.kanizsa();
    if (part == "variants") return figures.variants();
    if (part == "stimuli") return figures.other_stimuli();
    if (part == "time-course") return figures.time_course();
    if (part == "lesions") return figures.lesions();
    if (part == "channels") return figures.channel_lesions();
    if (part == "rubin") {
      const ImageFolder faces =
          read_pictures(std::filesystem::path(data) / "lfwcrop_color", {.per_class = 60, .least_per_class = 5});
      return figures.rubin(object_network("objects-seed-1", {.seed = 1}),
                           illusion::FaceJudge(faces, objects(), common.seed, chosen_device));
    }
    std::map<double, resnet::Classifier> by_radius;
    for (const double radius : {0.0, 0.25, 0.75, 1.5, 3.0})
      by_radius.emplace(radius, object_network(text("radius-", radius), {.radius = radius, .epochs = 3}));
    return figures.limits(by_radius);
  }

  void run() {
    if (data.empty()) data = data_folder().string();
    const IllusionFigures figures(common.out, common.seed);
    common.start();
    Json result{{"parts", parts}};
    for (const std::string& part : parts) {
      fmt::print(stderr, "making {}\n", part);
      result[part] = make(figures, part);
    }
    common.finish("figures illusion", result, fmt::format("Wrote {}\n", common.out.string()));
  }
};

}  // namespace

void add_figures_illusion(CLI::App& figures) {
  CLI::App& command =
      *figures.add_subcommand("illusion", "Those of the illusion. rubin and limits need data sets, and train networks");
  const auto job = std::make_shared<Figures>();
  command.add_option("--parts", job->parts, "Which to make")
      ->check(CLI::IsMember(Figures::all_parts))
      ->default_str("all");
  command.add_option("--data", job->data, "The data folder, with tiny-imagenet-200 and lfwcrop_color");
  command.add_option("--networks", job->networks, "Folder for the networks that are trained on the way");
  job->common.add_to(command, "out/figures");
  command.callback([job] { job->run(); });
}

}  // namespace gestalt::command
