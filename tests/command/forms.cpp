// Each form in which users save a file gives the clean file's result, through each command that takes it.
// tests/io/ holds the readers to Pillow, NumPy and PyTorch.

#include <gestalt/data/folder.hpp>
#include <gestalt/io/npy.hpp>
#include <gestalt/models/resnet/classifier.hpp>

#include "close.hpp"
#include "models/handwriting.hpp"
#include "photos.hpp"
#include "shell.hpp"

namespace gestalt::tests {
namespace {

namespace fs = std::filesystem;

/// A command, and the file that holds its result.
struct Taker {
  std::string arguments, result;
};

const Taker classifying{"classify", "logits.npy"}, inferring{"illusion --steps 1", "percept.npy"},
    attending{"attend --model paper --goal 3", "selected.npy"},
    explaining{"explain --steps 1 --stage conv1 --network faces", "index.html"};

/// Every form goes under one name, which fits none of them.
const std::string odd_name = "déjà vu.GIF";

struct Forms : file_tests::Shell {
  std::string result_of(const Taker& taker, const std::string& bytes) {
    folder.put(odd_name, bytes);
    const int status = run(text(taker.arguments, " '", odd_name, "' --out out"));
    INFO(complaint);
    REQUIRE(status == 0);
    return read_file(folder / "out" / taker.result);
  }

  void check_same(const Taker& taker, const std::string& form, const std::string& clean) {
    INFO(taker.arguments);
    const bool same = result_of(taker, form) == result_of(taker, clean);
    CHECK(same);
  }

