#pragma once

// Is a file the one that was asked for?

#include <gestalt/fetch/disk.hpp>
#include <gestalt/fetch/source.hpp>

#include <openssl/evp.h>

#include <array>
#include <memory>
#include <span>
#include <string>

namespace gestalt::fetch::detail {

inline std::string read_piece(const OpenFile& file) {
  std::string piece(std::size_t{1} << 16, '\0');
  piece.resize(std::fread(piece.data(), 1, piece.size(), file.get()));
  check_system_call(std::ferror(file.get()) == 0);
  return piece;
}

inline std::string algorithm_of(const std::string& checksum) { return checksum.substr(0, checksum.find(':')); }

/// In the form of RemoteFile::checksum.
inline std::string checksum_of(const fs::path& path, const std::string& algorithm) {
  const auto check = [&](int status) { require(status == 1, "OpenSSL cannot compute '", algorithm, "'"); };
  const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> hash(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  check(EVP_DigestInit(hash.get(), EVP_get_digestbyname(algorithm.c_str())));
  const OpenFile file = open_file(path, "rb");
  for (std::string piece = read_piece(file); !piece.empty(); piece = read_piece(file)) {
    check(EVP_DigestUpdate(hash.get(), piece.data(), piece.size()));
  }
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  unsigned length = 0;
  check(EVP_DigestFinal(hash.get(), digest.data(), &length));
  constexpr std::string_view hex = "0123456789abcdef";
  std::string checksum = algorithm + ':';
  for (const unsigned char byte : std::span(digest).first(length)) checksum += {hex[byte / 16], hex[byte % 16]};
  return checksum;
}

/// Tells an error page from the real thing where no checksum is known, and says more than a wrong checksum would.
inline void require_right_kind(const std::string& start, const fs::path& extension) {
  require(!start.empty(), "is empty");
  const bool zip = start.starts_with("PK\3\4"), gzip = start.starts_with("\x1f\x8b"), pickle = start[0] == '\x80';
  const std::size_t first_mark = start.find_first_not_of(" \t\r\n");
  const char* const is = first_mark != start.npos && start[first_mark] == '<' ? "is a web page, not" : "is not";
  if (extension == ".zip") require(zip, is, " a zip file");
  if (extension == ".gz") require(gzip, is, " a gzip file");
  if (extension == ".pt" || extension == ".ckpt") require(zip || pickle, is, " a PyTorch checkpoint");
}

inline void verify(const fs::path& path, const RemoteFile& wanted) {
  gestalt::detail::require_regular_or_missing(path);
  require_right_kind(read_piece(open_file(path, "rb")), fs::path(wanted.name).extension());
  if (wanted.checksum.empty()) return;
  const std::string found = checksum_of(path, algorithm_of(wanted.checksum));
  require(found == wanted.checksum, "has the checksum ", found, ", not ", wanted.checksum);
}

}  // namespace gestalt::fetch::detail
