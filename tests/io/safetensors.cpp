#include <gestalt/core/create.hpp>
#include <gestalt/io/safetensors.hpp>

#include "files.hpp"

namespace gestalt::file_tests {
namespace {

std::string safetensors_bytes(const std::string& header, const std::string& data) {
  return static_cast<char>(header.size()) + std::string(7, '\0') + header + data;
}

}  // namespace

TEST_CASE("load_safetensors reads what the safetensors package writes") {
  const TensorFile file = load_safetensors(fixture("arrays/types.safetensors"));
  const Tensor quarters = generate({2, 3, 4}, float64, [](Index i) { return (i - 12) / 4.0; });
  for (const std::string name : {"F16", "BF16", "F32", "F64"}) {
    CAPTURE(name);
    CHECK(file.tensors.at(name).dtype() == (name == "F64" ? float64 : float32));
    CHECK(largest_gap(file.tensors.at(name), quarters) == 0);
  }
  CHECK(largest_gap(file.tensors.at("I32"), generate({2, 3, 4}, int64, [](Index i) { return i - 12; })) == 0);
  CHECK(file.tensors.at("count").values<Index>()[0] == (Index{1} << 53) + 1);
  CHECK(file.tensors.at("empty").shape() == Shape{0, 3});
  CHECK(file.metadata.at("note") == "café \"1\"");
}

TEST_CASE("save_safetensors writes the bytes that the format prescribes") {
  const ScratchFolder folder;
  save_safetensors(folder / "w", {{{"w", tensor({1, 2}, {1, -2})}}}, FloatFormat::Half);
  CHECK(read_file(folder / "w") == safetensors_bytes(R"({"w":{"data_offsets":[0,4],"dtype":"F16","shape":[1,2]}})",
                                                     std::string("\0\x3C\0\xC0", 4)));
}

TEST_CASE("saving keeps every bit, except in the weights that Half rounds") {
  const ScratchFolder folder;
  const Tensor weight = generate({2, 2, 3, 4}, float32, [](Index i) { return 1 + i / 49.0; });
  const TensorFile saved{{{"weight", weight.in(Layout::ChannelsLast)},
                          {"variance", tensor({2}, {1e-12, 1e9}, float64)},
                          {"steps", full({1, 1}, 1e12, int64)},
                          {"scalar", full({}, 0.1)}},
                         {{"version", "1"}}};
  const FloatFormat format = GENERATE(FloatFormat::Exact, FloatFormat::Half);
  save_safetensors(folder / "w", saved, format);
  const TensorFile loaded = load_safetensors(folder / "w");
  CHECK(loaded.metadata == saved.metadata);
  for (const auto& named : saved.tensors) {
    CAPTURE(named.first);
    const double gap = largest_gap(loaded.tensors.at(named.first), named.second);
    CHECK(loaded.tensors.at(named.first).dtype() == named.second.dtype());
    CHECK((gap > 0) == (format == FloatFormat::Half && named.first == "weight"));
    CHECK(gap <= 0x1p-11);
  }
}

TEST_CASE("a weight that overflows F16 is an error and leaves the old file") {
  const ScratchFolder folder;
  const auto save = [](const fs::path& path) {
    save_safetensors(path, {{{"big", full({1, 1}, 65520)}}}, FloatFormat::Half);
  };
  check_refused(save, folder.put("w", "old"), "'big': holds 65520");
  CHECK(read_file(folder / "w") == "old");
}

TEST_CASE("load_safetensors refuses bad files by name and cause") {
  const ScratchFolder folder;
  const std::string entry = R"("w":{"dtype":"F32","shape":[2],"data_offsets":[0,8]})", good = "{" + entry + "}";
  const auto refused = [&](const std::string& header, const std::string& cause) {
    check_refused(load_safetensors, folder.put("bad", safetensors_bytes(header, "12345678")), cause);
  };
  refused(replaced(good, "[2]", "[100000,1000000]"), "'w': is cut short");
  refused(replaced(good, "[2]", "[4294967296,4294967296]"), "limit");
  refused(replaced(good, "[2]", "[-2]"), "whole numbers");
  refused(replaced(good, "[2]", "[2.5]"), "whole numbers");
  refused(replaced(good, "[0,8]", "[8,0]"), "a start and an end");
  refused(replaced(good, "[0,8]", "[0,4]"), "belong to no tensor");
  refused(replaced(good, "F32", "F8_E4M3"), "F8_E4M3");
  refused("{" + entry + "," + replaced(entry, "w", "v") + "}", "the one before it ends at 8");
  refused("{" + entry, "not valid JSON");
  refused(R"({"w":3})", "'w': needs a list");
  check_refused(load_safetensors, folder.put("bad", std::string(8, '\xFF') + good), "cut short");
  check_refused(load_safetensors, folder.put("bad", "PK\3\4 and so on"), "torch.save");
  check_every_cut_refused(load_safetensors, folder.put("good", safetensors_bytes(good, "12345678")));
}

}  // namespace gestalt::file_tests
