#pragma once

// One address to one file, with libcurl.

#include <gestalt/fetch/disk.hpp>
#include <gestalt/fetch/source.hpp>

#include <curl/curl.h>

#include <array>
#include <chrono>
#include <cstdlib>
#include <exception>
#include <memory>
#include <string>
#include <utility>

namespace gestalt::fetch::detail {

/// The user's list of hosts that need no proxy, and this machine, which a proxy would take for itself.
inline std::string hosts_without_proxy() {
  const char* listed = std::getenv("no_proxy");
  if (listed == nullptr) listed = std::getenv("NO_PROXY");
  const std::string hosts = listed == nullptr ? "" : listed;
  return hosts == "*" ? hosts : "localhost,127.0.0.1,::1," + hosts;  // * means all only if it stands alone
}

class Download {
 public:
  Download(const fs::path& to, Index max_bytes, OnProgress progress)
      : file_(to), max_bytes_(max_bytes), progress_(std::move(progress)) {
    static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
    require(started == CURLE_OK, "libcurl cannot start: ", curl_easy_strerror(started));
    curl_.reset(curl_easy_init());
  }

  void run(const std::string& address, std::chrono::seconds patience) {
    set(CURLOPT_URL, address.c_str());
    set(CURLOPT_USERAGENT, "gestalt");  // some servers refuse a client that has no name
    set(CURLOPT_NOPROXY, hosts_without_proxy().c_str());
    set(CURLOPT_FOLLOWLOCATION, 1L);
    set(CURLOPT_MAXREDIRS, 10L);
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"           // its successor needs libcurl 7.85
    set(CURLOPT_PROTOCOLS, long{CURLPROTO_HTTP | CURLPROTO_HTTPS});  // holds for redirects too
#pragma GCC diagnostic pop
    set(CURLOPT_CONNECTTIMEOUT, static_cast<long>(patience.count()));
    set(CURLOPT_LOW_SPEED_TIME, static_cast<long>(patience.count()));
    set(CURLOPT_LOW_SPEED_LIMIT, 100L);  // bytes a second
    set(CURLOPT_NOSIGNAL, 1L);           // signals would reach the caller's other threads
    set(CURLOPT_FAILONERROR, 1L);
    set(CURLOPT_ERRORBUFFER, reason_.data());
    set(CURLOPT_HEADERFUNCTION, &callback<&Download::take_header>);
    set(CURLOPT_HEADERDATA, this);
    set(CURLOPT_WRITEFUNCTION, &callback<&Download::take_body>);
    set(CURLOPT_WRITEDATA, this);

    const CURLcode outcome = curl_easy_perform(curl_.get());
    if (failure_) std::rethrow_exception(failure_);
    require(outcome == CURLE_OK, reason_[0] != '\0' ? reason_.data() : curl_easy_strerror(outcome));
    long status = 0;
    curl_easy_getinfo(curl_.get(), CURLINFO_RESPONSE_CODE, &status);
    require(status == 200, "answered with status ", status);
    file_.close();
  }

  /// If not, the server just hung up when it was done, and a download cut short looks like a whole one.
  bool end_was_marked() const { return end_marked_; }

 private:
  template <class Value>
  void set(CURLoption option, Value value) {
    const CURLcode outcome = curl_easy_setopt(curl_.get(), option, value);
    require(outcome == CURLE_OK, "libcurl refuses an option: ", curl_easy_strerror(outcome));
  }

  /// No exception may pass through libcurl, which is C. So it is kept, and taking no bytes ends the transfer.
  template <void (Download::*Take)(std::string_view)>
  static std::size_t callback(char* bytes, std::size_t /*always 1*/, std::size_t count, void* self) {
    Download& download = *static_cast<Download*>(self);
    try {
      (download.*Take)({bytes, count});
      return count;
    } catch (...) {
      download.failure_ = std::current_exception();
      return 0;
    }
  }

  void take_header(std::string_view line) {
    const auto starts_with = [&](std::string_view word) {
      return line.size() >= word.size() && curl_strnequal(line.data(), word.data(), word.size()) != 0;
    };
    // Each redirect starts a new answer. From version 2 on, HTTP always marks the end.
    if (starts_with("HTTP/")) end_marked_ = !starts_with("HTTP/1");
    if (starts_with("Content-Length:") || starts_with("Transfer-Encoding:")) end_marked_ = true;
  }

  void take_body(std::string_view bytes) {
    curl_off_t announced = -1;
    curl_easy_getinfo(curl_.get(), CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &announced);
    received_ += std::ssize(bytes);
    require(std::max<Index>(received_, announced) <= max_bytes_, "is past the limit of ", max_bytes_, " bytes");
    file_.write(bytes);
    progress_(received_, std::max<Index>(announced, 0));
  }

  FileWriter file_;
  Index max_bytes_, received_ = 0;
  OnProgress progress_;
  bool end_marked_ = false;
  std::exception_ptr failure_;
  std::array<char, CURL_ERROR_SIZE> reason_{};
  std::unique_ptr<CURL, void (*)(CURL*)> curl_{nullptr, curl_easy_cleanup};
};

}  // namespace gestalt::fetch::detail
