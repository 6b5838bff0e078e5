#pragma once

// The pictures that users name on the command line.

#include <gestalt/gestalt.hpp>
#include <gestalt/io/mapped_file.hpp>
#include <gestalt/io/npy.hpp>
#include <gestalt/io/picture.hpp>

#include <print>
#include <string>
#include <vector>

namespace gestalt::command {

/// Floats run to 1, and uint8 to 255. Other integers run to the least that fits: 1, 255, or for uint16 65535.
inline double white_of(const StoredTensor& array) {
  if (array.type() == NumberType::U8) return 255;
  if (detail::dtype_for(array.type()) != int64 || array.shape().rank() == 0 || array.shape().elements() == 0) return 1;
  double highest = 0;
  for (Index row = 0; row < array.shape()[0]; ++row)  // the whole may not fit in memory
    highest = std::max(highest, max(array.rows(row, row + 1).load().to(float64)).item());
  if (highest <= 1) return 1;
  return highest > 255 && array.type() == NumberType::U16 ? 65535 : 255;
}

/// An npy file of pictures, which is read only as far as it is needed.
class PictureArray {
 public:
  explicit PictureArray(const std::string& path)
      : path_(path),
        file_(path),
        stored_(detail::naming_file(path, [&] { return detail::stored_npy(file_.bytes()); })),
        white_(detail::naming_file(path, [&] { return white_of(stored_); })) {
    require(shape().elements() > 0, path, ": needs at least one picture, got ", shape());
  }

  static bool is_at(const std::string& path) { return MappedFile(path).bytes().starts_with(detail::npy_magic); }

  const Shape& shape() const { return stored_.shape(); }
  /// With four axes it holds several pictures.
  Index count() const { return shape().rank() == 4 ? shape()[0] : 1; }
  /// All its values, from 0 to 1.
  Tensor levels() const { return levels_of(stored_); }

  /// Each is 3 x H x W.
  std::vector<Tensor> pictures(Index first, Index end) const {
    if (shape().rank() != 4) return {as_picture(levels())};
    const Tensor x = levels_of(stored_.rows(first, end));
    std::vector<Tensor> each(end - first);
    for (Index i = 0; i < end - first; ++i) each[i] = as_picture(entry_of(x, i));
    return each;
  }

 private:
  Tensor levels_of(const StoredTensor& part) const {
    const Tensor values = detail::naming_file(path_, [&] { return part.load(); });
    const double low = min(values.to(float64)).item(), high = max(values.to(float64)).item(), rounding = 1e-4;
    require(!std::isnan(high), path_, ": contains NaN");
    require(low >= -rounding && high <= white_ + rounding, path_, ": needs values from 0 to ", white_, ", got ", low,
            " to ", high, "; save floats from 0 to 1, integers from 0 to 255, or uint16");
    if (white_ > 1 && 0 < high && high < white_ / 200) {
      std::println(stderr, "{}: white is {} and the brightest value is {}, so the picture is nearly black", path_,
                   white_, high);
    }
    return clamp(values.to(float32) / white_, 0, 1);
  }

  /// H x W, C x H x W or H x W x C. The channels are grey, RGB or RGBA.
  Tensor as_picture(Tensor x) const {
    if (x.rank() == 2) x = stack({x});
    const auto is_channels = [&](Index axis) { return x.rank() == 3 && (x.size(axis) == 1 || x.size(axis) == 3); };
    if (!is_channels(0) && x.rank() == 3 && x.size(2) == 4)
      x = 1 + (slice(x, 2, 0, 3) - 1) * slice(x, 2, 3, 4);  // over white
    if (!is_channels(0) && is_channels(2)) x = permute(x, {2, 0, 1});
    require(is_channels(0), path_, ": needs shape H x W, 3 x H x W, H x W x 3 or N x 3 x H x W, got ", shape());
    return broadcast_to(x, {3, x.size(1), x.size(2)});
  }

  std::string path_;
  MappedFile file_;
  StoredTensor stored_;
  double white_;
};

/// A picture, or an npy array.
inline std::vector<Tensor> load_pictures(const std::string& path) {
  if (!PictureArray::is_at(path)) return {load_picture(path)};
  const PictureArray array(path);
  return array.pictures(0, array.count());
}

inline Size2 with_shorter_side(const Tensor& picture, Index shorter, const std::string& path) {
  const Index height = picture.size(1), width = picture.size(2), given = std::min(height, width);
  const Size2 fitted{(height * shorter + given / 2) / given, (width * shorter + given / 2) / given};
  require(fitted.h * fitted.w <= 4096 * 4096, path, ": would become ", fitted,
          ", past the limit of 4096x4096 pixels in all; crop it, or lower --size");
  return fitted;
}

}  // namespace gestalt::command
