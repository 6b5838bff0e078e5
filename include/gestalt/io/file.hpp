#pragma once

#include <gestalt/core/error.hpp>

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <random>
#include <span>
#include <string>
#include <string_view>
#include <system_error>

namespace gestalt {

inline constexpr std::uintmax_t max_file_bytes = std::uintmax_t{4} << 30;

namespace detail {

/// Runs body(), and puts the file's name in front of whatever goes wrong.
template <class Body>
auto naming_file(const std::filesystem::path& path, const Body& body) {
  try {
    return body();
  } catch (const std::system_error& error) {
    fail(path.string(), ": ", error.code().message());
  } catch (const std::exception& error) {
    fail(path.string(), ": ", error.what());
  }
}

/// Turns the failure of a C call into an error with the system's reason.
inline void require_success(bool succeeded, std::string_view action) {
  const int reason = errno;
  if (!succeeded) fail("cannot ", action, ": ", std::generic_category().message(reason));
}

struct CloseFile {
  void operator()(std::FILE* file) const { static_cast<void>(std::fclose(file)); }
};
using OpenFile = std::unique_ptr<std::FILE, CloseFile>;

inline void require_regular_or_missing(const std::filesystem::path& path) {
  require(!is_directory(path), "is a folder, not a file");
  require(is_regular_file(path) || !exists(path), "is a device or a pipe, not a file");
}

inline OpenFile open_to_read(const std::filesystem::path& path, std::uintmax_t max_bytes) {
  require_regular_or_missing(path);
  OpenFile file(std::fopen(path.c_str(), "rb"));
  require_success(file != nullptr, "open the file");
  require(file_size(path) <= max_bytes, "has ", file_size(path), " bytes, past the limit of ", max_bytes);
  return file;
}

inline void write_new_file(const std::filesystem::path& path, std::span<const std::string_view> pieces) {
  const OpenFile file(std::fopen(path.c_str(), "wbx"));
  require_success(file != nullptr, "create the file");
  bool written = true;
  for (const std::string_view bytes : pieces)
    written = written && (bytes.empty() || std::fwrite(bytes.data(), bytes.size(), 1, file.get()) == 1);
  require_success(written && std::fflush(file.get()) == 0 && fsync(fileno(file.get())) == 0, "write the file");
}

/// Makes a rename outlast a power cut. Some file systems cannot, and the file is in place either way.
inline void sync_folder(const std::filesystem::path& folder) {
  const int handle = open(folder.c_str(), O_RDONLY);
  if (handle < 0) return;
  fsync(handle);
  close(handle);
}

}  // namespace detail

inline std::string read_file(const std::filesystem::path& path, std::uintmax_t max_bytes = max_file_bytes) {
  return detail::naming_file(path, [&] {
    const detail::OpenFile file = detail::open_to_read(path, max_bytes);
    const std::uintmax_t size = file_size(path);
    std::string bytes(size, '\0');
    detail::require_success(std::fread(bytes.data(), 1, size, file.get()) == size, "read the file");
    return bytes;
  });
}

/// Whatever happens, `path` afterwards holds its old content or all of the new. Its folder must exist.
inline void write_pieces(const std::filesystem::path& path, std::initializer_list<std::string_view> pieces) {
  detail::naming_file(path, [&] {
    const std::filesystem::path target = weakly_canonical(absolute(path));  // a link stays a link
    detail::require_regular_or_missing(target);
    const std::filesystem::path draft = target.parent_path() / text(".gestalt-", getpid(), '-', std::random_device()());
    try {
      detail::write_new_file(draft, pieces);
      if (exists(target)) permissions(draft, status(target).permissions());
      std::filesystem::rename(draft, target);
    } catch (...) {
      unlink(draft.c_str());
      throw;
    }
    detail::sync_folder(target.parent_path());
  });
}

/// The same in one piece.
inline void write_file(const std::filesystem::path& path, std::string_view bytes) { write_pieces(path, {bytes}); }

}  // namespace gestalt
