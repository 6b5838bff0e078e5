#pragma once

// The pictures, plots and tables of the attention results. Each public method makes one part.

#include "attention.hpp"
#include "report.hpp"
#include "showing.hpp"

#include <gestalt/models/attention/absent.hpp>
#include <gestalt/models/attention/backgrounds.hpp>
#include <gestalt/models/attention/drawn_digits.hpp>
#include <gestalt/models/attention/scores.hpp>
#include <gestalt/models/attention/templates.hpp>

#include <format>

namespace gestalt::command {

class AttentionFigures {
  using Digits = attention::Digits;
  using ScenePlan = attention::ScenePlan;
  using Names = std::vector<std::string>;

 public:
  struct Sizes {
    Index headline, others;  // scenes for each figure of the first table, and for each of the rest
  };

  AttentionFigures(std::filesystem::path out, const Digits& training, Digits test, const attention::Model& published,
                   Sizes sizes, std::uint64_t seed)
      : out_(std::move(out)),
        test_(std::move(test)),
        templates_(training),
        reader_(std::span(training).first(std::min<std::size_t>(training.size(), 10000))),
        sizes_(sizes),
        seed_(seed) {
    const attention::Model wide = load_attention("wide");
    const auto in_pieces = [](const attention::Attend& attend, Device device = Device::Cpu) {
      return [=](const Tensor& pictures) { return attention::attend_in_pieces(attend, pictures, device); };
    };
    methods_ = {{"The picture itself", attention::select_everything},
                {"Template", std::bind_front(&attention::Templates::fixed, templates_)},
                {"Masked by the template", std::bind_front(&attention::Templates::masking, templates_)},
                {"Sliding template", in_pieces(std::bind_front(&attention::Templates::sliding, templates_))},
                {"`published`", published},
                {"`paper`", load_attention("paper")},
                {"`wide`, first stage only", in_pieces(std::bind_front(&attention::WideNetwork::attend_once,
                                                                       std::get<attention::WideNetwork>(wide.network)),
                                                       chosen_device)},
                {"`wide`", wide}};
  }

  /// In Markdown, by name.
  const std::map<std::string, std::string>& tables() const { return tables_; }

  Json pairs() {
    Json numbers;
    std::vector<TextRow> rows{{"", "Selection error", "Under a wrong goal", "Pair accuracy",
                               "MultiMNIST selection error", "MultiMNIST error"}};
    for (const auto& [name, attend] : methods_) {
      const attention::Scores centred = score(attend, test_, attention::centred_pairs, sizes_.headline, seed_);
      const attention::Scores shifted = score(attend, test_, attention::multi_mnist, sizes_.headline, seed_);
      numbers[name] = {{"centred_pairs", centred}, {"multi_mnist", shifted}};
      rows.push_back({name, std::format("{:.4f}", centred.selection_error),
                      std::format("{:.4f}", centred.wrong_goal_error), percent(centred.accuracy),
                      std::format("{:.4f}", shifted.selection_error), percent(1 - shifted.accuracy)});
    }
    tables_["pairs"] = markdown_table(rows);
    draw_all_goals("pairs", scenes(attention::centred_pairs, 3).pictures, models);
    return numbers;
  }

  Json absent() {
    const attention::Scenes some = scenes(attention::centred_pairs, sizes_.others);
    std::vector<TextRow> rows{
        {"", "Goals", "Read as the goal", "Ink, in pixels", "Of it on the picture's ink", "Supported"}};
    for (const std::string& name : compared) {
      const attention::Selections selections = method(name)(some.pictures);
      for (const bool present : {true, false}) {
        const attention::Sightings found = count_sightings(some, selections, reader_, present);
        rows.push_back({present ? name : "", present ? "present" : "absent", percent(found.seen),
                        std::format("{:.0f}", found.ink), percent(found.on_ink),
                        found.supported ? percent(*found.supported) : ""});
      }
    }
    tables_["absent"] = markdown_table(rows);
    return rows;
  }

  Json backgrounds() {
    std::vector<Condition> conditions;
    for (const attention::Background& background : attention::unseen_backgrounds())
      conditions.push_back({background.name, {.digits = 1, .background = background.add}, &test_});
    return compare("backgrounds", conditions);
  }

  Json deformed() {
    const Digits unusual = templates_.least_typical(test_, 0.1);
    const auto warp = [](attention::Pose& pose, attention::Dice& dice) {
      pose.angle = dice.within(0.35), pose.slant = dice.within(0.35), pose.stretch = dice.factor(1.35);
    };
    return compare("deformed", {{"unusual digit", {.digits = 1}, &unusual},
                                {"warped digit", {.digits = 1, .deform = warp}, &test_},
                                {"unusual pair", {}, &unusual},
                                {"warped pair", {.deform = warp}, &test_}});
  }

  Json beyond() {
    draw_all_goals("three", scenes({.digits = 3, .side = 48, .shift = 10}, 4).pictures, {"`wide`"});
    return compare("beyond", {{"pair, moved up to 8", {.side = 48, .shift = 8}, &test_},
                              {"pair, size 0.7", resized(0.7), &test_},
                              {"pair, size 1.4", resized(1.4), &test_},
                              {"three on 36x36", {.digits = 3, .side = 36, .shift = 4}, &test_},
                              {"three on 48x48", {.digits = 3, .side = 48, .shift = 10}, &test_},
                              {"three on 96x96", {.digits = 3, .side = 96, .shift = 34}, &test_}});
  }