  std::string as_npy(const Tensor& x) const {
    save_npy(folder / "clean.npy", x);
    return read_file(folder / "clean.npy");
  }
};

/// As NumPy would write these 1 x 3 x 16 x 16 values.
template <class Stored>
std::string npy_as(const std::string& type, const Tensor& x, bool fortran = false, char version = 1) {
  std::string header =
      text("{'descr': '", type, "', 'fortran_order': ", fortran ? "True" : "False", ", 'shape': (1, 3, 16, 16), }\n");
  std::string bytes = text("\x93NUMPY", version, '\0', static_cast<char>(header.size()));
  bytes += std::string(version == 1 ? 1 : 3, '\0') + header;
  for (const float value : (fortran ? permute(x, {3, 2, 1, 0}) : x).to_vector()) {
    auto number = std::bit_cast<std::array<char, sizeof(Stored)>>(static_cast<Stored>(value));
    if (type[0] == '>') std::ranges::reverse(number);
    bytes.append(number.begin(), number.end());
  }
  return bytes;
}

}  // namespace

TEST_CASE("every form of a picture gives the result of its pixels, in every command") {
  Forms forms;
  int number = 0;
  for (const fs::path& path : std::set<fs::path>(fs::directory_iterator(file_tests::fixture("pictures")), {})) {
    CAPTURE(path);
    const Tensor pixels = load_picture(path);
    forms.check_same(classifying, read_file(path), forms.as_npy(stack({fit_picture(pixels, 64)})));
    for (const Taker& taker : {inferring, attending, explaining})
      forms.check_same(taker, read_file(path), forms.as_npy(stack({pixels})));

    const std::string place = text(number % 2, '/', number + 100);
    forms.folder.put(text("as saved/", place, "/é ", number % 3 == 0 ? "x.JPG" : "x.png"), read_file(path));
    forms.folder.put(text("clean/", place, ".png"), encode_png(fit_picture(pixels, 16)));
    ++number;
  }
  for (const char* const clutter : {".DS_Store", "0/Thumbs.db", "0/._100.png", "1/notes.txt", "README"})
    forms.folder.put(text("as saved/", clutter), "no picture");
  REQUIRE(forms.run("train robust 'as saved' --size 16 --epochs 1 --out a") == 0);
  REQUIRE(forms.run("train robust clean --size 16 --epochs 1 --out b") == 0);
  CHECK(same_bits(load_weights(forms.folder / "a/model.safetensors"),
                  load_weights(forms.folder / "b/model.safetensors")));
}

TEST_CASE("every form of an array gives the result of float32, in every command", "[slow]") {
  Forms forms;
  manual_seed(0);
  const Tensor levels = randint(128, {1, 3, 16, 16}).to(float32), exact = levels / 128, deep = levels * 512;
  const std::vector<std::pair<std::string, Tensor>> files{{npy_as<Eigen::half>("<f2", exact), exact},
                                                          {npy_as<float>(">f4", exact, false, 2), exact},
                                                          {npy_as<double>("<f8", exact, true, 3), exact},
                                                          {npy_as<std::uint8_t>("|u1", levels), levels / 255},
                                                          {npy_as<std::int8_t>("|i1", levels), levels / 255},
                                                          {npy_as<std::int32_t>(">i4", levels), levels / 255},
                                                          {npy_as<std::int64_t>("<i8", levels, true), levels / 255},
                                                          {npy_as<std::uint16_t>("<u2", levels), levels / 255},
                                                          {npy_as<std::uint16_t>("<u2", deep), deep / 65535},
                                                          {npy_as<std::int16_t>("<i2", sign(levels)), sign(levels)}};
  for (const auto& [bytes, clean] : files) {
    INFO(bytes.substr(bytes.find('{'), 50));
    for (const Taker& taker : {classifying, inferring, attending, explaining})
      forms.check_same(taker, bytes, forms.as_npy(clean));
  }
  forms.folder.put("deep.npy", npy_as<std::int32_t>("<i4", deep));
  forms.check_refusal("classify deep.npy", "integers from 0 to 255, or uint16");
}

TEST_CASE("every form of a network gives the result of Gestalt's own file, in every command", "[slow]") {
  Forms forms;
  const auto published = [](const std::string& name) { return file_tests::fixture("checkpoints") / name; };
  StateDict doubled;
  for (const auto& [name, tensor] : load_weights(published("basic.safetensors")))
    doubled["model." + name] = tensor.dtype() == int64 ? tensor : tensor.to(float64);
  save_safetensors(forms.folder / "f64", {doubled});
  save_safetensors(forms.folder / "f16", {doubled}, FloatFormat::Half);
  save_png(forms.folder / "p.png", rand({3, 32, 32}));
  for (const fs::path& path : {published("basic.safetensors"), published("wide.pt"), published("robust.ckpt"),
                               forms.folder / "f64", forms.folder / "f16"}) {
    CAPTURE(path);
    resnet::save_classifier(forms.folder / "own", resnet::load_classifier(path));
    for (const Taker& taker : {Taker{"classify p.png --network", "logits.npy"},
                               {"illusion p.png --size 32 --steps 1 --network", "percept.npy"},
                               {"explain p.png --steps 1 --stage layer1 --network", "index.html"}})
      forms.check_same(taker, read_file(path), read_file(forms.folder / "own"));
  }
}

TEST_CASE("IDX files give the same under each of their names, gzipped or not, in every command", "[slow]") {
  file_tests::Shell shell;
  put_drawn_data(shell.folder);
  shell.setup = text("fashion=", fashion_mnist_folder());
  const int status = shell.script(R"sh(set -e
      mkdir -p other/mnist/MNIST/raw clothes/FashionMNIST/raw && cp -r data/emnist other
      dotted() { basename "$1" .gz | sed s/-idx/.idx/; }
      for f in data/mnist/*; do zcat -f "$f" | gzip >"other/mnist/MNIST/raw/$(dotted "$f").gz"; done
      for f in "$fashion"/train*; do zcat -f "$f" >"clothes/FashionMNIST/raw/$(dotted "$f")"; done
      for data in data other; do "$gestalt" train attention --model published --epochs 1 --data $data --out a-$data; done
      "$gestalt" bind pathway --scenes 48 --epochs 1 --out b-data
      "$gestalt" bind pathway --scenes 48 --epochs 1 --out b-other --data clothes)sh");
  INFO(shell.complaint);
  REQUIRE(status == 0);
  for (const char* const job : {"a", "b"}) {
    CHECK(same_bits(load_weights(shell.folder / text(job, "-data/model.safetensors")),
                    load_weights(shell.folder / text(job, "-other/model.safetensors"))));
  }
}

}  // namespace gestalt::tests
