#pragma once

// For tests that read and write files.

#include <gestalt/core/tensor.hpp>
#include <gestalt/io/file.hpp>

#include <zlib.h>

#include <cmath>
#include <filesystem>
#include <fstream>
#include <limits>
#include <string>

#include "catch.hpp"

namespace gestalt::file_tests {

namespace fs = std::filesystem;

/// Written by tests/fixtures/make_fixtures.py.
inline fs::path fixture(const fs::path& name) { return fs::path(GESTALT_SOURCE_DIR) / "tests/fixtures" / name; }

/// An empty folder that lasts as long as this object.
class ScratchFolder {
 public:
  ScratchFolder() {
    std::string pattern = fs::temp_directory_path() / "gestalt-test-XXXXXX";
    REQUIRE(mkdtemp(pattern.data()) != nullptr);
    path_ = pattern;
  }
  ~ScratchFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;

  const fs::path& path() const { return path_; }
  fs::path operator/(const fs::path& name) const { return path_ / name; }

  fs::path put(const fs::path& name, std::string_view bytes) const {
    fs::path path = path_ / name;
    fs::create_directories(path.parent_path());
    std::ofstream(path, std::ios::binary) << bytes;
    return path;
  }

  fs::path put_gzipped(const fs::path& name, std::string_view bytes) const {
    fs::path path = put(name, "");
    gzFile file = gzopen(path.c_str(), "wb");
    gzwrite(file, bytes.data(), static_cast<unsigned>(bytes.size()));
    gzclose(file);
    return path;
  }

 private:
  fs::path path_;
};

/// Checks that load(path) throws an Error that names both the file and the cause.
template <class Load>
void check_refused(const Load& load, const fs::path& path, const std::string& cause) {
  std::string message = "no error";
  try {
    load(path);
  } catch (const Error& error) {
    message = error.what();
  }
  CHECK_THAT(message, ContainsSubstring(path.string()) && ContainsSubstring(cause));
}

/// Checks that load() refuses the file wherever it is cut, except within its last `spare` bytes.
template <class Load>
void check_every_cut_refused(const Load& load, const fs::path& whole, std::size_t spare = 0) {
  const ScratchFolder folder;
  const std::string bytes = read_file(whole);
  for (std::size_t length = 0; length + spare < bytes.size(); ++length) {
    CAPTURE(whole, length);
    check_refused(load, folder.put("cut", bytes.substr(0, length)), "");
    fs::remove(folder / "cut");  // overwriting would wait for the disk
  }
}

/// Infinite if the shapes differ or a value is NaN.
inline double largest_gap(const Tensor& a, const Tensor& b) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  if (a.shape() != b.shape()) return infinity;
  const std::vector<double> left = a.to_vector<double>(), right = b.to_vector<double>();
  double largest = 0;
  for (std::size_t i = 0; i < left.size(); ++i) {
    const double gap = std::abs(left[i] - right[i]);
    largest = std::max(largest, std::isnan(gap) ? infinity : gap);
  }
  return largest;
}

inline std::string replaced(std::string bytes, const std::string& from, const std::string& to) {
  return bytes.replace(bytes.find(from), from.size(), to);
}

/// An IDX file of the given type code, with `data` after the header.
inline std::string idx_bytes(char type, const Shape& shape, const std::string& data) {
  std::string bytes{'\0', '\0', type, static_cast<char>(shape.rank())};
  for (const Index size : shape) {
    for (const int shift : {24, 16, 8, 0}) bytes += static_cast<char>(size >> shift);
  }
  return bytes + data;
}

}  // namespace gestalt::file_tests
