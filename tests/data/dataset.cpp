#include <gestalt/core/create.hpp>
#include <gestalt/data/dataset.hpp>

#include "files.hpp"

namespace gestalt::file_tests {

TEST_CASE("a subset fetches examples by their number within it, in any layout") {
  const Layout layout = GENERATE(Layout::RowMajor, Layout::ChannelsLast);
  const Dataset all = tensor_dataset(arange(16).viewed_as({4, 2, 1, 2}).in(layout), arange(4, int64));
  const Dataset middle = subset(all, 1, 3);
  const Batch batch = middle.fetch(std::vector<Index>{1, 0});
  CHECK(middle.size == 2);
  CHECK(largest_gap(batch.inputs, tensor({2, 2, 1, 2}, {8, 9, 10, 11, 4, 5, 6, 7})) == 0);
  CHECK(batch.targets.to_vector<Index>() == std::vector<Index>{2, 1});
}

TEST_CASE("data sets refuse what lies outside them") {
  const Dataset all = tensor_dataset(zeros({4, 2}), zeros({4}));
  CHECK_THROWS_WITH(all.fetch(std::vector<Index>{4}), ContainsSubstring("row 4"));
  CHECK_THROWS_WITH(subset(all, 2, 5), ContainsSubstring("2 to 5"));
  CHECK_THROWS_WITH(tensor_dataset(zeros({4, 2}), zeros({3})), ContainsSubstring("one target for each input"));
}

}  // namespace gestalt::file_tests
