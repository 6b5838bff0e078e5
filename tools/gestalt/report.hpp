#pragma once

// Markdown tables that a command measures, and puts into a page of the docs.

#include <gestalt/io/file.hpp>

#include <format>
#include <map>
#include <string>
#include <vector>

namespace gestalt::command {

using TextRow = std::vector<std::string>;

/// The first row holds the headings.
inline std::string markdown_table(std::vector<TextRow> rows) {
  rows.insert(rows.begin() + 1, TextRow(rows[0].size(), "---"));
  std::string all;
  for (TextRow& row : rows) {
    for (std::string& cell : row) {
      for (std::size_t at = cell.find('\n'); at != std::string::npos; at = cell.find('\n')) cell.replace(at, 1, "<br>");
    }
    all += std::format("| {} |\n", joined(row, " | "));
  }
  return all;
}

/// Replaces what stands between each `<!-- table NAME -->` and the next `<!-- end -->`.
inline void refresh_tables(const std::filesystem::path& page, const std::map<std::string, std::string>& tables) {
  std::string words = read_file(page);
  for (const auto& [name, table] : tables) {
    const std::string opening = "<!-- table " + name + " -->";
    const std::size_t start = words.find(opening), end = words.find("<!-- end -->", start);
    require(end != std::string::npos, page.string(), ": has no place for a table; add ", opening, " and <!-- end -->");
    words.replace(start, end - start, text(opening, "\n\n", table, '\n'));
  }
  write_file(page, words);
}

}  // namespace gestalt::command
