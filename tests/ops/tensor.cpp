#include <atomic>
#include <sstream>

#include "close.hpp"
#include "files.hpp"

namespace gestalt::tests {

TEST_CASE("values are row-major whatever the layout in memory") {
  const Tensor x = reshape(arange(24), {2, 3, 2, 2}), y = avg_pool2d(x, {.kernel = 1});
  REQUIRE(y.layout() == Layout::ChannelsLast);
  CHECK(y.to_vector() == x.to_vector());
  CHECK(y.values()[5] == 5);
  CHECK(y.at({1, 2, 0, 1}) == 21);
  y.edit([](std::span<float> values) { values[5] = -1; });
  CHECK(y.at({0, 1, 0, 1}) == -1);
  CHECK(y.values()[5] == -1);
  CHECK_THROWS_WITH(y.at({2, 0, 0, 0}), ContainsSubstring("outside shape"));
}

TEST_CASE("copies are handles, and clones are not") {
  const Tensor x = zeros({2}), clone = x.clone();
  Tensor(x).assign(ones({2}));
  CHECK(sum(x).item() == 2);
  CHECK(sum(clone).item() == 0);
}

TEST_CASE("slices, joins and reductions give the values that NumPy does") {
  const Tensor x = reshape(arange(6), {2, 3});
  CHECK(slice(x, 1, 1, 3).to_vector() == std::vector<float>{1, 2, 4, 5});
  CHECK(concatenate({x, slice(x, 1, 0, 1)}, 1).to_vector() == std::vector<float>{0, 1, 2, 0, 3, 4, 5, 3});
  CHECK(transpose(x).to_vector() == std::vector<float>{0, 3, 1, 4, 2, 5});
  CHECK(sum(x, {0}).to_vector() == std::vector<float>{3, 5, 7});
  CHECK(mean(x, {1}, keep_axes).shape() == Shape{2, 1});
  CHECK(argmax(-abs(x - 4)).to_vector<std::int64_t>() == std::vector<std::int64_t>{2, 1});
  CHECK((x + tensor({2, 1}, {10, 20})).to_vector() == std::vector<float>{10, 11, 12, 23, 24, 25});
}

TEST_CASE("Eigen reads and writes tensors in place") {
  const Tensor x = tensor({2, 2}, {1, 2, 3, 4});
  CHECK(as_matrix(x)(0, 1) == 2);
  edit_matrix(x, [](auto& matrix) { matrix.row(1) *= 10; });
  CHECK(x.to_vector() == std::vector<float>{1, 2, 30, 40});
  CHECK(same_bits(from_eigen(as_matrix(x).transpose()), transpose(x)));
}

TEST_CASE("printing shows values, and stays short") {
  CHECK_THAT(text(tensor({2, 2}, {1, 2.5, -3, 4})), ContainsSubstring("2.5") && ContainsSubstring("-3"));
  CHECK(text(zeros({100, 100, 100})).size() < 5000);
}

TEST_CASE("random numbers follow their seed and their distribution") {
  manual_seed(3);
  const Tensor first = randn({100'000}), uniform = rand({100'000});
  manual_seed(3);
  CHECK(same_bits(randn({100'000}), first));
  CHECK(!same_bits(randn({100'000}), first));
  CHECK_THAT(mean(first).item(), WithinAbs(0, 0.02));
  CHECK_THAT(mean(square(first)).item(), WithinAbs(1, 0.02));
  CHECK_THAT(mean(uniform).item(), WithinAbs(0.5, 0.005));
  CHECK((min(uniform).item() >= 0 && max(uniform).item() < 1));
  CHECK_THAT(mean(dropout(ones({100'000}), 0.3)).item(), WithinAbs(1, 0.01));
}

TEST_CASE("impossible shapes are refused") {
  CHECK_THROWS_WITH(zeros({2, -1}), ContainsSubstring("sizes of 0 or more"));
  CHECK_THROWS_WITH(zeros({1 << 30, 1 << 30, 1 << 30}), ContainsSubstring("past the limit"));
  CHECK_THROWS_WITH(Tensor().shape(), ContainsSubstring("undefined"));
}

TEST_CASE("a container's quota of cores is read from either version of cgroups") {
  const file_tests::ScratchFolder first, second;
  first.put("cpu/cpu.cfs_period_us", "100000\n"), first.put("cpu/cpu.cfs_quota_us", "-1\n");
  second.put("cpu.max", "max 100000\n");
  CHECK((detail::cpu_quota(first.path()) == 0 && detail::cpu_quota(second.path()) == 0));
  first.put("cpu/cpu.cfs_quota_us", "100000\n"), second.put("cpu.max", "250000 100000\n");
  CHECK((detail::cpu_quota(first.path()) == 1 && detail::cpu_quota(second.path()) == 3));
}

TEST_CASE("parallel_for runs each task once, and passes on a failure") {
  const KeepSettings keep;
  set_thread_count(3);
  std::vector<std::atomic<int>> runs(1000);
  parallel_for(1000, [&](Index i) { ++runs[i]; });
  CHECK(std::ranges::all_of(runs, [](const std::atomic<int>& count) { return count == 1; }));
  CHECK_THROWS_WITH(parallel_for(100, [](Index i) { require(i != 70, "task ", i); }), "task 70");
}

}  // namespace gestalt::tests
