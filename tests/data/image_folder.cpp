#include <gestalt/data/image_folder.hpp>

#include <numeric>

#include "files.hpp"

namespace gestalt::file_tests {
namespace {

using Numbers = std::vector<Index>;

/// A grey picture that shows its number as its level.
std::string numbered_picture(Index number, Size2 size = 2) {
  return text("P5 ", size.w, ' ', size.h, " 255\n", std::string(size.h * size.w, static_cast<char>(number)));
}

void put_pictures(const ScratchFolder& folder, const std::string& below, Index first, Index end) {
  for (Index i = first; i < end; ++i) folder.put(text(below, "/x_", i, ".pgm"), numbered_picture(i));
}

/// For each example, 1000 times its label plus the number that its picture shows.
Numbers contents(const Dataset& part) {
  Numbers examples(part.size), found;
  std::iota(examples.begin(), examples.end(), 0);
  const Batch batch = part.fetch(examples);
  for (const Index i : examples)
    found.push_back(std::lround(1000 * batch.targets.at({i}) + 255 * batch.inputs.at({i, 2, 0, 0})));
  return found;
}

ImageFolder load_small(const fs::path& path) { return load_image_folder(path, {.size = 2}); }

}  // namespace

TEST_CASE("without class folders, names give the classes") {
  const ScratchFolder folder;
  for (const auto& [name, count] : {std::pair{"Ada_Lovelace", 3}, {"Alan_Turing", 1}, {"Emmy_Noether", 4}}) {
    for (Index i = 1; i <= count; ++i) folder.put(text("faces/", name, "_000", i, ".pgm"), numbered_picture(i));
  }
  for (const fs::path& given : {folder.path(), folder / "faces"}) {
    const ImageFolder all = load_image_folder(given, {.size = 2, .least_per_class = 3});
    CHECK(all.classes == std::vector<std::string>{"Ada_Lovelace", "Emmy_Noether"});
    CHECK(contents(all.train) == Numbers{1, 1001, 1002});
  }
  folder.put("faces/group.pgm", numbered_picture(0));
  check_refused(load_small, folder.path(), "two or more classes");
}

TEST_CASE("each class is cut in natural order: train, validation, test") {
  const ScratchFolder folder;
  put_pictures(folder, "class 10", 0, 16);
  put_pictures(folder, "class 9", 0, 32);
  const ImageFolder all = load_small(folder.path());
  CHECK(all.classes == std::vector<std::string>{"class 9", "class 10"});
  CHECK(all.train.size == 28 + 14);
  CHECK(contents(all.validation) == Numbers{28, 29, 1014});
  CHECK(contents(all.test) == Numbers{30, 31, 1015});

  const ImageFolder few = load_image_folder(folder.path(), {.size = 2, .per_class = 4, .held_out = 0.25});
  CHECK(contents(few.train) == Numbers{0, 1, 1000, 1001});
  CHECK(contents(few.test) == Numbers{3, 1003});
  CHECK(load_image_folder(folder.path(), {.size = 2, .held_out = 0}).train.size == 48);
}

TEST_CASE("a small class keeps a picture for training") {
  const ScratchFolder folder;
  put_pictures(folder, "a", 0, 1);
  put_pictures(folder, "b", 0, 2);
  put_pictures(folder, "c", 0, 3);
  const ImageFolder all = load_small(folder.path());
  CHECK(contents(all.train) == Numbers{0, 1000, 1001, 2000});
  CHECK(contents(all.validation) == Numbers{2001});
  CHECK(contents(all.test) == Numbers{2002});
}

TEST_CASE("clutter, nesting, odd names and mixed sizes change nothing") {
  const ScratchFolder folder;
  folder.put("a/1.JPEG", numbered_picture(1, {9, 4}));
  folder.put("a/2 été/deep/er.pgm", numbered_picture(2, 1));
  folder.put("b/no extension", numbered_picture(3));
  for (const char* const name : {".DS_Store", "README.md", "a/Thumbs.db", "a/._1.JPEG", "b/notes.txt", "docs/notes",
                                 "__MACOSX/a/1.JPEG", ".git/x.png"}) {
    folder.put(name, "P2 is the second page of these notes");
  }
  fs::create_directory_symlink(folder.path(), folder / "a/loop");
  const ImageFolder all = load_small(folder.path());
  CHECK(all.classes == std::vector<std::string>{"a", "b"});
  CHECK(contents(all.train) == Numbers{1, 2, 1003});
}

TEST_CASE("the folders train, val and test are honoured") {
  const ScratchFolder folder;
  put_pictures(folder, "train/a/images", 0, 3);
  put_pictures(folder, "train/b/images", 0, 3);
  folder.put("words.txt", "a\tapple");

  SECTION("but not Tiny ImageNet's, which are not sorted into classes") {
    put_pictures(folder, "val/images", 7, 9);
    put_pictures(folder, "test/images", 7, 9);
    CHECK(contents(load_small(folder.path()).validation) == Numbers{1, 1001});
    CHECK(contents(load_small(folder.path()).test) == Numbers{2, 1002});
  }
  SECTION("with the missing part cut from train") {
    put_pictures(folder, "val/b", 7, 8);
    CHECK(contents(load_small(folder.path()).train) == Numbers{0, 1, 1000, 1001});
    CHECK(contents(load_small(folder.path()).validation) == Numbers{1007});
    CHECK(contents(load_small(folder.path()).test) == Numbers{2, 1002});
    put_pictures(folder, "Test/a", 8, 9);
    CHECK(load_small(folder.path()).train.size == 6);
    CHECK(contents(load_small(folder.path()).test) == Numbers{8});
  }
  SECTION("if their classes agree") {
    put_pictures(folder, "val/a", 7, 8);
    put_pictures(folder, "val/c", 7, 8);
    check_refused(load_small, folder.path(), "class 'c'");
  }
  SECTION("under longer names") {
    fs::rename(folder / "train", folder / "Training Set");
    put_pictures(folder, "seg_test/a", 8, 9);
    CHECK(contents(load_small(folder.path()).test) == Numbers{8});
  }
  SECTION("and never mistaken for classes") {
    put_pictures(folder, "val/a", 7, 8);
    put_pictures(folder, "extra/a", 7, 8);
    check_refused(load_small, folder.path(), "'extra'");
  }
  SECTION("unless train is one class among others") {
    put_pictures(folder, "car", 0, 1);
    CHECK(load_small(folder.path()).classes == std::vector<std::string>{"car", "train"});
  }
}

TEST_CASE("a batch holds the picture's own pixels, and progress reaches the total") {
  const ScratchFolder folder;
  put_pictures(folder, "a", 0, 300);
  const fs::path picture = folder.put("b/x.png", read_file(fixture("pictures/colour.png")));
  Numbers reports;
  const auto report = [&](Index done, Index total) { reports.insert(reports.end(), {done, total}); };
  const Dataset train = load_image_folder(folder.path(), {.size = {10, 13}, .held_out = 0, .progress = report}).train;
  CHECK(reports == Numbers{256, 301, 301, 301});
  CHECK(largest_gap(train.fetch(Numbers{300}).inputs, load_picture(picture).viewed_as({1, 3, 10, 13})) == 0);
  CHECK_THROWS_WITH(train.fetch(Numbers{0, 301}), ContainsSubstring("example 301"));
}

TEST_CASE("pictures that do not fit in memory come the same, announced or not, and a changed one is noticed") {
  const ScratchFolder folder;
  put_pictures(folder, "a", 0, 20), put_pictures(folder, "b", 20, 40);
  const ImageFolder kept = load_small(folder.path());
  const ImageFolder read = load_image_folder(folder.path(), {.size = 2, .memory_bytes = 5 * 12});
  CHECK(read.checksum == kept.checksum);
  for (const Numbers& announced : {Numbers{30, 2, 7}, Numbers{8}}) {
    read.train.expect(announced);
    CHECK(largest_gap(read.train.fetch(Numbers{30, 2, 7}).inputs, kept.train.fetch(Numbers{30, 2, 7}).inputs) == 0);
  }
  CHECK(contents(read.test) == contents(kept.test));

  folder.put("a/x_4.pgm", numbered_picture(99)), folder.put("a/x_5.pgm", numbered_picture(99));
  CHECK_NOTHROW(read.train.fetch(Numbers{4}));
  read.train.expect(Numbers{5});
  CHECK_THROWS_WITH(read.train.fetch(Numbers{5}), ContainsSubstring("x_5.pgm: has changed"));
}

TEST_CASE("load_image_folder refuses bad folders and options by name and cause") {
  const ScratchFolder folder;
  check_refused(load_small, folder / "missing", "No such file");
  put_pictures(folder, "a", 0, 300);
  check_refused(load_small, folder.path(), "two or more classes");
  folder.put("b/broken.webp", "RIFF");
  check_refused(load_small, folder.path(), "broken.webp: is not a PNG");
  CHECK_THROWS_WITH(load_image_folder(folder.path(), {.per_class = -1}), ContainsSubstring("per_class"));
  CHECK_THROWS_WITH(load_image_folder(folder.path(), {.held_out = 0.5}), ContainsSubstring("held_out"));
}

}  // namespace gestalt::file_tests
