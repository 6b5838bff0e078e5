#pragma once

// Unpacks the wanted members of a zip file, with libarchive.

#include <gestalt/fetch/disk.hpp>
#include <gestalt/fetch/source.hpp>

#include <archive.h>
#include <archive_entry.h>

#include <algorithm>
#include <memory>
#include <string>

namespace gestalt::fetch::detail {

/// Whether an entry is one of the members, or lies in one.
inline bool is_wanted(const fs::path& entry, const Strings& members) {
  return std::ranges::any_of(
      members, [&](const std::string& member) { return (entry.string() + '/').starts_with(member + '/'); });
}

/// Writes only plain files, by paths without "..". As it makes no links either, nothing can lead out of `folder`.
inline void unzip(const fs::path& zip, const RemoteFile& wanted, const fs::path& folder, const OnProgress& progress) {
  const std::unique_ptr<archive, int (*)(archive*)> reader(archive_read_new(), archive_read_free);
  const auto checked = [&](la_ssize_t outcome) {
    const char* const reason = archive_error_string(reader.get());
    const std::string_view words = reason == nullptr ? "damaged" : reason;
    require(outcome >= 0, "cannot be unpacked: ", words.substr(0, words.find('\n')));
    return outcome;
  };
  constexpr Index disk_block = 4096;
  const auto zip_bytes = static_cast<Index>(file_size(zip));
  std::string piece(16 * disk_block, '\0');
  Index used = 0;
  const auto use = [&](Index bytes) {
    used += bytes;
    require(used <= wanted.max_bytes, "unpacks past the limit of ", wanted.max_bytes, " bytes");
    progress(archive_filter_bytes(reader.get(), -1), zip_bytes);
  };

  // This reader starts from the list at the file's end, so it refuses a file cut short between two members.
  checked(archive_read_support_format_zip_seekable(reader.get()));
  checked(archive_read_open_filename(reader.get(), zip.c_str(), piece.size()));
  for (archive_entry* entry = nullptr; checked(archive_read_next_header(reader.get(), &entry)) != ARCHIVE_EOF;) {
    require(archive_entry_pathname(entry) != nullptr, "has a member without a name");
    const fs::path name = fs::path(archive_entry_pathname(entry)).lexically_normal();  // leaves ".." only in front
    require(name.is_relative() && !is_wanted(name, {".."}), "has a member outside its folder: ", name);
    if (!is_wanted(name, wanted.members) || archive_entry_filetype(entry) == AE_IFDIR) continue;
    require(archive_entry_filetype(entry) == AE_IFREG, "has a member that is a link or a device: ", name);
    use(disk_block);  // empty files fill a disk too
    create_directories((folder / name).parent_path());
    FileWriter file(folder / name);
    while (const la_ssize_t count = checked(archive_read_data(reader.get(), piece.data(), piece.size()))) {
      use(count);
      file.write(std::string_view(piece).substr(0, count));
    }
    file.close();
  }
  for (const std::string& member : wanted.members) require(exists(folder / member), "does not hold ", member);
}

}  // namespace gestalt::fetch::detail
