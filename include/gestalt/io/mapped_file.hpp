#pragma once

#include <gestalt/io/file.hpp>

#include <sys/mman.h>

#include <filesystem>
#include <string_view>

namespace gestalt {

/// A file's bytes, of which the system reads only those that are looked at. The file must not shrink meanwhile.
class MappedFile {
 public:
  explicit MappedFile(const std::filesystem::path& path) {
    detail::naming_file(path, [&] {
      const detail::OpenFile file = detail::open_to_read(path, max_file_bytes);
      size_ = file_size(path);
      if (size_ > 0) start_ = mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, fileno(file.get()), 0);
      detail::require_success(start_ != MAP_FAILED, "read the file");
    });
  }
  ~MappedFile() {
    if (start_ != nullptr) munmap(start_, size_);
  }
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;

  std::string_view bytes() const { return {static_cast<const char*>(start_), size_}; }

 private:
  void* start_ = nullptr;
  std::size_t size_ = 0;
};

}  // namespace gestalt
