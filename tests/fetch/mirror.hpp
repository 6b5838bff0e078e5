#pragma once

// A web server on the loopback interface, and files for it to serve.

#include <archive.h>
#include <archive_entry.h>
#include <httplib.h>
#undef _res  // <resolv.h>, which httplib includes, takes a name that Eigen uses

#include <atomic>
#include <map>
#include <string>
#include <thread>
#include <vector>

#include "files.hpp"

namespace gestalt::fetch_tests {

namespace fs = std::filesystem;
using file_tests::ScratchFolder;
using Files = std::map<std::string, std::string>;
using namespace std::chrono_literals;

/// Serves each file at /MANNER/NAME. The manner "good" is what it says; `answer` has the others.
class Mirror {
 public:
  std::atomic<int> requests = 0;
  /// While this is set, "held" sends half of a file and then waits.
  std::atomic<bool> holding = true;

  explicit Mirror(Files files, const std::string& host = "127.0.0.1") : files_(std::move(files)) {
    server_.Get(".*/([^/]+)/([^/]+)", [this](const httplib::Request& request, httplib::Response& response) {
      ++requests;
      answer(request.matches[1], request.matches[2], response);
    });
    server_.set_keep_alive_max_count(1);
    const int port = server_.bind_to_any_port(host);
    REQUIRE(port > 0);
    place_ = text(host, ':', port);
    thread_ = std::thread([this] { server_.listen_after_bind(); });
    while (!server_.is_running()) std::this_thread::sleep_for(1ms);
  }
  ~Mirror() {
    holding = false;
    server_.stop();
    thread_.join();
  }

  std::string operator/(const std::string& manner) const { return text("http://", place_, '/', manner); }

 private:
  void answer(const std::string& manner, const std::string& name, httplib::Response& response) const {
    const char* const type = "application/octet-stream";
    const std::string whole = files_.contains(name) ? files_.at(name) : "", half = whole.substr(0, whole.size() / 2);
    const auto half_then_hang_up = [=](std::size_t, httplib::DataSink& sink) {
      sink.write(half.data(), half.size());
      return false;
    };
    if (!files_.contains(name)) response.status = 404;
    if (manner == "good") response.set_content(whole, type);
    if (manner == "forbidden") response.status = 403;
    if (manner == "page") response.set_content("\n<!DOCTYPE html><title>Sign in</title>", "text/html");
    if (manner == "half") response.set_content(half, type);
    if (manner == "partial") response.set_content(half, type), response.status = 206;
    if (manner == "moved") response.set_redirect("/good/" + name);
    if (manner == "circular") response.set_redirect("/circular/" + name);
    if (manner == "to-ftp") response.set_redirect(text("ftp://", place_, "/good/", name));
    if (manner == "cut-unsized") response.set_content_provider(type, half_then_hang_up);
    if (manner == "cut-chunked") response.set_chunked_content_provider(type, half_then_hang_up);
    if (manner == "chunked") {
      response.set_chunked_content_provider(type, [=](std::size_t, httplib::DataSink& sink) {
        sink.write(whole.data(), whole.size());
        sink.done();
        return true;
      });
    }
    if (manner == "cut" || manner == "held") {
      response.set_content_provider(whole.size(), type, [=, this](std::size_t, std::size_t, httplib::DataSink& sink) {
        sink.write(half.data(), half.size());
        while (manner == "held" && holding) std::this_thread::sleep_for(1ms);
        return manner == "held" && sink.write(&whole[half.size()], whole.size() - half.size());
      });
    }
  }

  Files files_;
  httplib::Server server_;
  std::string place_;
  std::thread thread_;
};

/// A name that ends in / is a folder, and content that starts with -> is a link's target.
inline std::string zip_of(const Files& members, const char* compression = "store") {
  std::string bytes(1 << 20, '\0');
  std::size_t length = 0;
  archive* const writer = archive_write_new();
  archive_write_set_format_zip(writer);
  archive_write_set_format_option(writer, "zip", "compression", compression);
  archive_write_set_bytes_in_last_block(writer, 1);
  archive_write_open_memory(writer, bytes.data(), bytes.size(), &length);
  for (const auto& [name, content] : members) {
    archive_entry* const entry = archive_entry_new();
    const bool is_link = content.starts_with("->");
    archive_entry_set_pathname(entry, name.c_str());
    archive_entry_set_mode(entry, 0644 | (is_link ? AE_IFLNK : (name.ends_with('/') ? AE_IFDIR : AE_IFREG)));
    archive_entry_set_size(entry, std::ssize(content));
    if (is_link) archive_entry_set_symlink(entry, &content[2]);
    REQUIRE(archive_write_header(writer, entry) == ARCHIVE_OK);
    if (!is_link) archive_write_data(writer, content.data(), content.size());
    archive_entry_free(entry);
  }
  REQUIRE(archive_write_free(writer) == ARCHIVE_OK);
  return bytes.substr(0, length);
}

/// Starts as a file from torch.save does.
inline std::string checkpoint_bytes() { return "\x80\x02" + std::string(200000, 'w'); }

/// All files below a folder, hidden ones too, apart from locks.
inline Files files_in(const fs::path& folder) {
  Files files;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
    const fs::path& path = entry.path();
    if (!is_directory(path) && path.extension() != ".lock") files[path.lexically_relative(folder)] = read_file(path);
  }
  return files;
}

/// Waits up to ten seconds for a condition.
inline bool comes_true(const std::function<bool()>& condition) {
  for (int tries = 0; tries < 1000 && !condition(); ++tries) std::this_thread::sleep_for(10ms);
  return condition();
}

}  // namespace gestalt::fetch_tests
