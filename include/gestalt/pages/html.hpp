#pragma once

// Pieces of HTML, and the look that all pages share.

#include <gestalt/io/picture.hpp>

#include <openssl/evp.h>

#include <algorithm>
#include <format>
#include <string>
#include <string_view>
#include <vector>

namespace gestalt::pages {

/// Markup. Plain text becomes this only through `escaped`, so a file's name can never act as a tag.
struct Html {
  std::string source{};

  Html& operator+=(const Html& more) {
    source += more.source;
    return *this;
  }
  friend Html operator+(Html a, const Html& b) { return a += b; }
};

/// Outside attributes, "&<" are the only letters that need it.
inline Html escaped(std::string_view words, std::string_view special = "&<>\"'") {
  Html html;
  for (const char c : words) {
    html.source += special.find(c) != std::string_view::npos ? std::format("&#{};", int{c}) : std::string(1, c);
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
  return {std::format("<{0}{1}{2}>{3}</{0}>\n", name, attributes.empty() ? "" : " ", attributes, content.source)};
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
  return tag("div", tag("table", all), "class=wide tabindex=0");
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
      std::format(R"(<img src="{}" alt="{}" width="{}">)", escaped(file).source, escaped(description).source, width)};
}

inline std::string base64(std::string_view bytes) {
  std::string letters(4 * ceil_div(std::ssize(bytes), 3) + 1, '\0');
  letters.resize(EVP_EncodeBlock(reinterpret_cast<unsigned char*>(letters.data()),
                                 reinterpret_cast<const unsigned char*>(bytes.data()), static_cast<int>(bytes.size())));
  return letters;
}

/// A small picture that needs no file of its own.
inline Html inline_image(const Tensor& pixels, std::string_view description, int width) {
  return image("data:image/png;base64," + base64(encode_png(pixels)), description, width);
}

inline constexpr const char* shared_style = R"(
body { font: 18px/1.5 system-ui, sans-serif; color: #1a1a1a; background: #fff; max-width: 60rem; margin: 2rem auto;
       padding: 0 1rem }
:focus-visible { outline: 3px solid #1a1a1a; outline-offset: 2px }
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

/// All of an HTML file. Its empty icon keeps the browser from asking for one.
inline std::string document(std::string_view title, const Html& body, const std::string& more_style = "") {
  const Html head = Html{R"(<meta charset="utf-8"><meta name="viewport" content="width=device-width">)"} +
                    Html{R"(<link rel="icon" href="data:,">)"} + tag("title", title) +
                    tag("style", Html{shared_style + more_style});
  return "<!doctype html>\n" + tag("html", tag("head", head) + tag("body", tag("h1", title) + body), "lang=en").source;
}

}  // namespace gestalt::pages
