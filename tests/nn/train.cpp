#include <gestalt/train/train.hpp>

#include <future>

#include "close.hpp"
#include "files.hpp"

namespace gestalt::tests {
namespace {

/// Points in the plane, labelled by the sign of the product of their coordinates.
struct Quadrants {
  Dataset data = [] {
    manual_seed(0);
    const Tensor points = randn({201, 2});
    return tensor_dataset(points,
                          reshape(greater(slice(points, 1, 0, 1) * slice(points, 1, 1, 2), zeros({})), {-1}).to(int64));
  }();
  nn::Sequential network{nn::Linear(2, 32), nn::BatchNorm(32), nn::ReLU(), nn::Dropout(0.1), nn::Linear(32, 2)};
  optim::AdamW optimizer{network.parameters(), {.learning_rate = 0.02}};
  Task task{data, [this](const Batch& batch, double) { return cross_entropy(network(batch.inputs), batch.targets); },
            [this] { return accuracy(network, data); }};
  TrainOptions options{.epochs = 6, .batch_size = 20, .schedule = optim::one_cycle()};

  History run() { return train(network, optimizer, task, options); }
};

}  // namespace

TEST_CASE("training learns, and ends in evaluation mode") {
  Quadrants job;
  const History history = job.run();
  CHECK(history.finished);
  CHECK(history.steps == 60);
  CHECK(history.epochs.back().loss < 0.8 * history.epochs.front().loss);
  CHECK(accuracy(job.network, job.data) > 0.9);
  CHECK(!job.network.training());
}

TEST_CASE("all batches of an epoch but the first are announced") {
  Quadrants job;
  std::vector<Index> announced;
  Index as_announced = 0;
  job.task.data.expect = [&](std::span<const Index> examples) { announced.assign(examples.begin(), examples.end()); };
  job.task.data.fetch = [&](std::span<const Index> examples) {
    as_announced += std::ranges::equal(examples, announced) ? 1 : 0;
    return job.data.fetch(examples);
  };
  const History history = job.run();
  CHECK(as_announced == history.steps - job.options.epochs);
}

TEST_CASE("models that train on separate threads, from one data set, get the bits that each gets alone") {
  const Dataset data = tensor_dataset(rand({48, 3, 12, 12}), randint(4, {48}));
  const auto trained = [&](std::uint64_t seed) {
    manual_seed(seed);
    const nn::Sequential network{nn::Conv2d(3, 16, 3), nn::BatchNorm(16), nn::ReLU(),    nn::Conv2d(16, 16, 3),
                                 nn::MaxPool2d(2),     nn::Dropout(0.2),  nn::Flatten(), nn::Linear(256, 4)};
    optim::Adam optimizer(network.parameters());
    const auto loss = [&](const Batch& batch, double) { return cross_entropy(network(batch.inputs), batch.targets); };
    train(network, optimizer, {data, loss}, {.epochs = 5, .batch_size = 8, .seed = seed});
    return network.state_dict();
  };
  std::array<std::future<StateDict>, 4> together;
  for (std::size_t seed = 0; seed < together.size(); ++seed)
    together.at(seed) = std::async(std::launch::async, trained, seed);
  for (std::uint64_t seed = 0; std::future<StateDict>& one : together) CHECK(same_bits(one.get(), trained(seed++)));
}

TEST_CASE("the best epoch is kept, and patience ends a run") {
  Quadrants job;
  std::vector<StateDict> seen;
  job.task.validate = [&] {
    seen.push_back(clone(job.network.state_dict()));
    return seen.size() == 2 ? 1.0 : 0.0;
  };
  job.options.patience = 2;
  CHECK(job.run().best_epoch == 1);
  CHECK(seen.size() == 4);
  CHECK(same_bits(job.network.state_dict(), seen[1]));
}

TEST_CASE("a run that is stopped again and again ends on the same bits") {
  Quadrants unbroken;
  const History expected = unbroken.run();
  const file_tests::ScratchFolder folder;
  for (int start = 1;; ++start) {
    Quadrants job;
    job.options.checkpoint = folder / "run";
    job.options.on_progress = [](const Progress& progress) { return progress.history.steps % 8 != 0; };
    const History history = job.run();
    if (!history.finished) continue;
    CHECK(start == 8);
    CHECK(Json(history) == Json(expected));
    CHECK(same_bits(job.network.state_dict(), unbroken.network.state_dict()));
    break;
  }
}

TEST_CASE("a checkpoint is safe from other settings and from NaN") {
  const file_tests::ScratchFolder folder;
  Quadrants first, second;
  first.options.checkpoint = second.options.checkpoint = folder / "run";
  first.options.on_progress = [](const Progress&) { return false; };
  first.run();
  const std::string saved = read_file(folder / "run");
  SECTION("other settings") {
    second.options.batch_size = 10;
    CHECK_THROWS_WITH(second.run(), ContainsSubstring("batch_size = 20, not 10"));
  }
  SECTION("NaN") {
    second.task.loss = [&](const Batch& batch, double) { return sum(second.network(batch.inputs)) * NAN; };
    CHECK_THROWS_WITH(second.run(), ContainsSubstring("the loss became"));
  }
  CHECK(read_file(folder / "run") == saved);
}

}  // namespace gestalt::tests
