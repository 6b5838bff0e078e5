#include <gestalt/io/file.hpp>

#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>

#include "files.hpp"

namespace gestalt::file_tests {
namespace {

/// While it lives, writes past `bytes` fail as they do on a full disk.
class FileSizeLimit {
 public:
  explicit FileSizeLimit(rlim_t bytes) : handler_(std::signal(SIGXFSZ, SIG_IGN)) {
    getrlimit(RLIMIT_FSIZE, &before_);
    const rlimit small{bytes, before_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &small);
  }
  ~FileSizeLimit() {
    setrlimit(RLIMIT_FSIZE, &before_);
    std::signal(SIGXFSZ, handler_);
  }

 private:
  void (*handler_)(int);
  rlimit before_{};
};

}  // namespace

TEST_CASE("write_file replaces a file and keeps its permissions and links") {
  const ScratchFolder folder;
  const fs::path path = folder.put("déjà vu", "the older and longer content");
  fs::permissions(path, fs::perms::owner_read | fs::perms::owner_write);
  fs::create_symlink(path, folder / "link");
  const std::string bytes("a\0\r\n\xFF", 5);
  write_file(folder / "link", bytes);
  CHECK(read_file(path) == bytes);
  CHECK(fs::is_symlink(folder / "link"));
  CHECK(fs::status(path).permissions() == (fs::perms::owner_read | fs::perms::owner_write));
}

TEST_CASE("a write that fails half way leaves the old file and nothing else") {
  const ScratchFolder folder;
  const fs::path path = folder.put("model", "old");
  const std::size_t size = GENERATE(100, 100000);  // inside and past the C library's buffer
  const auto write = [&](const fs::path& target) {
    const FileSizeLimit limit(10);
    write_file(target, std::string(size, 'x'));
  };
  check_refused(write, path, "cannot write");
  CHECK(read_file(path) == "old");
  CHECK(std::distance(fs::directory_iterator(folder.path()), {}) == 1);
}

TEST_CASE("what is not an ordinary file is refused") {
  const ScratchFolder folder;
  const auto read = [](const fs::path& path) { read_file(path, 3); };
  const auto write = [](const fs::path& path) { write_file(path, "x"); };
  REQUIRE(mkfifo((folder / "pipe").c_str(), 0600) == 0);
  check_refused(read, folder / "missing", "No such file");
  check_refused(read, folder.path(), "folder");
  check_refused(read, folder / "pipe", "a device or a pipe");
  check_refused(read, folder.put("long", "1234"), "limit of 3");
  check_refused(write, folder / "missing/file", "No such file");
  check_refused(write, folder.path(), "folder");
  check_refused(write, folder / "pipe", "a device or a pipe");
}

}  // namespace gestalt::file_tests
