#pragma once

#include <gestalt/core/tensor.hpp>
#include <gestalt/io/file.hpp>
#include <gestalt/io/stored_tensor.hpp>

#include <algorithm>
#include <array>
#include <sstream>
#include <string>
#include <string_view>

namespace gestalt {

struct NpyFile {
  Tensor values;
  NumberType stored_as;
};

namespace detail {

inline constexpr std::string_view npy_magic = "\x93NUMPY";

inline constexpr auto npy_types = std::to_array<NamedType>({{"b1", NumberType::Bool},
                                                            {"u1", NumberType::U8},
                                                            {"u2", NumberType::U16},
                                                            {"u4", NumberType::U32},
                                                            {"u8", NumberType::U64},
                                                            {"i1", NumberType::I8},
                                                            {"i2", NumberType::I16},
                                                            {"i4", NumberType::I32},
                                                            {"i8", NumberType::I64},
                                                            {"f2", NumberType::F16},
                                                            {"f4", NumberType::F32},
                                                            {"f8", NumberType::F64}});

/// Takes the header off the front: a Python dictionary such as {'descr': '<f4', 'fortran_order': False, 'shape': (3,)}.
inline std::string take_npy_header(std::string_view& bytes) {
  require(!bytes.starts_with("PK"), "is a zip archive such as .npz; save one array with numpy.save");
  require(bytes.starts_with(npy_magic), bytes.empty() ? "is empty" : "is not a NumPy .npy file");
  require(bytes.size() >= 12, "is cut short inside its header");
  const int version = read_number<std::uint8_t>(&bytes[6]);
  require(1 <= version && version <= 3, "needs npy version 1 to 3, got ", version);
  const std::size_t start = version == 1 ? 10 : 12;
  const std::size_t length =
      version == 1 ? read_number<std::uint16_t>(&bytes[8]) : read_number<std::uint32_t>(&bytes[8]);
  require(start + length <= bytes.size(), "is cut short inside its header");
  require(length <= UINT16_MAX, "has a header of ", length, " bytes, past the limit of ", UINT16_MAX);
  std::string header(bytes.substr(start, length));
  bytes.remove_prefix(start + length);
  std::erase(header, ' ');
  std::replace(header.begin(), header.end(), '"', '\'');
  return header;
}

/// The text between `opening` and the next of the `closing` characters.
inline std::string npy_field(const std::string& header, std::string_view opening, std::string_view closing) {
  const std::size_t found = header.find(opening), start = found + opening.size();
  const std::size_t end = found == std::string::npos ? found : header.find_first_of(closing, start);
  require(end != std::string::npos, "has a damaged header: found no ", opening, "...", closing[0]);
  return header.substr(start, end - start);
}

inline NumberType npy_type(std::string_view descr) {
  for (const auto& [name, type] : npy_types) {
    if (descr.find_first_of("<>|=") == 0 && descr.substr(1) == name) return type;
  }
  fail("needs floats of 16 to 64 bits, integers or bool, got type '", descr, "'; convert with .astype('float32')");
}

inline Shape npy_shape(const std::string& sizes) {
  Shape shape;
  std::istringstream list(sizes);
  for (std::string size; std::getline(list, size, ',');) {
    if (size.ends_with('L')) size.pop_back();  // as Python 2 wrote long integers
    const bool is_number = !size.empty() && size.find_first_not_of("0123456789") == std::string::npos;
    require(is_number && size.size() <= 18, "has a damaged header: (", sizes, ") is not a shape");
    shape.push_back(std::stoll(size));
  }
  return shape;
}

inline StoredTensor stored_npy(std::string_view bytes) {
  const std::string header = take_npy_header(bytes);
  require(header.find("'descr':[") == std::string::npos, "holds records; save one field as a plain array");
  const std::string descr = npy_field(header, "'descr':'", "'"), fortran = npy_field(header, "'fortran_order':", ",}");
  require(fortran == "True" || fortran == "False", "has a damaged header: fortran_order is '", fortran, "'");
  const NumberType type = npy_type(descr);
  const Shape shape = npy_shape(npy_field(header, "'shape':(", ")"));
  StoredTensor stored(bytes, type, shape, descr[0] == '>' ? std::endian::big : std::endian::little);
  if (fortran == "False") return stored;
  Strides strides = strides_of(Shape(shape.rbegin(), shape.rend()), Layout::RowMajor);  // the first axis runs fastest
  std::reverse(strides.begin(), strides.end());
  return stored.view(shape, strides, 0);
}

inline std::string npy_header(const Tensor& x) {
  std::string sizes;
  for (const Index size : x.shape()) sizes += (sizes.empty() ? "" : ", ") + std::to_string(size);
  if (x.rank() == 1) sizes += ',';
  std::string header = text("{'descr': '<", x.dtype() == int64 ? 'i' : 'f', bytes_of(x.dtype()),
                            "', 'fortran_order': False, 'shape': (", sizes, "), }");
  constexpr Index before_header = 10, alignment = 64;
  header.resize(round_up(before_header + std::ssize(header) + 1, alignment) - before_header, ' ');
  header.back() = '\n';
  std::string bytes = text(npy_magic, '\1', '\0');
  append_number(bytes, static_cast<std::uint16_t>(header.size()));
  return bytes + header;
}

}  // namespace detail

/// The values, and the type that the file held them in.
inline NpyFile load_npy_file(const std::filesystem::path& path) {
  const std::string bytes = read_file(path);
  return detail::naming_file(path, [&] {
    const StoredTensor stored = detail::stored_npy(bytes);
    return NpyFile{stored.load(), stored.type()};
  });
}

/// Keeps float32 and float64. float16 gives float32; integers and bool give int64.
inline Tensor load_npy(const std::filesystem::path& path) { return load_npy_file(path).values; }

inline void save_npy(const std::filesystem::path& path, const Tensor& x) {
  const std::string header = detail::naming_file(path, [&] { return detail::npy_header(x); });
  write_pieces(path, {header, detail::bytes_in(x)});
}

}  // namespace gestalt
