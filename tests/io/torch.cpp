#include <gestalt/core/create.hpp>
#include <gestalt/io/weights.hpp>

#include "files.hpp"

namespace gestalt::file_tests {
namespace {

using namespace std::string_literals;

/// Written by tests/fixtures/make_checkpoints.py.
fs::path checkpoint(const std::string& name) { return fixture("checkpoints/" + name); }

/// A legacy file around these pickle instructions, without storages.
std::string legacy_file(const std::string& instructions) {
  const std::string model = read_file(checkpoint("small-legacy.pt"));
  return model.substr(0, model.find("\x80\2}", model.find("type_sizes"))) + "\x80\2" + instructions + ".\x80\2].";
}

std::string repeated(const std::string& part, int times) {
  std::string all;
  for (int i = 0; i < times; ++i) all += part;
  return all;
}

}  // namespace

TEST_CASE("load_weights finds every tensor of torch.save, and passes over all else without running it") {
  const std::string container = GENERATE("zip", "legacy"), pickler = GENERATE("2", "3", "4", "5", "-dill");
  CAPTURE(container, pickler);
  const StateDict loaded = load_weights(checkpoint(container + pickler + ".pt"));
  const StateDict expected = load_safetensors(checkpoint("tensors.safetensors")).tensors;
  REQUIRE_NOTHROW(check_state(expected, loaded));
  for (const auto& named : expected) {
    CAPTURE(named.first);
    CHECK(loaded.at(named.first).dtype() == named.second.dtype());
    CHECK(largest_gap(loaded.at(named.first), named.second) == 0);
  }
  CHECK(!fs::exists("gestalt-ran-a-pickle"));
}

TEST_CASE("load_weights reads each container: accented, compressed, big-endian or tar") {
  const std::string form = GENERATE("zip", "legacy", "deflated", "big-endian", "tar");
  CAPTURE(form);
  const Tensor quarters = generate({2, 3, 4}, float32, [](Index i) { return (i - 12) / 4.0; });
  CHECK(largest_gap(load_weights(checkpoint("small-" + form + ".pt")).at("w"), quarters) == 0);
}

TEST_CASE("a checkpoint is refused wherever it is cut") {
  for (const std::string form : {"zip", "legacy", "deflated"}) {
    check_every_cut_refused(load_weights, checkpoint("small-" + form + ".pt"));
  }
  const std::string tar = read_file(checkpoint("small-tar.pt"));
  check_every_cut_refused(load_weights, checkpoint("small-tar.pt"), tar.size() - tar.find_last_not_of('\0'));
}

TEST_CASE("a checkpoint with any one byte changed loads, or is refused in one line") {
  const ScratchFolder folder;
  const std::string whole = read_file(checkpoint(GENERATE("small-zip.pt", "small-legacy.pt", "small-deflated.pt")));
  int refused = 0;
  for (std::size_t at = 0; at < whole.size(); ++at) {
    for (const int flipped : {0x01, 0x80, 0xFF}) {
      std::string bytes = whole;
      bytes[at] = static_cast<char>(bytes[at] ^ flipped);
      try {
        load_weights(folder.put("changed", bytes));
      } catch (const Error& error) {
        ++refused;
        CHECK_THAT(error.what(), ContainsSubstring("changed: ") && !ContainsSubstring("\n"));
      }
      fs::remove(folder / "changed");  // overwriting would wait for the disk
    }
  }
  CHECK(refused > 100);
}

TEST_CASE("a checkpoint that claims more than it holds is refused by name and cause") {
  const ScratchFolder folder;
  const std::string good = read_file(checkpoint("small-legacy.pt"));
  const auto refused = [&](const std::string& bytes, const std::string& cause) {
    check_refused(load_weights, folder.put("bad", bytes), cause);
  };
  refused(replaced(good, "K\2K\3K\4", "K\3K\3K\4"), "tensor 'w': shape [3, 3, 4] with strides [12, 4, 1]");
  refused(replaced(good, "QK\0"s, "QK\1"), "from offset 1 reaches outside the 24 values");
  refused(replaced(good, "QK\0"s, "QJ\xFF\xFF\xFF\xFF"), "from offset -1");
  refused(replaced(good, "K\x0CK\4K\1", "\x8A\x08\xFF\xFF\xFF\xFF\xFF\xFF\xFF\x7FK\4K\1"), "reaches outside");
  refused(replaced(good, "K\x0CK\4K\1", "K\x0CK\4J\xFF\xFF\xFF\xFF"), "strides [12, 4, -1]");
  refused(replaced(good, "\x18\0\0\0\0\0\0\0"s, "\0\0\0\0\1\0\0\0"s), "is cut short");
  refused(replaced(good, "FloatStorage", "OtherStorage"), "unknown type");
  refused("<!doctype html><title>403 Forbidden</title>", "neither a safetensors nor a torch.save file");
  refused("", "is empty");
  check_refused(load_weights, checkpoint("expanded.pt"), "claims far more values than it holds: tensor 'w'");
  check_refused(load_weights, checkpoint("small-swelling.pt"), "would unpack to more than");
  check_refused(load_weights, folder / "missing", "cannot open");
}

TEST_CASE("a pickle's depth and sharing cost neither stack nor unbounded time") {
  const ScratchFolder folder;
  const auto file = [&](const std::string& instructions) { return folder.put("nest", legacy_file(instructions)); };
  CHECK(load_weights(file("N" + repeated("2\x86", 200))).empty());  // each tuple holds the last twice: 2^200 ways down
  CHECK(load_weights(file("}q\0K\0h\0s"s)).empty());                // a dictionary that holds itself
  check_refused(load_weights, file("N" + repeated("\x85", 500'000)), "nested too deeply");
  check_refused(load_weights, file("N" + repeated("20", pickle::max_instructions / 2)), "instructions");
  check_refused(load_weights, file("h\7"), "a value that it never made");
  check_refused(load_weights, file("N(\x85"), "runs out of values");
  check_refused(load_weights, file("}(Nu"), "a key without a value");
  check_refused(load_weights, file("\x8D\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF"), "is cut short");
  check_refused(load_weights, file("\xFE"), "unknown instruction 254");
}

TEST_CASE("a pickle's integers keep their sign and all 64 bits") {
  const std::string bytes = "\x80\2(K\xFFM\xFF\xFFJ\xFE\xFF\xFF\xFF\x8A\5\0\0\0\0\x80\x8A\0I140000000000000\nt.rest"s;
  std::string_view rest = bytes;
  pickle::Machine machine;
  CHECK(detail::torch::integers(machine.read(rest)) == Shape{255, 65535, -2, -(Index{1} << 39), 0, 140000000000000});
  CHECK(rest == "rest");
}

}  // namespace gestalt::file_tests
