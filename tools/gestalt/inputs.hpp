#pragma once

// The networks and pictures that users name on the command line.

#include "device.hpp"

#include <gestalt/io/mapped_file.hpp>
#include <gestalt/io/npy.hpp>
#include <gestalt/io/picture.hpp>
#include <gestalt/models/resnet/classifier.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <CLI/CLI.hpp>

#include <cmath>
#include <filesystem>
#include <set>
#include <string>
#include <vector>

namespace gestalt::command {

inline const std::filesystem::path weights_folder = GESTALT_WEIGHTS_DIR;

/// One of the weights folder by its name, or any file.
inline resnet::Classifier load_network(const std::string& name) {
  std::set<std::string> shipped;
  std::error_code no_folder;  // a user's own file needs none
  for (const auto& file : std::filesystem::directory_iterator(weights_folder, no_folder)) {
    if (file.path().extension() == ".safetensors") shipped.insert(file.path().stem());
  }
  require(shipped.contains(name) || std::filesystem::exists(name), name, ": no such network; give ",
          fmt::format("{}", fmt::join(shipped, ", ")),
          " or a file: a ResNet from PyTorch, or a model.safetensors from `gestalt train robust`");
  resnet::Classifier classifier = resnet::load_classifier(
      shipped.contains(name) ? weights_folder / (name + ".safetensors") : std::filesystem::path(name));
  classifier.network.to(chosen_device);
  return classifier;
}

inline std::vector<std::string> class_names(const resnet::Classifier& classifier) {
  return resnet::readable_classes(classifier.classes, resnet::load_labels(weights_folder / "imagenet-classes.txt"));
}

/// uint8 runs to 255, uint16 to 65535, and every other type to 1.
inline Tensor levels_of(const NpyFile& file, const std::string& path) {
  const double white = file.stored_as == NumberType::U8 ? 255 : (file.stored_as == NumberType::U16 ? 65535 : 1);
  const double low = min(file.values.to(float64)).item(), high = max(file.values.to(float64)).item(), rounding = 1e-4;
  require(!std::isnan(high), path, ": contains NaN");
  require(low >= -rounding && high <= white + rounding, path, ": needs values from 0 to 1, got ", low, " to ", high,
          "; scale them, or save levels from 0 to 255 as uint8");
  if (white > 1 && 0 < high && high < white / 200) {
    fmt::print(stderr, "{}: white is {} and the brightest value is {}, so the picture is nearly black\n", path, white,
               high);
  }
  return clamp(file.values.to(float32) / white, 0, 1);
}

/// H x W, C x H x W or H x W x C. The channels are grey, RGB or RGBA.
inline Tensor as_picture(Tensor x, const std::string& path, const Shape& in_file) {
  if (x.rank() == 2) x = stack({x});
  const auto is_channels = [&](Index axis) { return x.rank() == 3 && (x.size(axis) == 1 || x.size(axis) == 3); };
  if (!is_channels(0) && x.rank() == 3 && x.size(2) == 4)
    x = 1 + (slice(x, 2, 0, 3) - 1) * slice(x, 2, 3, 4);  // over white
  if (!is_channels(0) && is_channels(2)) x = permute(x, {2, 0, 1});
  require(is_channels(0), path, ": needs shape H x W, 3 x H x W, H x W x 3 or N x 3 x H x W, got ", in_file);
  return broadcast_to(x, {3, x.size(1), x.size(2)});
}

/// One picture, or with four axes several. They may be only some rows of the file.
inline std::vector<Tensor> pictures_in(const NpyFile& file, const std::string& path, const Shape& in_file) {
  require(file.values.elements() > 0, path, ": needs at least one picture, got ", in_file);
  const Tensor x = levels_of(file, path);
  if (x.rank() != 4) return {as_picture(x, path, in_file)};
  std::vector<Tensor> pictures(x.size(0));
  for (Index i = 0; i < x.size(0); ++i) pictures[i] = as_picture(entry_of(x, i), path, in_file);
  return pictures;
}

/// A picture, or an npy array.
inline std::vector<Tensor> load_pictures(const std::string& path) {
  if (!MappedFile(path).bytes().starts_with(detail::npy_magic)) return {load_picture(path)};
  const NpyFile file = load_npy_file(path);
  return pictures_in(file, path, file.values.shape());
}

inline Size2 with_shorter_side(const Tensor& picture, Index shorter, const std::string& path) {
  const Index height = picture.size(1), width = picture.size(2), given = std::min(height, width);
  const Size2 fitted{(height * shorter + given / 2) / given, (width * shorter + given / 2) / given};
  require(fitted.h * fitted.w <= 4096 * 4096, path, ": would become ", fitted,
          ", past the limit of 4096x4096 pixels in all; crop it, or lower --size");
  return fitted;
}

}  // namespace gestalt::command
