#pragma once

#include <gestalt/core/shape.hpp>

#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <format>
#include <optional>
#include <print>
#include <string>
#include <utility>

namespace gestalt::command {

/// Shows progress on stderr: as a bar with the time left on a terminal, and as occasional lines elsewhere.
class ProgressBar {
 public:
  explicit ProgressBar(std::string label) : label_(std::move(label)) {}
  ~ProgressBar() { clear(); }
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;

  void update(Index done, Index total, const std::string& note = "") {
    const Clock::time_point now = Clock::now();
    if (!first_) first_ = {done, now};  // a resumed run does not start from 0
    if (done == first_->done || Seconds(now - last_shown_).count() < (on_terminal_ ? 0.1 : 30)) return;
    last_shown_ = now;
    const double pace = Seconds(now - first_->time).count() / static_cast<double>(done - first_->done);
    const auto left = static_cast<Index>(pace * static_cast<double>(total - done));
    const std::string status = std::format("{:3}%  {}:{:02} left  {}", 100 * done / total, left / 60, left % 60, note);
    if (on_terminal_) {
      clear();
      std::print(stderr, "{} [{:<24}] {}", label_, std::string(24 * done / total, '#'), status);
    } else {
      std::println(stderr, "{} {}", label_, status);
    }
  }

  /// Prints a line that stays.
  void say(const std::string& line) const {
    clear();
    std::println(stderr, "{}", line);
  }

 private:
  using Clock = std::chrono::steady_clock;
  using Seconds = std::chrono::duration<double>;

  struct Start {
    Index done;
    Clock::time_point time;
  };

  void clear() const {
    if (on_terminal_) std::fputs("\r\033[K", stderr);
  }

  std::string label_;
  bool on_terminal_ = isatty(STDERR_FILENO) != 0;
  std::optional<Start> first_;
  Clock::time_point last_shown_ = Clock::now();
};

}  // namespace gestalt::command
