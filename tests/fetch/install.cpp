#include <gestalt/data/image_folder.hpp>
#include <gestalt/fetch/catalogue.hpp>
#include <gestalt/fetch/install.hpp>

#include <future>

#include "fetch/mirror.hpp"

namespace gestalt::fetch_tests {
namespace {

using fetch::RemoteFile;
using fetch::Strings;

// The checksums are from Python's hashlib.
const std::string digits = "\x1f\x8b" + std::string(50000, 'z');
const std::string digits_md5 = "md5:e83fea91cc331742aaaae154f72d29a2";
const RemoteFile digits_file{.name = "digits.gz",
                             .checksum = "sha256:edfab32438086fca40a153065c15501440b66fb944e53965d4e39bf5c573dda8"};
const RemoteFile network_file{.name = "net.pt"};
const RemoteFile zip_file{.name = "set.zip", .members = {"top/faces", "top/names.txt"}};
const Files zipped{{"top/faces/", ""}, {"top/faces/a/1.ppm", "one"}, {"top/names.txt", "names"}};
const Files unzipped{{"set/faces/a/1.ppm", "one"}, {"set/names.txt", "names"}};

struct Cache {
  ScratchFolder data;
  fetch::Options options{.data = data.path()};

  std::vector<fetch::Installed> get(const RemoteFile& file, const Mirror& mirror,
                                    const Strings& manners = {"good"}) const {
    fetch::Source source{"set", "set", {file}};
    for (const std::string& manner : manners) source.files[0].addresses.push_back(mirror / manner + "/" + file.name);
    return fetch::install(source, options);
  }

  std::string error_of(const RemoteFile& file, const Mirror& mirror, const Strings& manners = {"good"}) const {
    try {
      get(file, mirror, manners);
    } catch (const Error& error) {
      return error.what();
    }
    return "no error";
  }

