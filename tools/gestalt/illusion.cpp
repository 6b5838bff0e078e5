#include "command.hpp"
#include "illusion_report.hpp"
#include "inputs.hpp"
#include "progress.hpp"

#include <gestalt/models/illusion/survey.hpp>

#include <algorithm>
#include <memory>
#include <optional>

namespace gestalt::command {
namespace {

using illusion::Variant;

struct Illusion {
  Common common;
  std::string stimulus = "kanizsa", network = "objects", stage = "layer3";
  std::string distance = "squared", variant = "square", polarity = "dark", survey;
  std::optional<Index> size, side;
  illusion::Kanizsa figure;
  illusion::Settings settings;
  Index seeds = 8;
  std::optional<std::uint64_t> shown_seed;

  void run(const std::string& command) {
    settings.distance = distance == "absolute" ? illusion::Distance::Absolute : illusion::Distance::Squared;
    settings.check();
    const resnet::Classifier classifier = load_network(network);
    Json result{{"stimulus", stimulus},    {"network", network},    {"stage", stage},
                {"steps", settings.steps}, {"step", settings.step}, {"diffusion", settings.diffusion},
                {"noise", settings.noise}, {"distance", distance}};
    std::string summary;
    if (stimulus != "kanizsa") {
      summary = run_picture(classifier, result);
    } else {
      summary = survey.empty() ? run_kanizsa(classifier, result) : run_survey(classifier, result);
    }
    common.finish(command, result, summary);
  }

  std::string run_picture(const resnet::Classifier& classifier, Json& result) const {
    result["size"] = size.value_or(classifier.picture_size);
    const Tensor picture = load_stimulus(stimulus, result["size"]);
    const illusion::Encoder encode = classifier.up_to(stage);
    common.start();
    Film film(settings.steps);
    ProgressBar bar("inferring");
    const Tensor percept =
        illusion::infer(encode, stack({picture}), settings, common.seed,
                        [&, keep = film.observer()](Index step, const Tensor& pictures, const Tensor& feedback) {
                          keep(step, pictures, feedback);
                          bar.update(step, settings.steps);
                        });
    return fmt::format("Wrote {}\n", show("What feedback makes of " + stimulus, "Percept", picture,
                                          reshape(percept, picture.shape()), film)
                                         .save()
                                         .string());
  }

  std::string run_kanizsa(const resnet::Classifier& classifier, Json& result) {
    figure.size = size.value_or(classifier.picture_size);
    figure.side = side.value_or(figure.size / 2);
    result.update({{"figure", figure_json(figure)}, {"polarity", polarity}, {"variant", variant}, {"seeds", seeds}});
    if (polarity == "light") std::swap(figure.inducer, figure.background);
    figure.check();
    // Whoever names a seed sees that run. Others see a typical one.
    if (!shown_seed && common.seed_option->count() > 0) shown_seed = common.seed;
    require(shown_seed.value_or(common.seed) - common.seed < static_cast<std::uint64_t>(seeds),
            "--shown-seed needs one of the ", seeds, " seeds from ", common.seed, " on");
    if (figure.is_clipped()) fmt::print(stderr, "note: the picture's border cuts the inducers\n");
    if (figure.gap() < 4) fmt::print(stderr, "note: the gaps are under 4 pixels, so the score takes in real edges\n");
    const illusion::Encoder encode = classifier.up_to(stage);
    common.start();

    const std::vector<Condition> conditions = measure_conditions(classifier, encode);
    const illusion::Outcome& shown = std::ranges::find(conditions, variant, &Condition::name)->outcome;
    const std::size_t run = shown_seed ? *shown_seed - common.seed : shown.median_run();
    Film film(settings.steps);
    illusion::infer(encode, stack({shown.stimulus}), settings, common.seed + run, film.observer());
    const std::string which =
        text("Percept: seed ", common.seed + run, shown_seed ? "" : text(", the median of ", seeds, " runs"));
    Page page = show(variant == "square" ? "A square that is not there" : "A control: " + variant, which,
                     shown.stimulus, shown.percepts[run], film);
    show_seeds(page, shown, common.seed);
    show_scores(page, conditions, run);
    result.update({{"score", shown.score()}, {"shown_seed", common.seed + run}});
    for (const Condition& condition : conditions) result["conditions"][condition.name] = scores_json(condition.outcome);
    return scores_text(conditions) + fmt::format("Wrote {}\n", page.save().string());
  }

