#include <gestalt/core/create.hpp>
#include <gestalt/io/npy.hpp>

#include "files.hpp"

namespace gestalt::file_tests {

TEST_CASE("load_npy reads every type, order and version that NumPy writes") {
  struct Form {
    std::vector<std::string> files;
    DType dtype;
    double first, step;
  };
  for (const Form& form : {Form{{"f2", "f2-big", "f4", "f4-big", "fortran", "version2", "version3"}, float32, -3, 0.25},
                           Form{{"f8", "f8-big"}, float64, -3, 0.25}, Form{{"i1", "i2", "i4-big", "i8"}, int64, -12, 1},
                           Form{{"u1", "u2-big", "u4", "u8"}, int64, 232, 1}}) {
    const Tensor expected = generate({2, 3, 4}, float64, [&](Index i) { return form.first + form.step * i; });
    for (const std::string& name : form.files) {
      CAPTURE(name);
      const NpyFile file = load_npy_file(fixture("arrays/" + name + ".npy"));
      CHECK(file.values.dtype() == form.dtype);
      CHECK(largest_gap(file.values, expected) == 0);
      CHECK((file.stored_as == NumberType::U8) == (name == "u1"));
    }
  }
  CHECK(load_npy(fixture("arrays/bool.npy")).to_vector<Index>() == std::vector<Index>{1, 0, 1});
  CHECK(largest_gap(load_npy(fixture("arrays/scalar.npy")), full({}, 0.1, float64)) == 0);
  CHECK(load_npy(fixture("arrays/empty.npy")).shape() == Shape{0, 3});
}

TEST_CASE("save_npy writes NumPy's own bytes") {
  const ScratchFolder folder;
  const fs::path original = fixture(text("arrays/", GENERATE("f4", "f8", "i8", "scalar", "empty"), ".npy"));
  save_npy(folder / "copy.npy", load_npy(original));
  CHECK(read_file(folder / "copy.npy") == read_file(original));
}

TEST_CASE("save_npy writes vectors as tuples, and any layout as row-major") {
  const ScratchFolder folder;
  save_npy(folder / "x.npy", arange(5));
  CHECK_THAT(read_file(folder / "x.npy"), ContainsSubstring("'shape': (5,)"));
  const Tensor x = arange(48).viewed_as({2, 2, 3, 4});
  save_npy(folder / "x.npy", x.in(Layout::ChannelsLast));
  CHECK(largest_gap(load_npy(folder / "x.npy"), x) == 0);
}

TEST_CASE("load_npy refuses bad files by name and cause") {
  const ScratchFolder folder;
  const std::string good = read_file(fixture("arrays/f4.npy"));
  const auto with_shape = [&](const std::string& shape) {
    return replaced(good, "(2, 3, 4), }" + std::string(shape.size() - 9, ' '), shape + ", }");
  };
  const auto refused = [&](const std::string& bytes, const std::string& cause) {
    check_refused(load_npy, folder.put("bad.npy", bytes), cause);
  };
  refused(with_shape("(100000, 1000000)"), "cut short");
  refused(with_shape("(4294967296, 4294967296)"), "limit");
  refused(with_shape("(2, -3, 4)"), "not a shape");
  refused(with_shape("(2, 3, 3)"), "too long");
  refused(replaced(good, "NUMPY\1", "NUMPY\4"), "version");
  refused(replaced(good, "descr", "other"), "damaged header");
  refused(replaced(good, "'<f4'", "'|O' "), "'|O'");
  refused(replaced(read_file(fixture("arrays/i8.npy")), "<i8", "<u8"), "does not fit int64");
  refused("<html>Not found</html>", "not a NumPy");
  refused("PK\3\4", ".npz");
  check_refused(load_npy, fixture("arrays/complex.npy"), "'<c8'");
  check_every_cut_refused(load_npy, fixture("arrays/version2.npy"));
}

}  // namespace gestalt::file_tests
