#include <gestalt/core/create.hpp>
#include <gestalt/io/idx.hpp>

#include "files.hpp"

namespace gestalt::file_tests {

TEST_CASE("load_idx reads each type, gzipped or not, whatever the name") {
  using std::string_literals::operator""s;
  const ScratchFolder folder;
  const auto check = [&](char type, const std::string& data, const Tensor& expected) {
    const std::string bytes = idx_bytes(type, expected.shape(), data);
    for (const fs::path& path : {folder.put("plain.gz", bytes), folder.put_gzipped("packed", bytes)}) {
      CHECK(load_idx(path).dtype() == expected.dtype());
      CHECK(largest_gap(load_idx(path), expected) == 0);
    }
  };
  check(0x08, "\1\2\3\xFF", tensor({2, 2}, {1, 2, 3, 255}, int64));
  check(0x09, "\xFF", tensor({1}, {-1}, int64));
  check(0x0B, "\1\2", tensor({1}, {258}, int64));
  check(0x0C, "\xFF\xFF\xFF\xFE", tensor({1}, {-2}, int64));
  check(0x0D, "\x3F\xC0\0\0"s, tensor({1}, {1.5}));
  check(0x0E, "\xC0\4\0\0\0\0\0\0"s, tensor({1}, {-2.5}, float64));
  check(0x08, std::string(1100000, '\7'), full({1100, 1000}, 7, int64));  // more than one piece
}

TEST_CASE("load_idx refuses bad files by name and cause") {
  const ScratchFolder folder;
  const std::string good = idx_bytes(0x08, {2, 2}, "abcd");
  check_refused(load_idx, folder / "missing", "No such file");
  check_refused(load_idx, folder.put("page.gz", "<html>403</html>"), "not an IDX file");
  check_refused(load_idx, folder.put("long", good + "e"), "too long");
  check_refused(load_idx, folder.put("lying", idx_bytes(0x08, {1000000, 28, 28}, "abcd")), "cut short");
  check_refused(load_idx, folder.put("huge", idx_bytes(0x08, {60000, 280, 280}, "abcd")), "limit");
  check_every_cut_refused(load_idx, folder.put("good", good));
  check_every_cut_refused(load_idx, folder.put_gzipped("good.gz", good));
  check_every_cut_refused(load_idx, folder.put_gzipped("large.gz", idx_bytes(0x08, {50000}, std::string(50000, 'a'))));

  std::string wrong_checksum = read_file(folder / "good.gz");
  wrong_checksum[wrong_checksum.size() - 8] ^= 1;
  check_refused(load_idx, folder.put("damaged.gz", wrong_checksum), "damaged gzip");
}

}  // namespace gestalt::file_tests