  bool holds(const Files& files) const { return files_in(data.path()) == files; }
};

}  // namespace

TEST_CASE("a file is downloaded once, with progress, and checked by either checksum") {
  const Mirror mirror({{"digits.gz", digits}});
  Cache cache;
  std::pair<Index, Index> last;
  cache.options.progress = [&](Index done, Index total) { last = {done, total}; };
  const RemoteFile file{.name = "digits.gz", .checksum = GENERATE(as<std::string>(), digits_file.checksum, digits_md5)};
  const fetch::Installed first = cache.get(file, mirror).at(0);
  CHECK(first.path == cache.data / "set/digits.gz");
  CHECK(first.from == mirror / "good/digits.gz");
  CHECK(file.checksum.starts_with(first.check + ':'));
  CHECK(last == std::pair<Index, Index>(digits.size(), digits.size()));
  CHECK(cache.get(file, mirror).at(0).from.empty());
  CHECK(mirror.requests == 1);
  CHECK(cache.holds({{"set/digits.gz", digits}}));
}

TEST_CASE("a bad mirror leads to the next, or to an error with file and remedy, and leaves nothing") {
  const Mirror mirror({{"digits.gz", digits}, {"net.pt", checkpoint_bytes()}, {"set.zip", zip_of(zipped)}});
  for (const auto& [file, manner, cause] : std::vector<std::tuple<RemoteFile, std::string, std::string>>{
           {digits_file, "forbidden", "403"},
           {digits_file, "cut", "bytes"},
           {digits_file, "cut-unsized", "has the checksum"},
           {digits_file, "half", "has the checksum"},
           {digits_file, "page", "is a web page, not a gzip file"},
           {digits_file, "silent", "is empty"},
           {digits_file, "circular", "redirects"},
           {digits_file, "to-ftp", "\"ftp\""},
           {network_file, "page", "is a web page, not a PyTorch checkpoint"},
           {network_file, "cut", "bytes"},
           {network_file, "cut-chunked", "transfer closed"},
           {network_file, "cut-unsized", "may be cut short"},
           {network_file, "partial", "status 206"},
           {zip_file, "page", "is a web page, not a zip file"},
           {zip_file, "half", "cannot be unpacked"}}) {
    CAPTURE(file.name, manner);
    const Cache cache;
    CHECK_THAT(
        cache.error_of(file, mirror, {manner}),
        ContainsSubstring(cause) && ContainsSubstring(text("by hand to ", (cache.data / "set" / file.name).string())));
    CHECK(!exists(cache.data / "set"));
    CHECK(cache.get(file, mirror, {manner, "good", "forbidden"}).at(0).from == mirror / "good/" + file.name);
  }
}

TEST_CASE("redirects are followed, and a file in chunks needs no checksum") {
  const Mirror mirror({{"net.pt", checkpoint_bytes()}});
  const Cache cache;
  CHECK(cache.get(network_file, mirror, {GENERATE("moved", "chunked")}).at(0).check == "kind");
  CHECK(cache.holds({{"set/net.pt", checkpoint_bytes()}}));
}

TEST_CASE("a server that stalls is given up") {
  const Mirror mirror({{"digits.gz", digits}});
  Cache cache;
  cache.options.patience = 1s;
  CHECK_THAT(cache.error_of(digits_file, mirror, {"held"}), ContainsSubstring("too slow"));
}

TEST_CASE("the size limit holds whether or not the size is announced, and for what is unpacked") {
  Files many{{"top/names.txt", ""}};
  for (int i = 0; i < 20; ++i) many[text("top/faces/", i)] = "";
  const Files large{{"top/faces/a", digits}, {"top/names.txt", ""}};
  const Mirror mirror({{"digits.gz", digits}, {"set.zip", zip_of(GENERATE(true, false) ? many : large, "deflate")}});
  const Cache cache;
  RemoteFile file = digits_file, zip = zip_file;
  file.max_bytes = zip.max_bytes = std::ssize(digits) - 1;
  for (const char* const manner : {"held", "chunked"}) {
    CHECK_THAT(cache.error_of(file, mirror, {manner}), ContainsSubstring("is past the limit"));
  }
  CHECK_THAT(cache.error_of(zip, mirror), ContainsSubstring("unpacks past the limit"));
  CHECK(cache.holds({}));
}

TEST_CASE("only the wanted members are unpacked, once, and the zip file is not kept") {
  Files members = zipped;
  members.insert({{"top/faces2/b.ppm", "other"}, {"top/names.txt.old", "other"}, {"link", "->top"}});
  const Mirror mirror({{"set.zip", zip_of(members, "deflate")}});
  const Cache cache;
  CHECK(cache.get(zip_file, mirror).at(0).check == "kind");
  CHECK(cache.get(zip_file, mirror).at(0).check == "none");
  CHECK(mirror.requests == 1);
  CHECK(cache.holds(unzipped));
}

TEST_CASE("a zip file that is damaged, incomplete or leads out of its folder leaves nothing") {
  const Cache cache;
  const auto with = [](Files members) {
    members.insert(zipped.begin(), zipped.end());
    return zip_of(members);
  };
  const std::string whole = zip_of(zipped);
  for (const auto& [zip, cause] : std::vector<std::pair<std::string, std::string>>{
           {with({{"top/faces/../../../../out", "x"}}), "outside its folder"},
           {with({{cache.data / "out", "x"}}), "outside its folder"},
           {with({{"top/faces/l", "->" + cache.data.path().string()}, {"top/faces/l/out", "x"}}), "a link"},
           {zip_of({{"top/faces/a", "x"}}), "does not hold top/names.txt"},
           {file_tests::replaced(whole, "one", "two"), "CRC"},
           {whole.substr(0, whole.find("PK\1\2")), "cannot be unpacked"}}) {
    CHECK_THAT(cache.error_of(zip_file, Mirror({{"set.zip", zip}})), ContainsSubstring(cause));
    CHECK(cache.holds({}));
  }
}

TEST_CASE("what the user has stays as it is, and only what is missing is added") {
  const Mirror mirror({{"set.zip", zip_of(zipped)}});
  const Cache cache;
  cache.data.put("set/faces/mine.ppm", "mine");
  const std::vector<fetch::Installed> report = cache.get(zip_file, mirror);
  CHECK((report.at(0).from.empty() && report.at(0).check == "none" && !report.at(1).from.empty()));
  CHECK(cache.holds({{"set/faces/mine.ppm", "mine"}, {"set/names.txt", "names"}}));

  remove(cache.data / "set/faces/mine.ppm");  // an empty folder counts as missing
  cache.get(zip_file, mirror);
  CHECK(cache.holds(unzipped));

  remove(cache.data / "set/names.txt");
  create_symlink(cache.data / "away", cache.data / "set/names.txt");
  cache.get(zip_file, mirror);
  CHECK(is_symlink(cache.data / "set/names.txt"));
}

TEST_CASE("a file downloaded by hand is verified, used and kept") {
  const Mirror mirror({});
  const Cache cache;
  const std::string place = GENERATE("set/set.zip", "set.zip");
  for (const auto& [file, path, bad, good] :
       {std::tuple(digits_file, std::string("set/digits.gz"), digits + "!", digits),
        std::tuple(zip_file, place, std::string("<html>"), zip_of(zipped))}) {
    const fs::path by_hand = cache.data.put(path, bad);
    CHECK_THAT(cache.error_of(file, mirror), ContainsSubstring(by_hand.string()) && ContainsSubstring("move it away"));
    CHECK(read_file(by_hand) == bad);
    cache.data.put(path, good);
    cache.get(file, mirror);
    CHECK(read_file(by_hand) == good);
  }
  CHECK(read_file(cache.data / "set/faces/a/1.ppm") == "one");
  CHECK(mirror.requests == 0);
}

TEST_CASE("of two fetches at once, the second waits and downloads nothing") {
  Mirror mirror({{"set.zip", zip_of(zipped)}});
  Cache cache;
  std::atomic<bool> waiting = false;
  cache.options.say = [&](const std::string& line) {
    if (line.starts_with("waiting")) waiting = true;
  };
  const auto get = [&] { return cache.error_of(zip_file, mirror, {"held"}); };
  auto first = std::async(std::launch::async, get), second = std::async(std::launch::async, get);
  CHECK(comes_true([&] { return waiting.load(); }));
  mirror.holding = false;
  CHECK(first.get() == "no error");
  CHECK(second.get() == "no error");
  CHECK(mirror.requests == 1);
  CHECK(cache.holds(unzipped));
}

TEST_CASE("mirrors replace a file's own addresses") {
  const Mirror own({{"digits.gz", digits}}), other({{"digits.gz", digits}});
  Cache cache;
  cache.options.mirrors = {other / "forbidden"};
  CHECK_THAT(cache.error_of(digits_file, own), ContainsSubstring("403"));
  cache.options.mirrors.push_back(other / "good/");
  CHECK(cache.get(digits_file, own).at(0).from == other / "good/digits.gz");
  CHECK(own.requests == 0);
}

TEST_CASE("Tiny ImageNet is laid out so that load_image_folder reads it") {
  const std::string picture = read_file(file_tests::fixture("pictures/colour.jpg")), top = "tiny-imagenet-200/";
  Files members;
  for (const char* const note : {"wnids.txt", "words.txt", "train/n01/n01_boxes.txt"}) members[top + note] = "n01";
  for (const char* const stem : {"train/n01/images/n01_0", "train/n02/images/n02_0", "val/images/val_0"}) {
    members[top + stem + ".JPEG"] = picture;
  }
  const Mirror mirror({{"tiny-imagenet-200.zip", zip_of(members)}});
  const ScratchFolder data;
  fetch::Source source = fetch::find_source("tiny-imagenet-200");
  source.files.at(0).checksum.clear();
  fetch::install(source, {.data = data.path(), .mirrors = {mirror / "good"}});
  CHECK(load_image_folder(data / "tiny-imagenet-200").classes == Strings{"n01", "n02"});
}

}  // namespace gestalt::fetch_tests
