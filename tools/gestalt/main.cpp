#include "command.hpp"

#include <cstdio>
#include <exception>
#include <print>

namespace {

constexpr int failed = 1, misused = 2;

int run(int argc, char** argv) {
  namespace command = gestalt::command;
  CLI::App app("Gestalt: models of top-down vision on a small autodiff library", "gestalt");
  app.set_version_flag("--version", GESTALT_VERSION);
  app.option_defaults()->always_capture_default();
  app.require_subcommand(0, 1);
  command::add_demo(app);
  command::add_explain(app);
  command::add_illusion(app);
  command::add_classify(app);
  command::add_attend(app);
  CLI::App& bind =
      *app.add_subcommand("bind", "Study which map binds the attributes of objects")->require_subcommand(1);
  command::add_bind_cells(bind);
  command::add_bind_study(bind);
  command::add_bind_report(bind);
  CLI::App& train = *app.add_subcommand("train", "Train a network, or go on training one")->require_subcommand(1);
  command::add_train_robust(train);
  command::add_train_attention(train);
  command::add_data(app);
  CLI::App& figures = *app.add_subcommand("figures", "Make the figures and numbers of the docs")->require_subcommand(1);
  command::add_figures_illusion(figures);
  command::add_figures_attention(figures);
  command::add_figures_feedback(figures);
  command::add_bench(app);
  try {
    app.parse(argc, argv);  // runs the chosen command
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& mistake) {
    std::println(stderr, "gestalt: {}; see --help", mistake.what());
    return misused;
  }
  if (!app.get_subcommands().empty()) return 0;
  std::print(stderr, "{}", app.help());
  return misused;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    return run(argc, argv);
  } catch (const std::exception& failure) {
    std::fprintf(stderr, "gestalt: %s\n", failure.what());
    return failed;
  }
}
