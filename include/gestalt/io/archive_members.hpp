#pragma once

#include <gestalt/io/file.hpp>

#include <archive.h>
#include <archive_entry.h>

#include <algorithm>
#include <clocale>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

namespace gestalt::detail {

/// The files in a zip or tar archive that lies in memory, and must outlive this. Only compressed ones are copied.
class ArchiveMembers {
 public:
  explicit ArchiveMembers(std::string_view bytes) {
    // Weights hardly compress, so an archive that grows far more than this is not a checkpoint.
    const std::uintmax_t limit = std::min<std::uintmax_t>(16 * bytes.size() + (16 << 20), max_file_bytes);
    const Utf8Locale utf8;
    const std::unique_ptr<archive, decltype(&archive_read_free)> reader(archive_read_new(), archive_read_free);
    archive_read_support_format_zip_seekable(reader.get());
    archive_read_support_format_tar(reader.get());
    archive_read_set_options(reader.get(), "zip:ignorecrc32");  // torch.save may leave checksums out
    require(archive_read_open_memory(reader.get(), bytes.data(), bytes.size()) == ARCHIVE_OK,
            "is cut short or damaged: the archive's list of contents is missing");
    std::uintmax_t total = 0;
    for (archive_entry* entry = nullptr; has_more(reader.get(), archive_read_next_header(reader.get(), &entry));) {
      const char* const name = archive_entry_pathname(entry);
      const auto size = static_cast<std::uintmax_t>(archive_entry_size(entry));
      require(size <= limit - total, "would unpack to more than ", limit, " bytes, the limit for a file of its size");
      total += size;
      if (name != nullptr && archive_entry_filetype(entry) == AE_IFREG)
        files_[name] = contents(reader.get(), size, bytes);
    }
  }
  ArchiveMembers(const ArchiveMembers&) = delete;
  ArchiveMembers& operator=(const ArchiveMembers&) = delete;

  const std::map<std::string, std::string_view>& files() const { return files_; }

  /// The bytes of the copies.
  std::size_t unpacked_bytes() const { return unpacked_bytes_; }

 private:
  /// libarchive drops a name that the locale cannot spell, and torch.save names its members after the file.
  struct Utf8Locale {
    locale_t own = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr), before = uselocale(own);

    ~Utf8Locale() {
      uselocale(before);
      if (own != nullptr) freelocale(own);
    }
  };

  static bool has_more(archive* reader, int status) {
    if (status == ARCHIVE_OK || status == ARCHIVE_EOF) return status == ARCHIVE_OK;
    const std::string_view reason = archive_error_string(reader) != nullptr ? archive_error_string(reader) : "";
    fail("is cut short or damaged: ", reason.substr(0, reason.find('\n')));
  }

  std::string_view contents(archive* reader, std::size_t size, std::string_view whole) {
    std::string& copy = copies_.emplace_back();
    const void* start = nullptr;
    std::size_t length = 0;
    for (la_int64_t offset = 0; has_more(reader, archive_read_data_block(reader, &start, &length, &offset));) {
      const std::string_view block(static_cast<const char*>(start), length);
      const bool in_place = std::less_equal()(whole.data(), block.data()) &&
                            std::less_equal()(block.data() + length, whole.data() + whole.size());
      if (in_place && length == size) return block;
      require(length <= size - copy.size(), "is damaged: a member holds more than the ", size, " bytes that it states");
      copy.append(block);
    }
    require(copy.size() == size, "is cut short: a member needs ", size, " bytes, got ", copy.size());
    unpacked_bytes_ += size;
    return copy;
  }

  std::map<std::string, std::string_view> files_;
  std::deque<std::string> copies_;
  std::size_t unpacked_bytes_ = 0;
};

}  // namespace gestalt::detail
