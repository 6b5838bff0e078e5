// Attention on drawings and scans, from C++ and from the command.

#include <gestalt/io/npy.hpp>
#include <gestalt/io/picture.hpp>
#include <gestalt/models/attention/attend.hpp>

#include "close.hpp"
#include "handwriting.hpp"
#include "shell.hpp"

namespace gestalt::tests {

namespace at = attention;

namespace {

/// One digit, `zoom` times as large as MNIST's, with its corner at a place on a 300x420 page.
Tensor on_page(Index digit, Index zoom, Size2 corner) {
  const Tensor small = make_scenes(at::drawn_digits(10), {.digits = 1}, digit, 1, 0).pictures;
  return at::window_of(stack({fit_picture(entry_of(small, 0), 32 * zoom)}), {-corner.h, -corner.w}, {300, 420});
}

std::vector<std::int64_t> sorted_digits(const Tensor& digits) {
  std::vector<std::int64_t> all = digits.to_vector<std::int64_t>();
  std::ranges::sort(all);
  return all;
}

}  // namespace

TEST_CASE("a window is black beyond the picture") {
  const Tensor x = reshape(arange(6) + 1, {1, 1, 2, 3});
  CHECK(at::window_of(x, {-1, 1}, {2, 3}).to_vector() == std::vector<float>{0, 0, 0, 2, 3, 0});
  CHECK(at::window_of(x, {5, -9}, {1, 2}).to_vector() == std::vector<float>{0, 0});
}

TEST_CASE("overlapping digits are found where they lie in a scan, whatever its paper") {
  const at::Model model = at::load_model(attention_weights(GENERATE("paper", "wide")));
  const Index zoom = GENERATE(1, 3, 7);
  CAPTURE(model.name, zoom);
  const Tensor three = on_page(3, zoom, {40, 150}), four = on_page(4, zoom, {40, 150}), ink = clamp(three + four, 0, 1);
  manual_seed(0);
  const Tensor shading = 0.95 - 0.3 * arange(420) / 420, pen = tensor({1, 3, 1, 1}, {0.7, 0.7, 0.3});
  const Tensor photo = clamp(shading * (1 - pen * ink) + 0.015 * randn({1, 3, 300, 420}), 0, 1);
  for (const Tensor& picture : {ink, 1 - ink, photo}) {
    const at::Attended attended = attend(model, picture);
    CHECK(sorted_digits(attended.digits) == std::vector<std::int64_t>{3, 4});
    CHECK(relative_error(slice(attended.selected, 1, 3, 4), three) < 0.55);
    CHECK(relative_error(slice(attended.selected, 1, 4, 5), four) < 0.55);
    CHECK(relative_error(slice(attended.selected, 1, 4, 5), three) > 0.7);
    CHECK(max(attended.selected).item() <= 1);
  }
  CHECK(sum(at::ink_of(entry_of(shading + 0.015 * randn({1, 1, 300, 420}), 0))).item() == 0);
}

TEST_CASE("a thin pen, dust and a row of digits do not mislead the wide model") {
  const at::Model wide = at::load_model(attention_weights("wide"));
  const Tensor row = on_page(2, 4, {90, 10}) + on_page(7, 4, {90, 130}) + on_page(6, 4, {90, 250});
  const Tensor thin = 1 - max_pool2d(1 - greater(row, full({}, 0.5)), {.kernel = 5, .stride = 1, .padding = 2});
  thin.edit([](std::span<float> pixels) { pixels[5 * 420 + 400] = 1; });
  const at::Attended attended = attend(wide, 1 - thin, {.count = 3});
  CHECK(sorted_digits(attended.digits) == std::vector<std::int64_t>{2, 6, 7});
  CHECK(std::abs(attended.scales[0] - 0.3) < 0.03);
  CHECK(attend(wide, row, {.digit_height = 80}).scales[0] == 0.25);
  const at::Attended blank = attend(at::load_model(attention_weights("paper")), ones({2, 1, 50, 70}));
  CHECK(sum(blank.selected).item() == 0);
  CHECK(blank.scales == std::vector<double>{0, 0});
}

TEST_CASE("rules, a border, a desk or a black speck beside pencil leave the writing as it was") {
  const Tensor pencil = 0.35 * (on_page(2, 4, {90, 60}) + on_page(7, 4, {90, 230}));
  const auto dark_where = [](double darkness, auto is_dark) {
    return generate({1, 1, 300, 420}, float32, [=](Index i) { return is_dark(i / 420, i % 420) ? darkness : 0; });
  };
  const at::Model wide = at::load_model(attention_weights("wide"));
  const at::Attended clean = attend(wide, 1 - pencil);
  CHECK(sorted_digits(clean.digits) == std::vector<std::int64_t>{2, 7});
  for (const Tensor& extra :
       {dark_where(0.2, [](Index y, Index) { return y % 50 < 2; }),
        dark_where(1, [](Index, Index x) { return x == 0; }),
        dark_where(0.7, [](Index y, Index x) { return y < 30 + x / 20 || x > 380 + y / 20 || x < 20; }),
        dark_where(1, [](Index y, Index x) { return y / 4 == 9 && x / 4 == 9; })}) {
    const at::Attended found = attend(wide, clamp(1 - pencil - extra, 0, 1));
    CHECK(sorted_digits(found.digits) == sorted_digits(clean.digits));
    CHECK(relative_error(found.selected, clean.selected) < 0.25);
  }
}

TEST_CASE("a small scan loses its paper, a tight crop keeps its strokes, and noise is not taken for paper") {
  manual_seed(0);
  const Tensor pair = entry_of(make_scenes(at::drawn_digits(10), at::centred_pairs, 0, 1, 0).pictures, 0);
  const Tensor ink = at::ink_of(0.85 - 0.6 * pair + 0.01 * randn(pair.shape()));
  CHECK(relative_error(ink, pair) < 0.06);
  CHECK(mean(ink * equal(pair, zeros({}))).item() < 0.001);
  CHECK(same_bits(at::ink_of(pair), pair));

  const Tensor seven =
      generate({1, 100, 70}, float32, [](Index i) { return i / 70 < 9 || std::abs(i % 70 - 65 + i / 140) < 5; });
  CHECK(same_bits(at::ink_of(1 - seven), seven));
  const Tensor noisy = clamp(pair + rand(pair.shape()), 0, 1);
  CHECK(mean(at::ink_of(noisy) * pair).item() > 0.8 * mean(pair).item());
  CHECK(mean(at::ink_of(noisy, at::Polarity::Dark) * pair).item() < 0.2 * mean(pair).item());
}

TEST_CASE("attend gives one result for every form of a picture, and the library's") {
  file_tests::Shell shell;
  const Tensor scenes = make_scenes(at::drawn_digits(10), at::multi_mnist, 0, 5, 0).pictures;
  const Tensor pictures = (255 * scenes + 0.5).to(int64).to(float32) / 255, first = entry_of(pictures, 0);
  const std::string name = GENERATE("paper", "wide");
  const at::Selections expected = at::load_model(attention_weights(name))(pictures);
  const auto selected = [&](const std::string& arguments) {
    REQUIRE(shell.run(text("attend ", arguments, " --out o --model ", name)) == 0);
    return load_npy(shell.folder / "o/selected.npy");
  };
  save_npy(shell.folder / "all.npy", pictures);
  CHECK(relative_error(selected("all.npy"), expected.selected) < 1e-6);
  CHECK(same_bits(load_npy(shell.folder / "o/digits.npy"), name_digits(pictures, expected)));
  CHECK(exists(shell.folder / "o/support.npy") == (name == "wide"));
  CHECK(relative_error(selected("all.npy --goal 4"), slice(expected.selected, 1, 4, 5)) < 1e-6);
  for (const Shape& shape : {Shape{5, 36, 36}, Shape{5, 36, 36, 1}}) {
    save_npy(shell.folder / "other.npy", reshape(1 - pictures, shape).to(float64));
    CHECK(relative_error(selected("other.npy"), expected.selected) < 1e-4);
  }
  save_png(shell.folder / "<b> é.PNG", 1 - first);
  save_npy(shell.folder / "one.npy", entry_of(first, 0));
  for (const std::string file : {"one.npy", "'<b> é.PNG'"})
    CHECK(relative_error(selected(file), slice(expected.selected, 0, 0, 1)) < 1e-4);
  CHECK_THAT(read_file(shell.folder / "o/index.html"), !ContainsSubstring("<b>") && ContainsSubstring("Goal 9"));
}

TEST_CASE("attend and train attention name the cause of a refusal") {
  file_tests::Shell shell;
  save_npy(shell.folder / "fine.npy", rand({8, 8}));
  save_npy(shell.folder / "flat.npy", rand({5, 784}));
  save_npy(shell.folder / "three.npy", rand({3, 28, 28}));
  save_npy(shell.folder / "five.npy", rand({2, 5, 28, 28}));
  save_npy(shell.folder / "none.npy", zeros({0, 1, 28, 28}));
  save_npy(shell.folder / "bright.npy", full({8, 8}, 200));
  save_npy(shell.folder / "noise.npy", greater(rand({600, 600}), full({}, 0.9)));
  for (const auto& [arguments, cause] : std::vector<std::pair<std::string, std::string>>{
           {"attend missing.png", "missing.png"},
           {"attend flat.npy", "flattened"},
           {"attend three.npy", "three pictures or one in colour"},
           {"attend five.npy", "N x 1 x H x W"},
           {"attend none.npy", "none.npy"},
           {"attend bright.npy", "from 0 to 1"},
           {"attend noise.npy --digit-height 5", "2048x2048"},
           {"attend fine.npy --goal 10", "--goal"},
           {"attend fine.npy --model narrow", "give paper, wide"},
           {"attend fine.npy --model '" GESTALT_SOURCE_DIR "/weights/objects.safetensors'", "but a classifier"},
           {"train attention --data nowhere", "gestalt data fetch"}}) {
    shell.check_refusal(arguments, cause);
  }
  CHECK_THROWS_WITH(at::require_room({200000, 1, 32, 32}, {}), ContainsSubstring("2^30"));
}

TEST_CASE("a model trained by the command serves attend and the figures, and is never overwritten") {
  file_tests::Shell shell;
  put_drawn_data(shell.folder);
  const std::string train = "train attention --model published --data data --out m --epochs ";
  REQUIRE(shell.run(train + "2") == 0);
  CHECK(shell.result("m")["phases"]["selector"]["epochs"].size() == 2);
  CHECK(shell.result("m")["test"]["centred_pairs"]["scenes"] == 30);
  const std::string model = read_file(shell.folder / "m/model.safetensors");
  CHECK(shell.run(train + "3") == 1);
  CHECK(read_file(shell.folder / "m/model.safetensors") == model);
  save_npy(shell.folder / "x.npy", rand({2, 1, 28, 28}));
  REQUIRE(shell.run("attend x.npy --model m/model.safetensors --out a") == 0);
  CHECK(load_npy(shell.folder / "a/selected.npy").shape() == Shape{2, 10, 28, 28});

  // The docs page has a place for every table, and a file for every picture.
  const std::string page = read_file(GESTALT_SOURCE_DIR "/docs/attention-results.md");
  shell.folder.put("page.md", page);
  CHECK(shell.run("figures attention --data data --published m") == 1);
  CHECK_THAT(shell.complaint, ContainsSubstring("another recipe"));
  REQUIRE(shell.run("figures attention --data data --published m --published-epochs 2 --scenes 4 --pairs-scenes 50 "
                    "--page page.md --out "
                    "figures/attention") == 0);
  const double error = shell.result("figures/attention")["pairs"]["`wide`"]["centred_pairs"]["selection_error"];
  const std::string row = text("| `wide` | ", std::to_string(error + 5e-5).substr(0, 6));
  CHECK_THAT(read_file(shell.folder / "page.md"),
             ContainsSubstring(row) && Catch::Matchers::StartsWith(page.substr(0, 200)));
  for (std::size_t link = page.find("(figures/"); link != std::string::npos; link = page.find("(figures/", link + 1))
    CHECK(exists(shell.folder / page.substr(link + 1, page.find(')', link) - link - 1)));
}

}  // namespace gestalt::tests