  std::vector<Condition> measure_conditions(const resnet::Classifier& classifier,
                                            const illusion::Encoder& encode) const {
    struct Plan {
      std::string name, description;
      illusion::Encoder encode;
      illusion::Kanizsa figure;
      illusion::Settings settings;
      Variant variant = Variant::Square;
    };
    const std::array descriptions{"The figure",       "Inducers facing out",  "Inducers turned 45°",
                                  "A single inducer", "Inducers out of line", "Inducers in outline"};
    std::vector<Plan> plans;
    for (const auto& [name, drawn] : illusion::variants) {
      plans.push_back({std::string(name), descriptions[plans.size()], encode, figure, settings, drawn});
    }
    plans.push_back({"wide-gaps", "Smaller inducers, wider gaps", encode, figure, settings});
    plans.back().figure.support *= 0.75;
    plans.push_back({"no-feedback", "No feedback, only noise", encode, figure, settings});
    plans.back().settings.step = 0;
    if (network == "objects") {
      plans.push_back({"objects-standard", "The same network, trained without the attack",
                       load_network("objects-standard").up_to(stage), figure, settings});
    }
    plans.push_back({"untrained", "The same network, untrained", untrained(classifier).up_to(stage), figure, settings});

    ProgressBar bar("inferring");
    std::vector<Condition> conditions;
    for (const Plan& plan : plans) {
      bar.update(std::ssize(conditions), std::ssize(plans));
      conditions.push_back(
          {plan.name, plan.description,
           illusion::measure(plan.encode, plan.figure, plan.variant, plan.settings, {common.seed, seeds})});
    }
    return conditions;
  }

  resnet::Classifier untrained(resnet::Classifier classifier) const {
    manual_seed(common.seed);
    classifier.network = resnet::build(classifier.architecture);
    classifier.network.eval();
    classifier.network.requires_grad(false);
    return classifier;
  }

  std::string run_survey(const resnet::Classifier& classifier, Json& result) const {
    const illusion::Encoder encode = classifier.up_to(stage);
    common.start();
    const auto figures = survey == "tuning" ? illusion::tuning_figures() : illusion::held_out_figures();
    const Variant drawn = std::ranges::find(illusion::variants, variant, &illusion::NamedVariant::name)->variant;
    ProgressBar bar("inferring");
    std::vector<Condition> rows;
    illusion::Outcome all;
    for (const illusion::Kanizsa& each : figures) {
      bar.update(std::ssize(rows), std::ssize(figures));
      const illusion::Outcome outcome = illusion::measure(encode, each, drawn, settings, {common.seed, seeds});
      rows.push_back({fmt::format("side {} at {:+},{:+}, {} on {}", each.side, each.right, each.down, each.inducer,
                                  each.background),
                      "", outcome});
      all.runs.insert(all.runs.end(), outcome.runs.begin(), outcome.runs.end());
      result["figures"].push_back(scores_json(outcome));
      result["figures"].back()["figure"] = figure_json(each);
    }
    rows.push_back({"all", "", all});
    result.update({{"survey", survey}, {"variant", variant}, {"seeds", seeds}, {"score", all.score()}});
    return scores_text(rows);
  }

  static Json figure_json(const illusion::Kanizsa& drawn) {
    return {{"size", drawn.size}, {"side", drawn.side},       {"support", drawn.support},      {"right", drawn.right},
            {"down", drawn.down}, {"inducer", drawn.inducer}, {"background", drawn.background}};
  }

