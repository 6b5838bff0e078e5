#pragma once

#include <gestalt/core/tensor.hpp>
#include <gestalt/io/file.hpp>
#include <gestalt/io/numbers.hpp>

#include <zlib.h>

#include <algorithm>
#include <memory>
#include <string>

namespace gestalt {

inline constexpr Index max_idx_bytes = Index{1} << 30;

namespace detail {

/// zlib reads gzipped and plain files alike.
class GzipReader {
 public:
  explicit GzipReader(const std::filesystem::path& path) {
    require_regular_or_missing(path);
    file_.reset(gzopen(path.c_str(), "rb"));
    require_success(file_ != nullptr, "open the file");
  }

  /// Grows piece by piece, so that a header that claims too much costs no memory.
  std::string read_up_to(Index count) {
    std::string bytes;
    while (std::ssize(bytes) < count) {
      const Index before = std::ssize(bytes), piece = std::min(count - before, Index{1} << 20);
      bytes.resize(before + piece);
      const int got = gzread(file_.get(), &bytes[before], static_cast<unsigned>(piece));
      int status = Z_OK;
      gzerror(file_.get(), &status);
      require(status != Z_BUF_ERROR, "is cut short: its gzip stream ends early");
      require(status == Z_OK, "has a damaged gzip stream: ", zError(status));
      bytes.resize(before + got);
      if (got < piece) break;
    }
    return bytes;
  }

 private:
  std::unique_ptr<gzFile_s, int (*)(gzFile)> file_{nullptr, gzclose};
};

struct IdxFile {
  NumberType type;
  Shape shape;
  std::string big_endian_data;
};

inline NumberType idx_type(const std::string& magic) {
  if (magic.size() == 4 && magic[0] == 0 && magic[1] == 0) {
    switch (magic[2]) {
      case 0x08: return NumberType::U8;
      case 0x09: return NumberType::I8;
      case 0x0B: return NumberType::I16;
      case 0x0C: return NumberType::I32;
      case 0x0D: return NumberType::F32;
      case 0x0E: return NumberType::F64;
      default: break;
    }
  }
  fail("is not an IDX file; if it was downloaded, delete it and download it again");
}

inline IdxFile read_idx(const std::filesystem::path& path) {
  return naming_file(path, [&] {
    GzipReader reader(path);
    const std::string magic = reader.read_up_to(4);
    const NumberType type = idx_type(magic);
    Shape shape(read_number<std::uint8_t>(&magic[3]));
    for (Index& size : shape) {
      const std::string bytes = reader.read_up_to(4);
      require(bytes.size() == 4, "is cut short inside its header");
      size = read_number<std::uint32_t>(bytes.data(), std::endian::big);
    }
    const Index needed = stored_bytes(type, shape);
    require(needed <= max_idx_bytes, "shape ", shape, " needs ", needed, " bytes, past the limit of ", max_idx_bytes);
    IdxFile file{type, shape, reader.read_up_to(needed + 1)};  // one more, so that zlib goes on to the checksum
    require_data_length(file.big_endian_data, type, shape);
    return file;
  });
}

}  // namespace detail

/// Reads MNIST's format, gzipped or not. Keeps float32 and float64; integers give int64.
inline Tensor load_idx(const std::filesystem::path& path) {
  const detail::IdxFile file = detail::read_idx(path);
  return detail::decode_numbers(file.big_endian_data, file.type, file.shape, std::endian::big);
}

}  // namespace gestalt
