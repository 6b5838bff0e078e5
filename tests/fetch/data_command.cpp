// `gestalt data`, run as a user runs it. Every fetch is given a mirror, so no built-in address is ever contacted.

#include <nlohmann/json.hpp>

#include <sys/wait.h>

#include "fetch/mirror.hpp"
#include "shell.hpp"

namespace gestalt::fetch_tests {
namespace {

const std::string network = "resnet18_l2_eps3", network_path = "networks/resnet18_l2_eps3.ckpt";

Files official_files() {
  return {{network + ".ckpt", checkpoint_bytes()},
          {"lfwcrop_color.zip", zip_of({{"lfwcrop_color/faces/A_0001.ppm", checkpoint_bytes()}}, "deflate")},
          {"train-images-idx3-ubyte.gz", "\x1f\x8b but not MNIST"}};
}

struct DataShell : file_tests::Shell {
  /// With the scratch folder as home.
  int data(const std::string& arguments) {
    return script(text("export HOME=$PWD GESTALT_DATA=data; unset XDG_CACHE_HOME no_proxy NO_PROXY\n", environment,
                       "\nexec \"$gestalt\" data ", arguments));
  }

  std::string environment{};

  int fetch(const std::string& mirror, const std::string& arguments) {
    return data(text("fetch --mirror '", mirror, "' ", arguments));
  }

  std::string last_complaint() const { return complaint.substr(complaint.rfind('\n', complaint.size() - 2) + 1); }
};

}  // namespace

TEST_CASE("data list gives credit and terms, and addresses that end in the file's name") {
  DataShell shell;
  REQUIRE(shell.data("list") == 0);
  CHECK_THAT(shell.output, ContainsSubstring("LeCun") && ContainsSubstring("CC BY-SA") &&
                               ContainsSubstring("lfwcrop_color.zip (no checksum known)"));
  REQUIRE(shell.data("list --json") == 0);
  const nlohmann::json sources = nlohmann::json::parse(shell.output)["sources"];
  CHECK(sources.size() == 8);
  for (const nlohmann::json& source : sources) {
    for (const nlohmann::json& file : source.at("files")) {
      for (const std::string& address : file.at("addresses").get<std::vector<std::string>>()) {
        CHECK(fs::path(address.substr(0, address.find('?'))).filename() == file.at("name").get<std::string>());
      }
    }
  }
}

TEST_CASE("data fetch takes several names and mirrors, says what it checked, and does nothing the second time") {
  const Mirror mirror(official_files());
  DataShell shell;
  const std::string arguments = text("--mirror ", mirror / "good", " lfwcrop_color ", network);
  REQUIRE(shell.fetch(mirror / "forbidden", arguments) == 0);
  CHECK_THAT(shell.output, ContainsSubstring("Sanderson") && ContainsSubstring("no licence found") &&
                               ContainsSubstring(network_path + ": fetched; no checksum is known"));
  CHECK_THAT(shell.complaint, ContainsSubstring("403"));
  CHECK((files_in(shell.folder / "data") ==
         Files{{"lfwcrop_color/faces/A_0001.ppm", checkpoint_bytes()}, {network_path, checkpoint_bytes()}}));

  REQUIRE(shell.fetch(mirror / "forbidden", arguments + " --json") == 0);
  CHECK(nlohmann::json::parse(shell.output)["sources"][1]["installed"][0] ==
        nlohmann::json{{"path", "data/" + network_path}, {"from", ""}, {"check", "kind"}});
  CHECK(mirror.requests == 4);
}

TEST_CASE("the data folder is --data, else GESTALT_DATA, else in the home folder") {
  const Mirror mirror(official_files());
  DataShell shell;
  CHECK(shell.fetch(mirror / "chunked", network + " --data 'my sets/'") == 0);
  shell.environment = "unset GESTALT_DATA";
  CHECK(shell.fetch(mirror / "good", network) == 0);
  CHECK(exists(shell.folder / "my sets" / network_path));
  CHECK(exists(shell.folder / ".cache/gestalt" / network_path));
  CHECK(!exists(shell.folder / "data"));
}

TEST_CASE("a fetch that fails ends with one line of cause and remedy") {
  const Mirror mirror(official_files());
  DataShell shell;
  shell.folder.put("taken", "");
  shell.folder.put("full/" + network_path, checkpoint_bytes());
  for (const auto& [address, arguments, cause] : std::vector<std::array<std::string, 3>>{
           {mirror / "good", network + " minst", "minst: no such data set or network; give one of mnist, "},
           {mirror / "good", "mnist", "by hand to data/mnist/train-images-idx3-ubyte.gz"},
           {mirror / "good", "emnist", "404"},
           {mirror / "good", "mnist --data taken", "choose another data folder"},
           {"", network + " --data full", "needs to start with http://"}}) {
    INFO(arguments);
    CHECK(shell.fetch(address, arguments) == 1);
    CHECK_THAT(shell.last_complaint(), ContainsSubstring("gestalt: ") && ContainsSubstring(cause));
  }
  CHECK(files_in(shell.folder / "data").empty());
}

TEST_CASE("a write that fails, in downloading or in unpacking, tries no other mirror and leaves what was there") {
  const Mirror mirror(official_files());
  DataShell shell;
  shell.folder.put("data/lfwcrop_color/notes", "mine");
  shell.environment = "trap '' XFSZ; ulimit -f 64";  // as on a full disk, a write fails part of the way
  const std::string name = GENERATE(as<std::string>(), network, "lfwcrop_color");
  CHECK(shell.fetch(mirror / "good", text("--mirror ", mirror / "moved", " ", name)) == 1);
  CHECK_THAT(shell.last_complaint(), ContainsSubstring("free space"));
  CHECK(mirror.requests == 1);
  CHECK(files_in(shell.folder / "data") == Files{{"lfwcrop_color/notes", "mine"}});
}

TEST_CASE("a kill, in downloading or in unpacking, leaves only a hidden draft, which the next fetch clears") {
  const Mirror mirror(official_files());
  DataShell shell;
  const std::string name = GENERATE(as<std::string>(), network, "lfwcrop_color");
  shell.environment = "ulimit -c 0; ulimit -f 64";  // the system kills a program that writes a larger file
  REQUIRE(shell.fetch(mirror / "good", name) == -1);
  const Files left = files_in(shell.folder / "data");
  CHECK(!left.empty());
  for (const auto& file : left) CHECK_THAT(file.first, ContainsSubstring("/.gestalt-draft/"));
  shell.environment.clear();
  REQUIRE(shell.fetch(mirror / "good", name) == 0);
  const Files fetched = files_in(shell.folder / "data");
  REQUIRE(fetched.size() == 1);
  CHECK((fetched.begin()->second == checkpoint_bytes()));
}

TEST_CASE("the environment's proxy is used, except for this machine and the hosts in no_proxy") {
  // 127.0.0.2 is loopback too, but not by a name that Gestalt knows.
  const Mirror proxy(official_files()), near(official_files()), far(official_files(), "127.0.0.2");
  DataShell shell;
  shell.environment = "export http_proxy=" + proxy / "";
  CHECK(shell.fetch(near / "good", network + " --data a") == 0);
  CHECK(shell.fetch(far / "good", network + " --data b") == 0);
  CHECK(far.requests == 0);
  shell.environment += GENERATE(" no_proxy=127.0.0.2", " NO_PROXY='*'");
  CHECK(shell.fetch(far / "good", network + " --data c") == 0);
  CHECK((proxy.requests == 1 && near.requests == 1 && far.requests == 1));
}

}  // namespace gestalt::fetch_tests