  /// Writes the arrays and the strip, and begins the page.
  Page show(const std::string& title, const std::string& caption, const Tensor& picture, const Tensor& percept,
            const Film& film) const {
    save_npy(common.out / "stimulus.npy", picture);
    save_npy(common.out / "percept.npy", percept);
    save_png(common.out / "strip.png", film.strip(picture));
    Page page(common.out, title);
    page.add(tag("p", text("The network “", network, "” looks at the stimulus. The error at its stage ", stage,
                           " flows back through the pathway that trained it, and changes the picture instead of the "
                           "weights. The percept is the picture after ",
                           settings.steps, " such steps.")));
    page.add(tag("figure", page.picture("stimulus", picture, "The stimulus", 384) + tag("figcaption", "Stimulus")));
    page.add(tag("figure", page.picture("percept", percept, "The percept", 384) + tag("figcaption", caption)));
    film.show(page);
    return page;
  }
};

void add_figure_options(CLI::App& command, Illusion& job, CLI::Option* survey) {
  const auto add = [&](const std::string& name, auto& value, const std::string& help) {
    return command.add_option(name, value, help)->group("Kanizsa's figure");
  };
  add("--side", job.side, "Side of the square, in pixels")->default_str("half the size")->excludes(survey);
  add("--support", job.figure.support, "Share of each side that the inducers cover")->excludes(survey);
  add("--right", job.figure.right, "Moves the square this many pixels to the right")->excludes(survey);
  add("--down", job.figure.down, "Moves the square this many pixels down")->excludes(survey);
  add("--inducer", job.figure.inducer, "Grey of the inducers, from 0 to 1")->excludes(survey);
  add("--background", job.figure.background, "Grey of the background, from 0 to 1")->excludes(survey);
  add("--polarity", job.polarity, "light swaps the two greys")
      ->check(CLI::IsMember({"dark", "light"}))
      ->excludes(survey);
  std::vector<std::string> names;
  for (const auto& variant : illusion::variants) names.emplace_back(variant.name);
  add("--variant", job.variant, "Shows a control in the figure's place")->check(CLI::IsMember(names));
  add("--shown-seed", job.shown_seed, "The run to show and save")
      ->default_str("--seed if given, else the median")
      ->excludes(survey);
  add("--seeds", job.seeds, "Runs to average, from --seed on")->check(CLI::Range(1, 1000));
}

}  // namespace

void add_illusion(CLI::App& app) {
  CLI::App& command = *app.add_subcommand("illusion", "Let a network's feedback change a picture");
  command.footer("Example: gestalt illusion kanizsa --support 0.7 --polarity light");
  const auto job = std::make_shared<Illusion>();
  command.add_option("stimulus", job->stimulus, "kanizsa, a picture or an npy array")->required()->default_str("");
  command.add_option("--network", job->network, "objects, objects-standard or a file from `train robust`");
  command.add_option("--stage", job->stage, "Where the feedback starts");
  command.add_option("--steps", job->settings.steps, "Steps of inference");
  command.add_option("--step", job->settings.step, "Length of each step, at 64x64 pixels");
  command.add_option("--diffusion", job->settings.diffusion, "Noise added at each step");
  command.add_option("--noise", job->settings.noise, "Noise in the reference");
  command.add_option("--distance", job->distance, "Measure of the error")
      ->check(CLI::IsMember({"absolute", "squared"}));
  CLI::Option* const survey = command.add_option("--survey", job->survey, "Scores a whole set of figures")
                                  ->check(CLI::IsMember({"tuning", "held-out"}))
                                  ->group("Kanizsa's figure");
  command.add_option("--size", job->size, "Shorter side of the stimulus, in pixels")
      ->check(CLI::Range(16, 4096))
      ->default_str("the network's")
      ->excludes(survey);
  add_figure_options(command, *job, survey);
  job->common.add_to(command, "out/illusion");
  command.callback([job, &command] {
    for (const CLI::Option* const option : command.get_options()) {
      require(job->stimulus == "kanizsa" || option->get_group() != "Kanizsa's figure" || option->empty(),
              option->get_name(), " applies only to kanizsa; leave it out");
    }
    job->run("illusion");
  });
}

void add_demo(CLI::App& app) {
  CLI::App& command = *app.add_subcommand("demo", "Write a page that shows the Kanizsa illusion");
  const auto job = std::make_shared<Illusion>();
  job->common.add_to(command, "out/demo");
  command.callback([job] { job->run("demo"); });
}

}  // namespace gestalt::command
