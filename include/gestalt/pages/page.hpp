#pragma once

// A static HTML page, with its pictures as PNG files beside it.

#include <gestalt/pages/html.hpp>

#include <filesystem>
#include <string>
#include <utility>

namespace gestalt::pages {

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
    write_file(folder_ / "index.html", document(title_, body_));
    return folder_ / "index.html";
  }

 private:
  std::filesystem::path folder_;
  std::string title_;
  Html body_;
};

}  // namespace gestalt::pages
