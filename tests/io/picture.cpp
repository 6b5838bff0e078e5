#include <gestalt/core/create.hpp>
#include <gestalt/io/picture.hpp>
#include <gestalt/io/safetensors.hpp>

#include "files.hpp"

namespace gestalt::file_tests {

using std::string_literals::operator""s;

TEST_CASE("load_picture sees what Pillow sees") {
  const TensorFile expected = load_safetensors(fixture("pictures.safetensors"));
  REQUIRE(std::ssize(expected.tensors) == std::distance(fs::directory_iterator(fixture("pictures")), {}));
  for (const auto& named : expected.tensors) {
    CAPTURE(named.first);
    const double tolerance = named.first.ends_with(".jpg") ? 3.01 / 255 : 1e-6;  // JPEG decoders may round differently
    CHECK(largest_gap(load_picture(fixture("pictures") / named.first), named.second) < tolerance);
  }
}

TEST_CASE("one picture gives the same bits in any lossless format, under any name") {
  const ScratchFolder folder;
  const fs::path name = GENERATE("colour.png", "colour.bmp", "colour.ppm");
  const fs::path renamed = folder.put("mes images/Été 1.JPG", read_file(fixture("pictures") / name));
  CHECK(largest_gap(load_picture(renamed), load_picture(fixture("pictures/colour.png"))) == 0);
}

TEST_CASE("EXIF counts also after other metadata") {
  const ScratchFolder folder;
  const fs::path turned = fixture("pictures/turned6.jpg");
  const std::string xmp = "\xFF\xE1\0\x23http://ns.adobe.com/xap/1.0/\0<x/>"s;
  CHECK(largest_gap(load_picture(folder.put("x", read_file(turned).insert(2, xmp))), load_picture(turned)) == 0);
}

TEST_CASE("a BMP may start at its top row") {
  const ScratchFolder folder;
  const fs::path bottom_up = fixture("pictures/colour.bmp");
  const Tensor flipped = load_picture(folder.put("x", read_file(bottom_up).replace(22, 4, "\xF6\xFF\xFF\xFF")));
  CHECK(flipped.at({1, 0, 4}) == load_picture(bottom_up).at({1, 9, 4}));
}

TEST_CASE("PGM and PPM may have comments, any white level, and text for bytes") {
  const ScratchFolder folder;
  const std::string bytes =
      GENERATE("P5\n# by GIMP\n2 1\n4\n\1\4"s, "P5 2 1 40\n\n("s, "P5 2 1 1000\n\0\xFA\3\xE8"s,
               "P2\r\n2 1\r\n1000\r\n250 1000\r\n"s, "P3 2 1 4 1 1 1 4 4 4"s, "P6 2 1 4\n\1\1\1\4\4\4"s);
  CHECK(largest_gap(load_picture(folder.put("x", bytes)), tensor({3, 1, 2}, {0.25, 1, 0.25, 1, 0.25, 1})) == 0);
}

TEST_CASE("a picture that is cut short is refused") {
  const std::string name = GENERATE("palette.png", "grey.jpg", "progressive.jpg", "colour.bmp", "16-bit.pgm");
  const std::size_t unread = name.ends_with("bmp") ? 1 : 0;  // the padding of the last row
  check_every_cut_refused(load_picture, fixture("pictures") / name, unread);
}

TEST_CASE("load_picture refuses bad files by name and cause") {
  const ScratchFolder folder;
  const auto refused = [&](const std::string& bytes, const std::string& cause) {
    check_refused(load_picture, folder.put("bad.png", bytes), cause);
  };
  const std::string png = read_file(fixture("pictures/grey.png")), jpeg = read_file(fixture("pictures/grey.jpg"));
  refused(replaced(png, "\0\0\0\x0D\0\0\0\x0A"s, "\0\0\x27\x10\0\0\x27\x10"s), "cannot hold a picture of 10000x10000");
  refused(replaced(png, "\0\0\0\x0D\0\0\0\x0A"s, "\0\0\x4E\x20\0\0\x4E\x20"s), "limit");
  refused(replaced(jpeg, "\x08\0\x0A\0\x0D"s, "\x08\x03\xE8\x03\xE8"), "cannot hold a picture of 1000x1000");
  refused("P6 10000 10000 255\nabc", "cut short");
  refused("P6 60000 60000 255\nabc", "limit");
  refused("P5 0 1 255\n", "at least one pixel");
  refused("P5 1 1 0\na", "white level");
  refused("P5 1 1 15\na", "above its white level");
  refused("P5 1 x 15\na", "damaged");
  refused("GIF89a", "not a PNG, JPEG");
  refused("", "is empty");
}

TEST_CASE("fit_picture equals Pillow's resize and a centre crop") {
  const TensorFile expected = load_safetensors(fixture("resized.safetensors"));
  const Tensor source = expected.tensors.at("source");
  for (const Size2 size : {Size2(4), Size2(14), Size2(2, 9), Size2(10)}) {
    CAPTURE(size);
    CHECK(largest_gap(fit_picture(source, size), expected.tensors.at(text(size))) < 1e-6);
  }
  CHECK(largest_gap(fit_picture(source, {10, 15}), source) == 0);
  CHECK(largest_gap(fit_picture(full({3, 1, 5000}, 0.5), 8), full({3, 8, 8}, 0.5)) < 1e-6);
  CHECK(largest_gap(fit_picture(full({3, 5000, 1}, 0.5), 8), full({3, 8, 8}, 0.5)) < 1e-6);
  CHECK_THROWS_WITH(fit_picture(source, 0), ContainsSubstring("0x0"));
  CHECK_THROWS_WITH(fit_picture(zeros({4, 4}), 2), ContainsSubstring("C x H x W"));
}

TEST_CASE("save_png rounds to bytes and clips") {
  const ScratchFolder folder;
  const Tensor colour = load_picture(fixture("pictures/colour.png"));
  save_png(folder / "x.png", colour);
  CHECK(largest_gap(load_picture(folder / "x.png"), colour) == 0);
  save_png(folder / "x.png", tensor({1, 3, 1}, {-1, 0.199, 7}, float64));
  CHECK(largest_gap(load_picture(folder / "x.png"), tensor({3, 3, 1}, {0, 0.2, 1, 0, 0.2, 1, 0, 0.2, 1})) == 0);
  CHECK_THROWS_WITH(encode_png(zeros({2, 4, 4})), ContainsSubstring("[2, 4, 4]"));
  CHECK_THROWS_WITH(encode_png(full({1, 1, 1}, std::nan(""))), ContainsSubstring("NaN"));
}

}  // namespace gestalt::file_tests
