#pragma once

// Writing to the data folder. A failure here is a std::system_error and not an Error, because no other mirror can help.

#include <gestalt/io/file.hpp>

#include <sys/file.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <functional>
#include <string_view>
#include <system_error>

namespace gestalt::fetch::detail {

namespace fs = std::filesystem;
using gestalt::detail::OpenFile;

inline void check_system_call(bool succeeded) {
  if (!succeeded) throw std::system_error(errno, std::generic_category());
}

inline OpenFile open_file(const fs::path& path, const char* mode) {
  OpenFile file(std::fopen(path.c_str(), mode));
  check_system_call(file != nullptr);
  return file;
}

/// A file that is written piece by piece.
class FileWriter {
 public:
  explicit FileWriter(const fs::path& path) : file_(open_file(path, "wb")) {}

  void write(std::string_view bytes) {
    check_system_call(std::fwrite(bytes.data(), 1, bytes.size(), file_.get()) == bytes.size());
  }

  /// The last bytes reach the disk only now, and may find it full.
  void close() { check_system_call(std::fclose(file_.release()) == 0); }

 private:
  OpenFile file_;
};

/// Lets one fetch at a time write to a folder. The system frees the lock when its holder ends, even by a kill.
inline OpenFile lock_folder(const fs::path& folder, const std::function<void()>& before_waiting) {
  create_directories(folder.parent_path());
  OpenFile lock = open_file(folder.parent_path() / text('.', folder.filename().string(), ".lock"), "ae");
  if (flock(fileno(lock.get()), LOCK_EX | LOCK_NB) != 0) {
    before_waiting();
    check_system_call(flock(fileno(lock.get()), LOCK_EX) == 0);
  }
  return lock;
}

/// A hidden place for unfinished work. It lies inside the folder, because a rename is atomic only within one disk.
class Draft {
 public:
  /// Needs the folder's lock.
  explicit Draft(const fs::path& folder) : path_(folder / ".gestalt-draft"), made_folder_(create_directory(folder)) {
    remove_all(path_);  // left by a fetch that was killed
    create_directory(path_);
  }
  ~Draft() {
    std::error_code ignored;
    remove_all(path_, ignored);
    if (made_folder_) remove(path_.parent_path(), ignored);  // only if it is still empty
  }
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;

  const fs::path& path() const { return path_; }

 private:
  fs::path path_;
  bool made_folder_;
};

}  // namespace gestalt::fetch::detail
