#include <gestalt/data/mnist.hpp>

#include "files.hpp"

namespace gestalt::file_tests {

TEST_CASE("load_mnist finds the files under each of their usual names") {
  const ScratchFolder folder;
  const std::string pattern = GENERATE("train-@-ubyte", "train-@-ubyte.gz", "MNIST/raw/train-@-ubyte");
  const char separator = GENERATE('-', '.');
  const auto put = [&](const std::string& kind, const Shape& shape, const std::string& data) {
    const std::string name = replaced(pattern, "@", text(kind, separator, "idx", shape.rank()));
    return name.ends_with(".gz") ? folder.put_gzipped(name, idx_bytes(0x08, shape, data))
                                 : folder.put(name, idx_bytes(0x08, shape, data));
  };
  put("images", {2, 1, 2}, "\x33\x66\xCC\xFF");
  put("labels", {2}, "\7\3");
  const Batch digits = load_mnist(folder.path());
  CHECK(largest_gap(digits.inputs, tensor({2, 1, 1, 2}, {0.2, 0.4, 0.8, 1})) == 0);
  CHECK(digits.targets.to_vector<Index>() == std::vector<Index>{7, 3});
}

TEST_CASE("load_mnist names a missing file, and labels that do not fit") {
  const ScratchFolder folder;
  const auto load = [](const fs::path& path) { load_mnist(path, MnistPart::Test); };
  check_refused(load, folder.path(), "t10k-images-idx3-ubyte");
  folder.put("t10k-images-idx3-ubyte", idx_bytes(0x08, {2, 1, 1}, "ab"));
  folder.put("t10k-labels-idx1-ubyte", idx_bytes(0x08, {3}, "abc"));
  check_refused(load, folder.path(), "needs 2 integer labels");
}

}  // namespace gestalt::file_tests