  Json plots() {
    const auto shifted = [](double most) { return ScenePlan{.side = 40, .shift = std::lround(most)}; };
    const auto speckled = [](double percent) {
      return ScenePlan{.background = attention::speckles(percent / 100).add};
    };
    return save_plot(out_ / "accuracy.svg", "Pair accuracy, %",
                     {sweep("Shift", "Largest shift, pixels", {0, 1, 2, 3, 4, 6, 8}, shifted),
                      sweep("Scale", "Size of both digits", {0.5, 0.6, 0.7, 0.85, 1, 1.2, 1.4, 1.6, 1.8}, resized),
                      sweep("Noise", "Pixels turned white, %", {0, 2, 5, 10, 15, 20, 30}, speckled)});
  }

 private:
  static inline const Names models{"`published`", "`paper`", "`wide`"};
  static inline const Names compared{"Template", "Masked by the template", "Sliding template", "`published`", "`paper`",
                                     "`wide`"};

  struct Condition {
    std::string name;
    ScenePlan plan;
    const Digits* digits;
  };

  static std::string percent(double share) { return std::format("{:.1f}%", 100 * share); }

  static ScenePlan resized(double scale) {
    return {.side = 40, .deform = [scale](attention::Pose& pose, attention::Dice&) { pose.scale = scale; }};
  }

  const attention::Attend& method(const std::string& name) const {
    return std::ranges::find(methods_, name, &std::pair<std::string, attention::Attend>::first)->second;
  }

  std::vector<Tensor> selected_by(const Names& names, const Tensor& pictures) const {
    std::vector<Tensor> all;
    for (const std::string& name : names) all.push_back(method(name)(pictures).selected);
    return all;
  }

  attention::Scenes scenes(const ScenePlan& plan, Index count) const {
    return make_scenes(test_, plan, 0, count, seed_);
  }

  /// The goals along the top; below, for each picture, a row for each method.
  void draw_all_goals(const std::string& file, const Tensor& pictures, const Names& names) const {
    const Tensor numerals =
        make_scenes(attention::drawn_digits(10), {.digits = 1, .side = pictures.size(2)}, 0, 10, 0).pictures;
    std::vector<std::vector<Tensor>> rows{{in_white(ones_like(entry_of(numerals, 0)))}};
    for (Index goal = 0; goal < attention::goal_count; ++goal)
      rows[0].push_back(in_white(1 - entry_of(numerals, goal)));
    const std::vector<Tensor> selected = selected_by(names, pictures);
    for (Index i = 0; i < pictures.size(0); ++i) {
      for (const Tensor& each : selected) rows.push_back(selection_row(entry_of(pictures, i), entry_of(each, i)));
    }
    save_png(out_ / (file + ".png"), enlarged(contact_sheet(rows)));
  }

  /// A table of conditions against methods, and a picture of the first two scenes of each.
  Json compare(const std::string& part, const std::vector<Condition>& conditions) {
    Json numbers;
    std::vector<TextRow> rows{{"", "The picture itself"}};
    rows[0].insert(rows[0].end(), compared.begin(), compared.end());
    std::vector<std::vector<Tensor>> sheet(2 + compared.size());
    for (const auto& [name, plan, digits] : conditions) {
      TextRow row{name};
      for (const std::string& column : std::span(rows[0]).subspan(1)) {
        const attention::Scores scores = score(method(column), *digits, plan, sizes_.others, seed_);
        numbers[name][column] = scores;
        row.push_back(row.size() == 1 ? std::format("{:.3f}", scores.selection_error)
                                      : std::format("{:.3f} ({:.3f}) {:.0f}%", scores.selection_error,
                                                    scores.wrong_goal_error, 100 * scores.accuracy));
      }
      rows.push_back(row);
      if (plan.side <= 48) add_columns(sheet, make_scenes(*digits, plan, 0, 2, seed_), part == "beyond" ? 48 : 32);
    }
    tables_[part] = markdown_table(rows);
    save_png(out_ / (part + ".png"), enlarged(contact_sheet(sheet)));
    return numbers;
  }

  /// For each scene: the picture, its first digit, and what each method selects with that digit as the goal.
  void add_columns(std::vector<std::vector<Tensor>>& sheet, const attention::Scenes& some, Index side) const {
    const std::vector<Tensor> selected = selected_by(compared, some.pictures);
    const attention::Margins margins(some.pictures.size(2), side);
    for (Index i = 0; i < some.pictures.size(0); ++i) {
      const auto own = [&](const Tensor& batch) { return entry_of(margins.add(batch), i); };
      const Index goal = std::lround(some.labels.at({i, 0}));
      sheet[0].push_back(in_white(own(some.pictures)));
      sheet[1].push_back(in_white(own(some.parts[0])));
      for (std::size_t row = 2; const Tensor& each : selected)
        sheet[row++].push_back(in_green(slice(own(each), 0, goal, goal + 1), own(some.pictures)));
    }
  }

  Panel sweep(const std::string& title, const std::string& x_label, const std::vector<double>& values,
              const std::function<ScenePlan(double)>& plan_at) const {
    Panel panel{title, x_label};
    for (std::string name : {"`wide`", "`paper`", "Template", "Sliding template"}) {
      const attention::Attend& attend = method(name);
      std::erase(name, '`');
      panel.curves.push_back({name});
      for (const double value : values) {
        const double right = score(attend, test_, plan_at(value), sizes_.others, seed_).accuracy;
        const double error = std::sqrt(right * (1 - right) / static_cast<double>(sizes_.others));
        panel.curves.back().samples.push_back({value, 100 * right, 100 * error});
      }
    }
    return panel;
  }

  std::filesystem::path out_;
  Digits test_;
  attention::Templates templates_;
  attention::NearestDigit reader_;
  Sizes sizes_;
  std::uint64_t seed_;
  std::vector<std::pair<std::string, attention::Attend>> methods_;
  std::map<std::string, std::string> tables_;
};

}  // namespace gestalt::command
