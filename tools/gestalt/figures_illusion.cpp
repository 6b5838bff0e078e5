#include "illusion_figures.hpp"
#include "object_networks.hpp"

#include <format>
#include <memory>
#include <print>

namespace gestalt::command {
namespace {

struct Figures {
  static inline const std::vector<std::string> all_parts{"kanizsa", "variants", "stimuli", "time-course",
                                                         "lesions", "channels", "rubin",   "limits"};

  Common common;
  std::vector<std::string> parts = all_parts;
  ObjectNetworks networks;

  Json make(const IllusionFigures& figures, const std::string& part) {
    if (part == "kanizsa") return figures.kanizsa();
    if (part == "variants") return figures.variants();
    if (part == "stimuli") return figures.other_stimuli();
    if (part == "time-course") return figures.time_course();
    if (part == "lesions") return figures.lesions();
    if (part == "channels") return figures.channel_lesions();
    if (part == "rubin") {
      const ImageFolder faces =
          read_pictures(networks.data() / "lfwcrop_color", {.per_class = 60, .least_per_class = 5});
      return figures.rubin(networks.trained("objects-seed-1", {.seed = 1}),
                           illusion::FaceJudge(faces, networks.pictures(), common.seed, chosen_device));
    }
    std::map<double, resnet::Classifier> by_radius;
    for (const double radius : {0.0, 0.25, 0.75, 1.5, 3.0})
      by_radius.emplace(radius, networks.trained(text("radius-", radius), {.radius = radius, .epochs = 3}));
    return figures.limits(by_radius);
  }

  void run() {
    const IllusionFigures figures(common.out, common.seed);
    common.start();
    Json result{{"parts", parts}};
    for (const std::string& part : parts) {
      std::println(stderr, "making {}", part);
      result[part] = make(figures, part);
    }
    common.finish("figures illusion", result, std::format("Wrote {}\n", common.out.string()));
  }
};

}  // namespace

void add_figures_illusion(CLI::App& figures) {
  CLI::App& command =
      *figures.add_subcommand("illusion", "Those of the illusion. rubin and limits need data sets, and train networks");
  command.footer("Example: gestalt figures illusion --parts kanizsa");
  const auto job = std::make_shared<Figures>();
  command.add_option("--parts", job->parts, "Which to make")
      ->check(CLI::IsMember(Figures::all_parts))
      ->default_str("all");
  job->networks.add_to(command, "tiny-imagenet-200 and lfwcrop_color");
  job->common.add_to(command, "out/figures");
  command.callback([job] { job->run(); });
}

}  // namespace gestalt::command
