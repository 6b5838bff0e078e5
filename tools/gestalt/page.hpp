#pragma once

// A static HTML page, with its pictures as PNG files beside it.

#include <gestalt/io/picture.hpp>

#include <fmt/format.h>
#include <openssl/evp.h>

#include <algorithm>
#include <filesystem>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace gestalt::command {

/// Markup. Plain text becomes this only through `escaped`, so a file's name can never act as a tag.
struct Html {
  std::string source{};

  Html& operator+=(const Html& more) {
    source += more.source;
    return *this;
  }
  friend Html operator+(Html a, const Html& b) { return a += b; }
};

inline Html escaped(std::string_view words) {
  Html html;
  for (const char c : words) {
    const bool special = std::string_view("&<>\"'").find(c) != std::string_view::npos;
    html.source += special ? fmt::format("&#{};", int{c}) : std::string(1, c);
  }
  return html;
}

/// Keeps the line breaks.
inline Html lines(std::string_view words) {
  Html html;
  for (const char c : words) html += c == '\n' ? Html{"<br>"} : escaped({&c, 1});
  return html;
}

inline Html tag(std::string_view name, const Html& content, std::string_view attributes = "") {
  return {fmt::format("<{0}{1}{2}>{3}</{0}>\n", name, attributes.empty() ? "" : " ", attributes, content.source)};
}

inline Html tag(std::string_view name, std::string_view words) { return tag(name, escaped(words)); }

/// The first cell of each row is its heading.
inline Html table(const std::vector<std::string>& headings, const std::vector<std::vector<Html>>& rows) {
  Html all;
  for (const std::string& heading : headings) all += tag("th", escaped(heading), "scope=col");
  all = tag("tr", all);
  for (const std::vector<Html>& row : rows) {
    Html cells;
    for (const Html& cell : row) cells += cells.source.empty() ? tag("th", cell, "scope=row") : tag("td", cell);
    all += tag("tr", cells);
  }
  return tag("div", tag("table", all), "class=wide");
}

/// The first row holds the headings.
inline Html table(const std::vector<std::vector<std::string>>& words) {
  std::vector<std::vector<Html>> rows(words.size() - 1);
  for (std::size_t i = 1; i < words.size(); ++i)
    std::ranges::transform(words[i], std::back_inserter(rows[i - 1]), lines);
  return tag("div", table(words[0], rows), "class=words");
}

inline Html image(std::string_view file, std::string_view description, int width) {
  return {
      fmt::format(R"(<img src="{}" alt="{}" width="{}">)", escaped(file).source, escaped(description).source, width)};
}

/// A small picture that needs no file of its own.
inline Html inline_image(const Tensor& pixels, std::string_view description, int width) {
  const std::string png = encode_png(pixels);
  std::string base64(4 * ceil_div(std::ssize(png), 3) + 1, '\0');
  base64.resize(EVP_EncodeBlock(reinterpret_cast<unsigned char*>(base64.data()),
                                reinterpret_cast<const unsigned char*>(png.data()), static_cast<int>(png.size())));
  return image("data:image/png;base64," + base64, description, width);
}

class Page {
 public:
  Page(std::filesystem::path folder, std::string title) : folder_(std::move(folder)), title_(std::move(title)) {}

  const std::filesystem::path& folder() const { return folder_; }

  void add(const Html& html) { body_ += html; }

  /// Saves NAME.png, and returns the markup that shows it `width` wide.
  Html picture(const std::string& name, const Tensor& pixels, std::string_view description, int width) const {
    save_png(folder_ / (name + ".png"), pixels);
    return image(name + ".png", description, width);
  }

  std::filesystem::path save() const {
    const Html head = Html{R"(<meta charset="utf-8"><meta name="viewport" content="width=device-width">)"} +
                      tag("title", title_) + tag("style", Html{style});
    const Html body = tag("body", tag("h1", title_) + body_);
    write_file(folder_ / "index.html", "<!doctype html>\n" + tag("html", tag("head", head) + body, "lang=en").source);
    return folder_ / "index.html";
  }

 private:
  static constexpr const char* style = R"(
body { font: 18px/1.5 system-ui, sans-serif; color: #1a1a1a; background: #fff; max-width: 60rem; margin: 2rem auto;
       padding: 0 1rem }
img { image-rendering: pixelated; display: block }
figure { display: inline-block; margin: 0 1.5rem 1rem 0 }
figure img { max-width: 100% }
.wide { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .25rem .4rem; text-align: center; border-bottom: 1px solid #ddd }
td { white-space: nowrap }
.words td, .words th { white-space: normal; text-align: left; vertical-align: top; padding: .25rem .7rem }
th[scope=row] { text-align: left; font-weight: normal }
)";

  std::filesystem::path folder_;
  std::string title_;
  Html body_;
};

}  // namespace gestalt::command
