#pragma once

#include <gestalt/core/tensor.hpp>
#include <gestalt/io/numbers.hpp>

#include <bit>
#include <cstring>
#include <map>
#include <string>
#include <string_view>
#include <utility>

namespace gestalt {

/// A tensor that still lies in its file's bytes, which must outlive it. It costs nothing until it is loaded.
class StoredTensor {
 public:
  /// Row-major values that fill `bytes` exactly.
  StoredTensor(std::string_view bytes, NumberType type, const Shape& shape, std::endian order = std::endian::little)
      : bytes_(bytes), type_(type), shape_(shape), order_(order) {
    detail::require_data_length(bytes, type, shape);
    strides_ = strides_of(shape, Layout::RowMajor);
  }

  NumberType type() const { return type_; }
  const Shape& shape() const { return shape_; }

  /// The same memory, walked in another way from value number `offset` on: PyTorch's `as_strided`.
  StoredTensor view(const Shape& shape, const Strides& strides, Index offset) const {
    require(shape.size() == strides.size(), "has ", shape.size(), " sizes but ", strides.size(), " strides");
    StoredTensor part = *this;
    part.shape_ = shape;
    part.strides_ = strides;
    if (detail::stored_bytes(type_, shape) == 0) return part;
    const Index held = std::ssize(bytes_) / width();
    bool inside = 0 <= offset && offset < held;
    for (Index axis = 0, room = held - 1 - (inside ? offset : 0); inside && axis < shape.rank(); ++axis) {
      if (shape[axis] == 1) continue;
      inside = 0 <= strides[axis] && strides[axis] <= room / (shape[axis] - 1);  // a product could overflow
      if (inside) room -= strides[axis] * (shape[axis] - 1);
    }
    require(inside, "shape ", shape, " with strides ", Shape(strides.begin(), strides.end()), " from offset ", offset,
            " reaches outside the ", held, " values that are stored");
    part.bytes_.remove_prefix(offset * width());
    return part;
  }

  /// The part from `first` to `end` along the first axis.
  StoredTensor rows(Index first, Index end) const {
    require(shape_.rank() > 0 && 0 <= first && first < end && end <= shape_[0], "rows: ", first, " to ", end,
            " do not lie in shape ", shape_);
    Shape fewer = shape_;
    fewer[0] = end - first;
    return view(fewer, strides_, first * strides_[0]);
  }

  Tensor load() const {
    if (strides_ != strides_of(shape_, Layout::RowMajor))
      return detail::decode_numbers(gathered(), type_, shape_, order_);
    return detail::decode_numbers(bytes_.substr(0, detail::stored_bytes(type_, shape_)), type_, shape_, order_);
  }

 private:
  Index width() const { return detail::stored_bytes(type_, {}); }

  /// The values' bytes in row-major order.
  std::string gathered() const {
    std::string bytes(detail::stored_bytes(type_, shape_), '\0');
    if (bytes.empty()) return bytes;
    detail::with_number_type(type_, [&]<class Stored>() {
      const Walk<2> walk(shape_, {strides_of(shape_, Layout::RowMajor), strides_});
      walk.lines(0, shape_.elements(), [&](const Walk<2>::Offsets& start, Index length) {
        for (Index i = 0; i < length; ++i) {
          std::memcpy(&bytes[(start[0] + i) * sizeof(Stored)],
                      &bytes_[(start[1] + i * walk.steps()[1]) * sizeof(Stored)], sizeof(Stored));
        }
      });
    });
    return bytes;
  }

  std::string_view bytes_;
  NumberType type_;
  Shape shape_;
  Strides strides_;
  std::endian order_;
};

using StoredTensors = std::map<std::string, StoredTensor>;

namespace detail {

/// Runs body(), and puts the tensor's name in front of whatever goes wrong.
template <class Body>
auto naming_tensor(const std::string& name, const Body& body) {
  try {
    return body();
  } catch (const std::exception& error) {
    fail("tensor '", name, "': ", error.what());
  }
}

inline std::map<std::string, Tensor> load_each(const StoredTensors& stored) {
  std::map<std::string, Tensor> tensors;
  for (const auto& named : stored)
    tensors[named.first] = naming_tensor(named.first, [&] { return named.second.load(); });
  return tensors;
}

}  // namespace detail
}  // namespace gestalt
