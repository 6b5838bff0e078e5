#include "illusion_report.hpp"
#include "object_networks.hpp"
#include "report.hpp"
#include "showing.hpp"

#include <gestalt/data/mnist.hpp>
#include <gestalt/models/illusion/stimuli/kanizsa.hpp>

#include <format>
#include <memory>
#include <print>

namespace gestalt::command {
namespace {

/// One dense network's training on MNIST. The rows of `angles` are layers, and epoch 0 is before training.
struct DenseRun {
  static constexpr Index layers = 4, epochs = 15, validating = 5000;

  illusion::Numbers validation;
  std::array<illusion::Numbers, layers> angles;
  double test;

  DenseRun(const Batch& seen, const Batch& unseen, nn::Feedback rule, std::uint64_t seed) {
    manual_seed(seed);
    const nn::Sequential network{nn::Flatten(), nn::Linear(784, 256), nn::ReLU(), nn::Linear(256, 256),
                                 nn::ReLU(),    nn::Linear(256, 256), nn::ReLU(), nn::Linear(256, 10)};
    use_feedback(network, rule);
    network.to(chosen_device);
    optim::AdamW optimizer(network.parameters(), {.learning_rate = 0.001, .weight_decay = 0.1});
    const Dataset all = tensor_dataset(seen.inputs, seen.targets),
                  held_out = subset(all, all.size - validating, all.size);
    const auto loss = [&](const Batch& batch, double /*done*/) {
      return cross_entropy(network(batch.inputs), batch.targets);
    };
    const auto measure = [&, probe = held_out.fetch(counting(1000))] {
      validation.push_back(100 * accuracy(network, held_out));
      for (std::size_t i = 0;
           const nn::LayerAngle& angle : nn::angles_to_true_gradient(network, [&] { return loss(probe, 0); }))
        angles.at(i++).push_back(angle.degrees);
    };
    measure();
    const auto after_step = [&](const Progress& progress) {
      if (progress.epoch_ended) measure();
      return true;
    };
    train(network, optimizer, {subset(all, 0, all.size - validating), loss},
          {.epochs = epochs, .seed = seed, .schedule = optim::linear_decay(), .on_progress = after_step});
    test = 100 * accuracy(network, tensor_dataset(unseen.inputs, unseen.targets));
  }
};

struct FeedbackFigures {
  static inline const std::vector<std::string> all_parts{"mnist", "robust"};

  Common common;
  std::vector<std::string> parts = all_parts;
  ObjectNetworks networks;
  std::string page;

  /// The mean over the runs from one epoch on, with its standard error.
  static Curve curve_of(const std::string& label, const std::vector<DenseRun>& runs, Index first,
                        const std::function<double(const DenseRun&, Index)>& value) {
    Curve curve{label};
    for (Index epoch = first; epoch <= DenseRun::epochs; ++epoch) {
      illusion::Numbers values;
      for (const DenseRun& run : runs) values.push_back(value(run, epoch));
      curve.samples.push_back(
          {static_cast<double>(epoch), illusion::mean_of(values), illusion::standard_error_of(values)});
    }
    return curve;
  }

  std::vector<TextRow> mnist(Json& result) const {
    const Batch seen = load_mnist(networks.data() / "mnist"),
                unseen = load_mnist(networks.data() / "mnist", MnistPart::Test);
    require(seen.inputs.size(0) > DenseRun::validating, "needs more than ", DenseRun::validating, " training digits");
    std::vector<TextRow> rows{{"Rule", "Test accuracy, %", "Angle at layer 1", "Layer 2", "Layer 3"}};
    Panel errors{"MNIST", "Epoch"};
    std::vector<Panel> angles{{"Layer 1, at the input", "Epoch"}, {"Layer 2", "Epoch"}, {"Layer 3", "Epoch"}};
    for (const nn::Feedback rule : nn::all_feedback_rules) {
      std::vector<DenseRun> runs;
      illusion::Numbers tests;
      for (std::uint64_t seed = common.seed; runs.size() < 3; ++seed)
        tests.push_back(runs.emplace_back(seen, unseen, rule, seed).test);
      result["test_accuracy"][name_of(rule)] = tests;
      rows.push_back({name_of(rule), mean_and_deviation(tests)});
      errors.curves.push_back(curve_of(name_of(rule), runs, 1,
                                       [](const DenseRun& run, Index epoch) { return 100 - run.validation[epoch]; }));
      for (std::size_t layer = 0; layer < angles.size(); ++layer) {
        const Curve curve = curve_of(name_of(rule), runs, 0,
                                     [&](const DenseRun& run, Index epoch) { return run.angles.at(layer)[epoch]; });
        angles[layer].curves.push_back(curve);
        rows.back().push_back(std::format("{:.0f}° → {:.0f}°", curve.samples.front().y, curve.samples.back().y));
      }
    }
    result["errors"] = save_plot(common.out / "errors.svg", "Validation error, %", {errors});
    result["angles"] = save_plot(common.out / "angles.svg", "Degrees from the gradient", angles);
    return rows;
  }

