#pragma once

// Finds the pictures in a folder, among whatever else lies about.

#include <gestalt/io/picture.hpp>

#include <algorithm>
#include <array>
#include <cctype>
#include <filesystem>
#include <map>
#include <string>
#include <utility>
#include <vector>

namespace gestalt::detail {

using Paths = std::vector<std::filesystem::path>;

inline std::string lower_case(std::string name) {
  for (char& letter : name) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return name;
}

/// Pads each number with zeros, so that x_2 sorts before x_10.
inline std::string natural_key(std::string_view name) {
  constexpr std::size_t padded_length = 20;
  std::string key;
  while (!name.empty()) {
    const std::size_t digits = std::min(name.find_first_not_of("0123456789"), name.size());
    if (0 < digits && digits < padded_length) key.append(padded_length - digits, '0');
    const std::size_t taken = std::max<std::size_t>(digits, 1);
    key += name.substr(0, taken);
    name.remove_prefix(taken);
  }
  return key;
}

/// A folder's entries in natural order, without hidden ones and what macOS adds to zip files.
inline Paths visible_entries(const std::filesystem::path& folder) {
  std::vector<std::pair<std::string, std::string>> keys_and_names;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    const std::string name = entry.path().filename().string();
    if (!name.starts_with('.') && name != "__MACOSX") keys_and_names.emplace_back(natural_key(name), name);
  }
  std::sort(keys_and_names.begin(), keys_and_names.end());
  Paths entries;
  for (const auto& [key, name] : keys_and_names) entries.push_back(folder / name);
  return entries;
}

/// A picture's extension counts even where we cannot read the file: an error is better than a picture quietly left out.
inline bool is_picture_file(const std::filesystem::path& path) {
  static constexpr std::array extensions{".png", ".jpg", ".jpeg", ".bmp",  ".pgm",  ".ppm", ".pnm",
                                         ".gif", ".tif", ".tiff", ".webp", ".heic", ".avif"};
  const std::string extension = lower_case(path.extension().string());
  if (std::find(extensions.begin(), extensions.end(), extension) != extensions.end()) return true;
  int width = 0, height = 0, channels = 0;
  return is_regular_file(path) && stbi_info(path.c_str(), &width, &height, &channels) != 0;
}

/// The pictures at any depth, in natural order. A link back to a folder on the way there is passed over.
inline Paths pictures_below(const std::filesystem::path& folder, Paths way_there = {}) {
  const std::filesystem::path real = canonical(folder);
  if (std::find(way_there.begin(), way_there.end(), real) != way_there.end()) return {};
  way_there.push_back(real);
  Paths pictures;
  for (const std::filesystem::path& entry : visible_entries(folder)) {
    if (is_directory(entry)) {
      const Paths nested = pictures_below(entry, way_there);
      pictures.insert(pictures.end(), nested.begin(), nested.end());
    } else if (is_picture_file(entry)) {
      pictures.push_back(entry);
    }
  }
  return pictures;
}

struct ClassFolder {
  std::string name;
  Paths pictures;
};

/// The sub-folders that hold pictures.
inline std::vector<ClassFolder> class_folders(const std::filesystem::path& folder) {
  std::vector<ClassFolder> classes;
  for (const std::filesystem::path& entry : visible_entries(folder)) {
    if (!is_directory(entry)) continue;
    Paths pictures = pictures_below(entry, {canonical(folder)});
    if (!pictures.empty()) classes.push_back({entry.filename().string(), std::move(pictures)});
  }
  return classes;
}

/// Sorts pictures named like Ada_Lovelace_0001.jpg into classes. Gives none unless all are named so.
inline std::vector<ClassFolder> classes_by_name(const Paths& pictures) {
  std::vector<ClassFolder> classes;
  std::map<std::string, std::size_t> numbers;
  for (const std::filesystem::path& picture : pictures) {
    const std::string stem = picture.stem().string();
    const std::size_t mark = stem.find_last_not_of("0123456789");
    if (mark == stem.npos || mark == 0 || mark + 1 == stem.size() || stem[mark] != '_') return {};
    const auto [entry, is_new] = numbers.try_emplace(stem.substr(0, mark), classes.size());
    if (is_new) classes.push_back({entry->first, {}});
    classes[entry->second].pictures.push_back(picture);
  }
  return classes;
}

}  // namespace gestalt::detail
