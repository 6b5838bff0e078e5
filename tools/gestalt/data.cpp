#include "command.hpp"
#include "progress.hpp"

#include <gestalt/fetch/catalogue.hpp>
#include <gestalt/fetch/install.hpp>

#include <format>
#include <memory>
#include <optional>
#include <print>

namespace gestalt::command {
namespace {

struct DataCommand {
  std::vector<std::string> names, mirrors;
  std::string data;
  bool json = false;

  static Json facts_of(const fetch::Source& source) {
    return {{"name", source.name}, {"about", source.about}, {"credit", source.credit}, {"terms", source.terms}};
  }

  static std::string heading_of(const fetch::Source& source) {
    return std::format("{}: {}\n  Credit: {}\n  Terms: {}\n", source.name, source.about, source.credit, source.terms);
  }

  static std::string line_of(const fetch::Installed& part) {
    std::string check = part.check + " matches";
    if (part.check == "kind") check = "no checksum is known, so only the kind of file was checked";
    if (part.check == "none") check = "left as it is, unchecked";
    return std::format("  {}: {}; {}\n", part.path.string(), part.from.empty() ? "already there" : "fetched", check);
  }

  void print_json(const std::string& command, const Json& sources) const {
    const Json result{
        {"format_version", 1}, {"gestalt_version", GESTALT_VERSION}, {"command", command}, {"sources", sources}};
    if (json) std::println("{}", json_text(result, 2));
  }

  void list() const {
    Json sources;
    for (const fetch::Source& source : fetch::catalogue()) {
      Json& facts = sources.emplace_back(facts_of(source));
      facts["folder"] = source.folder;
      std::string summary = heading_of(source);
      for (const fetch::RemoteFile& file : source.files) {
        facts["files"].push_back({{"name", file.name}, {"addresses", file.addresses}, {"checksum", file.checksum}});
        summary += std::format("  {}{}\n", file.addresses.front(), file.checksum.empty() ? " (no checksum known)" : "");
      }
      if (!json) std::print("{}", summary);
    }
    print_json("data list", sources);
  }

  std::vector<fetch::Installed> install(const fetch::Source& source) const {
    std::optional<ProgressBar> bar;
    return fetch::install(source, {.data = data_or_default(data),
                                   .mirrors = mirrors,
                                   // Each step has its own pace, so it gets a new bar.
                                   .say = [&](const std::string& line) { bar.emplace(source.name).say(line); },
                                   .progress =
                                       [&](Index done, Index total) {
                                         if (bar && total > 0) bar->update(done, total, text(done / 1000000, " MB"));
                                       }});
  }

  void fetch_all() const {
    std::vector<fetch::Source> wanted;  // first, so that a mistyped name costs no download
    for (const std::string& name : names) wanted.push_back(fetch::find_source(name));
    Json sources;
    for (const fetch::Source& source : wanted) {
      Json& facts = sources.emplace_back(facts_of(source));
      std::string summary = heading_of(source);
      for (const fetch::Installed& part : install(source)) {
        facts["installed"].push_back({{"path", part.path.string()}, {"from", part.from}, {"check", part.check}});
        summary += line_of(part);
      }
      if (!json) std::print("{}", summary);
    }
    print_json("data fetch", sources);
  }
};

}  // namespace

void add_data(CLI::App& app) {
  CLI::App& data = *app.add_subcommand("data", "Download data sets and published networks")->require_subcommand(1);
  const auto job = std::make_shared<DataCommand>();

  CLI::App& list = *data.add_subcommand("list", "What can be fetched, with credit and terms");
  list.callback([job] { job->list(); });

  list.footer("Example: gestalt data list --json");
  CLI::App& get = *data.add_subcommand("fetch", "Download, verify and unpack into the data folder");
  get.footer("Example: gestalt data fetch mnist emnist");
  get.add_option("names", job->names, "Data sets and networks, as `gestalt data list` names them")
      ->required()
      ->default_str("");
  get.add_option("--data", job->data, "The data folder (default: $GESTALT_DATA, else ~/.cache/gestalt)");
  get.add_option("--mirror", job->mirrors, "Seek each file at URL/FILE, and not at its own addresses; may be repeated")
      ->type_name("URL")
      ->allow_extra_args(false)
      ->default_str("");
  get.callback([job] { job->fetch_all(); });

  for (CLI::App* const command : {&list, &get})
    command->add_flag("--json", job->json, "Print JSON instead of a summary");
}

}  // namespace gestalt::command
