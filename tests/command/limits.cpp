// The command under a cap on memory and time.

#include <gestalt/io/picture.hpp>

#include "close.hpp"
#include "shell.hpp"

namespace gestalt::tests {
namespace {

/// In MiB, of which cuBLAS, if it is linked, takes about 200. AddressSanitizer reserves terabytes as it starts, so it
/// cannot run under one.
std::string cap_on_memory([[maybe_unused]] int megabytes) {
#ifdef __SANITIZE_ADDRESS__
  return "";
#else
  return text("ulimit -d ", megabytes << 10, "; export OMP_NUM_THREADS=2;");
#endif
}

}  // namespace

TEST_CASE("files that pass a limit, or claim more than they hold, are refused under a cap on memory and time") {
  file_tests::Shell shell;
  const auto fixture_bytes = [](const std::string& name) { return read_file(file_tests::fixture(name)); };
  const auto png_of_side = [&](const std::string& side) {
    return fixture_bytes("pictures/colour.png").replace(16, 8, side + side);
  };
  save_png(shell.folder / "fine.png", zeros({3, 8, 8}));
  shell.folder.put("huge.png", png_of_side({"\0\0\x36\xb0", 4}));
  shell.folder.put("hollow.png", png_of_side({"\0\0\x27\x10", 4}));
  shell.folder.put("hollow.ppm", "P6 10000 10000 255\n");
  shell.folder.put("hollow.npy", file_tests::replaced(fixture_bytes("arrays/f4.npy"), "(2, 3, 4), }        ",
                                                      "(3, 99999, 99999), }"));
  resize_file(shell.folder.put("long", "\x93NUMPY"), std::uintmax_t{5} << 30);  // a hole, which takes no room
  shell.folder.put("swelling.pt", fixture_bytes("checkpoints/small-swelling.pt"));
  shell.folder.put("endless.pt",
                   fixture_bytes("checkpoints/small-legacy.pt").substr(0, 15) + std::string(5 << 20, '('));
  for (const std::string name : {"train-images-idx3-ubyte", "train-labels-idx1-ubyte"})
    shell.folder.put_gzipped("idx/" + name, file_tests::idx_bytes(8, {9000000, 28, 28}, ""));

  shell.setup = cap_on_memory(400) + "ulimit -t 10";
  for (const std::string command : {"classify ", "illusion ", "attend ", "explain "}) {
    shell.check_refusal(command + "huge.png", "past the limit");
    shell.check_refusal(command + "long", "past the limit");
    for (const char* const file : {"hollow.png", "hollow.ppm", "hollow.npy"})
      shell.check_refusal(command + file, "is cut short");
  }
  for (const char* const file : {"long", "swelling.pt", "endless.pt"})
    shell.check_refusal(text("classify fine.png --network ", file), "limit");
  shell.check_refusal("attend fine.png --model long", "past the limit");
  shell.check_refusal("bind pathway --data idx", "past the limit");
}

}  // namespace gestalt::tests