  /// Between the rule's feedback at the pixels and the true gradient: the mean over some test pictures.
  double angle_at_pixels(const resnet::Classifier& classifier) {
    const Dataset& test = networks.pictures().test;
    illusion::Numbers angles;
    for (Index i = 0; i < test.size; i += ceil_div(test.size, 200)) {
      const Batch batch = test.fetch(counting(1, i));
      const Tensor x = batch.inputs.detach().requires_grad();
      const auto feedback = [&] { return grad(cross_entropy(classifier(x), batch.targets), {x})[0]; };
      const Tensor own = feedback();
      const nn::TrueGradients backprop;
      angles.push_back(nn::angle_between(own, feedback()));
    }
    return illusion::mean_of(angles);
  }

  std::vector<TextRow> robust(Json& result) {
    const illusion::Experiment kanizsa = illusion::kanizsa();
    const illusion::Preset preset = illusion::our_preset("kanizsa");
    std::vector<TextRow> rows{{"Rule", "Clean, %", "Attacked, %", "Angle at the pixels", "Square",
                               "Inducers facing out", "Square, by the true gradient"}};
    std::vector<std::vector<Tensor>> sheet(3);
    for (const nn::Feedback rule : nn::all_feedback_rules) {
      const std::string& name = name_of(rule);
      const resnet::Classifier classifier = networks.trained(name, {.epochs = 3, .feedback = rule});
      const Json& test = result[name]["test"] = classifier.training["test"];
      const double angle = result[name]["angle"] = angle_at_pixels(classifier);
      rows.push_back({name, std::format("{:.1f}", 100 * test["clean"].get<double>()),
                      std::format("{:.1f}", 100 * test["attacked"].get<double>()), std::format("{:.0f}°", angle)});
      const auto look = [&](std::size_t row, const std::string& display) {
        const illusion::Outcome outcome =
            illusion::run(illusion::pathway_of(classifier, preset.stage), kanizsa.draw(display), kanizsa.measure,
                          preset.settings, {common.seed});
        result[name][rows[0][4 + row]] = outcome.scores();
        rows.back().push_back(mean_and_deviation(outcome.scores()));
        sheet[row].push_back(outcome.percepts[outcome.median_run()]);
      };
      look(0, "figure"), look(1, "facing-out");
      use_feedback(classifier.network, nn::Feedback::Backprop);
      look(2, "figure");
    }
    save_png(common.out / "squares.png", enlarged(contact_sheet(sheet)));
    return rows;
  }

  void run() {
    common.start();
    Json result{{"parts", parts}};
    std::map<std::string, std::string> tables;
    std::string summary;
    for (const std::string& part : parts) {
      std::println(stderr, "making {}", part);
      summary += tables[part] = markdown_table(part == "mnist" ? mnist(result[part]) : robust(result[part]));
    }
    if (!page.empty()) refresh_tables(page, tables);
    common.finish("figures feedback", result, summary + std::format("Wrote {}\n", common.out.string()));
  }
};

}  // namespace

void add_figures_feedback(CLI::App& figures) {
  CLI::App& command =
      *figures.add_subcommand("feedback", "Those of the feedback rules. They need data sets, and train networks");
  command.footer("Example: gestalt figures feedback --parts mnist");
  const auto job = std::make_shared<FeedbackFigures>();
  command.add_option("--parts", job->parts, "Which to make")
      ->check(CLI::IsMember(FeedbackFigures::all_parts))
      ->default_str("all");
  job->networks.add_to(command, "mnist and tiny-imagenet-200");
  command.add_option("--page", job->page, "A page of the docs whose tables are to be replaced")
      ->check(CLI::ExistingFile);
  job->common.add_to(command, "out/figures-feedback");
  command.callback([job] { job->run(); });
}

}  // namespace gestalt::command
