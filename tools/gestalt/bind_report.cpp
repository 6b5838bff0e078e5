#include "binding_tables.hpp"
#include "command.hpp"

#include <format>
#include <memory>

namespace gestalt::command {
namespace {

// No field of these files is a user's own text, so none needs quoting.
std::string csv_of(const binding::Cell& cell) {
  return text(cell.table, ',', name(cell.role), ',', name(cell.output), ',', attribute_words(cell.attributes), ',',
              cell.role == binding::Role::Single ? "" : name(cell.map));
}

std::string runs_csv(const binding::Findings& findings) {
  std::string csv =
      "table,role,output,attributes,map,run,test_accuracy,novel_accuracy,validation_accuracy,ties_ceiling,"
      "coverage_ceiling,outputs,best_epoch,epochs\n";
  for (const auto& [label, result] : findings.results()) {
    const binding::Scores& s = result.scores;
    csv += std::format("{},{},{:.4f},{:.4f},{:.4f},{:.4f},{:.4f},{},{},{}\n", csv_of(result.cell), result.cell.run,
                       s.test_accuracy, s.novel_accuracy, s.validation_accuracy, s.ceilings.ties, s.ceilings.coverage,
                       s.outputs, s.best_epoch, s.epochs);
  }
  return csv;
}

std::string tables_csv(const binding::Findings& findings) {
  std::string csv = "table,role,output,attributes,map,objects,runs,mean,deviation,paper,p_against_location,holm_p\n";
  for (const auto& [title, rows, measure] : accuracy_tables()) {
    const bool known = measure == &binding::Scores::test_accuracy;
    const auto comparisons = findings.compare(location_against_others(rows, measure));
    for (auto next = comparisons.begin(); const binding::Cell& row : rows) {
      for (const binding::Attribute map : binding::all_attributes) {
        const binding::Comparison* const one = map == binding::Location ? nullptr : &*next++;
        const binding::Sample runs = findings.sample(under(row, map), measure);
        if (runs.values.empty()) continue;
        const auto paper = published_percent(under(row, map));
        csv += std::format(
            "{},{},{},{:.4f},{:.4f},{},{}\n", csv_of(under(row, map)), known ? "known" : "novel", runs.values.size(),
            runs.mean(), runs.deviation(), paper && known ? std::format("{:.3f}", *paper / 100) : "",
            one != nullptr && one->measured ? std::format("{:.3g},{:.3g}", one->p, one->corrected_p) : ",");
      }
    }
  }
  return csv;
}

/// What was trained, how, and for how long.
std::string extent_of(const binding::Findings& findings, Json& result) {
  Index of_paper = 0, at_limit = 0, stalled = 0;
  std::map<std::string, std::pair<Index, double>> processors;  // networks, and their threads' seconds
  for (const auto& [label, one] : findings.results()) {
    const auto& [cell, settings, scores, processor] = one;
    if (cell.output == binding::Output::Joint &&
        (cell.role == binding::Role::Pathway || cell.role == binding::Role::Pair))
      ++of_paper;
    at_limit += scores.epochs == settings.recipe.most_epochs ? 1 : 0;
    stalled += scores.best_epoch <= 10 && scores.validation_accuracy < 0.15 ? 1 : 0;
    ++processors[processor].first, processors[processor].second += scores.seconds;
  }
  std::vector<std::string> shares;
  for (const auto& [processor, share] : processors) {
    result["processors"][processor] = {{"cells", share.first}, {"seconds", share.second}};
    shares.push_back(std::format("{} on {}", share.first, processor));
    if (processor != "cuda") shares.back() += std::format(", in {:.1f} hours of one core", share.second / 3600);
  }
  std::vector<Index> changed;
  for (const auto& [table, settings] : findings.settings()) {
    result["settings"][text(table)] = settings;
    const binding::Settings standard{binding::design_of_table(table), {}, {}, settings.seed, settings.objects_checksum};
    if (Json(settings) != Json(standard)) changed.push_back(table);
  }
  result["cells"] = findings.results().size();
  std::string words = std::format(
      "Networks: {} of the paper's six tables (three runs make 720), and {} beyond them. Trained: {}. "
      "Stopped by the limit of epochs: {}. Stalled, with under 15% and no gain after ten epochs: {}.",
      of_paper, std::ssize(findings.results()) - of_paper, joined(shares, "; "), at_limit, stalled);
  if (!changed.empty()) {
    words += std::format(
        " The settings of Table {} are not the standard ones, so the titles, the paper's figures and the "
        "verdicts may not apply; result.json has them.",
        joined(changed));
  }
  return words + "\n";
}

struct BindReport {
  Common common;
  std::vector<std::string> studies;
  std::string docs_page;

