#pragma once

// Names for a classifier's classes.

#include <gestalt/io/file.hpp>

#include <filesystem>
#include <map>
#include <sstream>
#include <string>
#include <vector>

namespace gestalt::resnet {

/// "0", "1", ...: the classes of a network whose file does not name them.
inline std::vector<std::string> numbered_classes(std::size_t count) {
  std::vector<std::string> classes(count);
  for (std::size_t i = 0; i < count; ++i) classes[i] = std::to_string(i);
  return classes;
}

/// One name a line. Blank lines at the end do not count.
inline std::vector<std::string> load_labels(const std::filesystem::path& path) {
  std::string content = read_file(path, 16 << 20);
  if (content.starts_with("\xEF\xBB\xBF")) content.erase(0, 3);  // some editors mark UTF-8 so
  std::erase(content, '\r');
  content.erase(content.find_last_not_of("\n ") + 1);
  std::vector<std::string> labels;
  std::istringstream lines(content);
  for (std::string line; std::getline(lines, line);) labels.push_back(line);
  return labels;
}

/// Puts ImageNet's names in the place of WordNet ids, and of the numbers of a network with as many classes as ImageNet.
/// `imagenet` holds the lines of weights/imagenet-classes.txt, such as "n01440764 tench".
inline std::vector<std::string> readable_classes(std::vector<std::string> classes,
                                                 const std::vector<std::string>& imagenet) {
  const bool numbered = classes == numbered_classes(imagenet.size());
  std::map<std::string, std::string> names;
  for (std::size_t i = 0; i < imagenet.size(); ++i) {
    const std::size_t space = imagenet[i].find(' ');
    names[numbered ? classes[i] : imagenet[i].substr(0, space)] = imagenet[i].substr(space + 1);
  }
  for (std::string& name : classes) {
    if (names.contains(name)) name = names[name];
  }
  return classes;
}

}  // namespace gestalt::resnet
