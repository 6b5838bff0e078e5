#pragma once

// Brings a data set or a network into the data folder. All work is done in a draft, and only what has passed its
// checks is renamed into place.

#include <gestalt/data/folder.hpp>
#include <gestalt/fetch/download.hpp>
#include <gestalt/fetch/unzip.hpp>
#include <gestalt/fetch/verify.hpp>

#include <chrono>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

namespace gestalt::fetch {

struct Options {
  std::filesystem::path data = data_folder();
  /// If given, these replace a file's own addresses: it is sought at MIRROR/NAME.
  Strings mirrors{};
  /// How long a server may stall before the next is tried.
  std::chrono::seconds patience{30};
  /// Told of each step as it starts, and of each address that fails.
  std::function<void(const std::string& line)> say = [](const std::string&) {};
  /// The bytes of the current step.
  OnProgress progress = [](Index, Index) {};
};

/// A file or a folder that is now in place.
struct Installed {
  std::filesystem::path path;
  /// The address or the zip file that it came from. Empty if it was there already.
  std::string from;
  /// "sha256" or "md5"; "kind" where no checksum is known; "none" for what had been unpacked before.
  std::string check;
};

namespace detail {

/// An empty folder holds nothing to lose, and is no data set. A link is the user's, even if its disk is away.
inline bool is_there(const fs::path& path) {
  return is_symlink(path) || (exists(path) && !(is_directory(path) && is_empty(path)));
}

class FileInstaller {
 public:
  FileInstaller(const RemoteFile& file, const std::string& folder, const Options& options)
      : file_(file), options_(options), folder_(options.data / folder) {}

  std::vector<Installed> run() {
    if (!is_complete()) {  // a complete folder needs no lock, so it may be read-only
      const OpenFile lock = lock_folder(folder_, [&] { options_.say("waiting for another fetch to end"); });
      if (!is_complete()) obtain();
    }
    if (!is_zip() && origin_.empty()) blaming_file(place_of(file_.name), [&] { verify(place_of(file_.name), file_); });

    const std::string check = file_.checksum.empty() ? "kind" : algorithm_of(file_.checksum);
    std::vector<Installed> report;
    for (const std::string& part : parts()) {
      const bool is_new = std::ranges::count(added_, part) > 0;
      report.push_back({place_of(part), is_new ? origin_ : "", is_zip() && !is_new ? "none" : check});
    }
    return report;
  }

 private:
  bool is_zip() const { return !file_.members.empty(); }
  /// What is kept: the members of a zip file, or else the file itself.
  Strings parts() const { return is_zip() ? file_.members : Strings{file_.name}; }
  fs::path place_of(const fs::path& part) const { return folder_ / part.filename(); }

  bool is_complete() const {
    return std::ranges::all_of(parts(), [&](const std::string& part) { return is_there(place_of(part)); });
  }

  /// For a file that we did not download: it may be the user's only copy, so it is theirs to delete.
  static void blaming_file(const fs::path& path, const std::function<void()>& use) {
    try {
      use();
    } catch (const Error& error) {
      fail(path.string(), ": ", error.what(), "; move it away or delete it, and fetch again");
    }
  }

  void obtain() {
    for (const fs::path& by_hand : {folder_ / file_.name, options_.data / file_.name}) {
      if (is_zip() && exists(by_hand)) return blaming_file(by_hand, [&] { accept(by_hand, Draft(folder_), by_hand); });
    }
    Strings addresses = options_.mirrors.empty() ? file_.addresses : Strings();
    for (const std::string& mirror : options_.mirrors) {
      addresses.push_back(mirror + (mirror.ends_with('/') ? "" : "/") + file_.name);
    }
    std::string failures;
    for (const std::string& address : addresses) {
      try {
        return download_from(address);
      } catch (const Error& error) {
        options_.say(text("failed: ", error.what()));
        failures += text(address, ": ", error.what(), "; ");
      }
    }
    fail("cannot fetch ", file_.name, ": ", failures, "try again, give another mirror, or download it by hand to ",
         place_of(file_.name).string());
  }

  void download_from(const std::string& address) {
    options_.say("downloading " + address);
    const Draft draft(folder_);
    Download download(draft.path() / file_.name, file_.max_bytes, options_.progress);
    download.run(address, options_.patience);
    require(download.end_was_marked() || !file_.checksum.empty(),
            "may be cut short: the server gave no length, and no checksum is known");
    accept(draft.path() / file_.name, draft, address);
  }

  void accept(const fs::path& candidate, const Draft& draft, const std::string& origin) {
    verify(candidate, file_);
    if (is_zip()) {
      options_.say("unpacking " + file_.name);
      unzip(candidate, file_, draft.path(), options_.progress);
    }
    sync();  // contents before names, in case of a power cut; an fsync for each of 110,000 pictures would be slow
    for (const std::string& part : parts()) {
      if (is_there(place_of(part))) continue;
      fs::rename(draft.path() / part, place_of(part));
      added_.push_back(part);
    }
    if (!added_.empty()) origin_ = origin;
  }

  const RemoteFile& file_;
  const Options& options_;
  fs::path folder_;
  Strings added_;
  std::string origin_;
};

}  // namespace detail

/// Adds what is missing of a source to its folder, and never replaces or deletes what is there.
inline std::vector<Installed> install(const Source& source, const Options& options = {}) {
  for (const std::string& mirror : options.mirrors) {
    require(mirror.starts_with("http://") || mirror.starts_with("https://"), "the mirror '", mirror,
            "' needs to start with http:// or https://");
  }
  std::vector<Installed> report;
  for (const RemoteFile& file : source.files) {
    try {
      for (const Installed& part : detail::FileInstaller(file, source.folder, options).run()) report.push_back(part);
    } catch (const std::system_error& error) {
      fail((options.data / source.folder / file.name).string(), ": ", error.code().message(),
           "; check the folder's free space and permissions, or choose another data folder");
    }
  }
  return report;
}

}  // namespace gestalt::fetch