  void run() const {
    std::vector<std::filesystem::path> folders(studies.begin(), studies.end());
    if (folders.empty()) folders = {exists(common.out / "cells") ? common.out : "out/binding"};
    for (const std::filesystem::path& folder : folders) {
      require(is_directory(folder / "cells"), folder.string(),
              ": holds no study; run `gestalt bind study`, or name one with --study, such as results/binding");
    }
    const binding::Findings findings(folders);
    require(!findings.results().empty(), folders[0].string(), ": has no finished cell yet");
    common.start();
    const BindingTables tables(findings);
    Json result{{"studies", studies}};
    Page page(common.out, "Which map binds attributes?");
    std::map<std::string, std::string> markdown{{"extent", extent_of(findings, result)}};
    const auto show = [&](const std::string& name, const std::string& title, const std::string& about,
                          const std::vector<TextRow>& rows) {
      page.add(tag("h2", title) + (about.empty() ? Html() : tag("p", about)) + table(rows));
      markdown[name] += (name == "accuracies" ? text("\n### ", title, "\n\n") : "") + markdown_table(rows);
    };
    page.add(tag("p", "The study of Han and Sereno (2024). " + markdown["extent"]));
    const std::vector<TextRow> verdicts = tables.verdicts(claims_of_paper(findings)),
                               beyond = tables.verdicts(binding::claims_beyond_paper());
    show("claims", "The paper's claims",
         "A claim holds if every comparison in it comes out as claimed, by Welch's t-test at p < 0.05. It fails if one "
         "comes out the other way after Holm's correction. The paper does not say what a pair reports: here it is the "
         "set of bound pairs.",
         verdicts);
    show("beyond", "Beyond the paper", "", beyond);
    show("agreement", "Agreement with the paper's known cells", "", tables.agreement(result));
    show("disagreements", "Cells more than five points from the paper's", "", tables.disagreements());
    if (const std::vector<Panel> gains = tables.gains(); !gains.empty()) {
      result["gains"] = save_plot(common.out / "gains.svg", "Gain in accuracy, %", gains);
      page.add(
          tag("h2", "What the location map gains in Table 4B") +
          tag("figure",
              image("gains.svg", "Bars of the location map's gain over each other map, ours beside the paper's", 900)) +
          tag("p", "The paper's Figure 4. I is identity, Lu luminance, O orientation and Lo location."));
    }
    page.add(tag("h1", "The tables") + tag("p", accuracy_legend));
    for (const AccuracyTable& table : accuracy_tables()) {
      if (tables.has_any(table)) show("accuracies", table.title, "", tables.accuracies(table));
    }
    if (tables.has_any({"", rows_of(4, binding::Role::Single)}))
      show("accuracies", "4B against one pathway with as many units", "", tables.against_single());

    write_file(common.out / "runs.csv", runs_csv(findings));
    write_file(common.out / "tables.csv", tables_csv(findings));
    if (!docs_page.empty()) refresh_tables(docs_page, markdown);
    std::string summary = markdown["extent"];
    for (const auto& rows : {verdicts, beyond}) {
      for (const TextRow& row : std::span(rows).subspan(1)) {
        result["verdicts"][row[0]] = row[1];
        summary += std::format("{:<10} {}\n", row[1], row[0]);
      }
    }
    common.finish("bind report", result,
                  summary + std::format("Wrote {}, runs.csv and tables.csv\n", page.save().string()));
  }
};

}  // namespace

void add_bind_report(CLI::App& bind) {
  CLI::App& command = *bind.add_subcommand("report", "Write a study's tables, tests and verdicts as a page and as CSV");
  command.footer("Example: gestalt bind report --study results/binding");
  const auto job = std::make_shared<BindReport>();
  command.add_option("--study", job->studies, "The study's folder, or those of its shards")
      ->default_str("--out if it holds one, or else out/binding");
  command.add_option("--page", job->docs_page, "A Markdown page whose tables to refresh");
  job->common.add_to(command, "out/binding-report");
  command.callback([job] { job->run(); });
}

}  // namespace gestalt::command
