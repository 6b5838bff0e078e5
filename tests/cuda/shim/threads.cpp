// Runs a grid on one host thread. Each of a block's threads is a fiber, which runs until it ends or must wait. They
// take turns forwards, backwards or shuffled, and asynchronous copies land as early or as late as they may, so code
// that counts on any one order gives wrong results.

#include <cuda_pipeline.h>
#include <cuda_runtime.h>
#include <sanitizer/asan_interface.h>
#include <boost/context/fiber.hpp>

#include <algorithm>
#include <array>
#include <numeric>
#include <random>
#include <span>
#include <vector>

dim3 threadIdx, blockIdx;  // NOLINT(readability-identifier-naming): CUDA's names

namespace gestalt::kernels::cuda {
alignas(16) unsigned char shared_bytes[256 << 10];
}

namespace shim {
namespace {

namespace context = boost::context;
using gestalt::kernels::cuda::shared_bytes;

struct Copy {
  void* to;
  const void* from;
  std::size_t bytes, group;

  void land() const { std::memcpy(to, from, bytes); }
};

struct Thread {
  enum State { Ready, AtBarrier, AtShuffle, Ended } state = Ended;
  context::fiber fiber, scheduler;
  int barrier_line = 0;
  std::uint64_t offered = 0, offer_seen = 0;
  std::vector<Copy> copies;
  std::size_t groups = 0;  // of copies, committed so far

  void wait(State reason) {
    state = reason;
    scheduler = std::move(scheduler).resume();
  }
};

auto& threads = *new std::array<Thread, 1024>;  // never destroyed: their fibers never end
const std::function<void()>* body = nullptr;
bool copies_land_late = false;

Thread& own() { return threads[threadIdx.x]; }

void give_turn(unsigned number) {
  threadIdx.x = number;
  Thread& thread = own();
  if (!thread.fiber) {
    thread.fiber = context::fiber([&thread](context::fiber&& scheduler) -> context::fiber {
      thread.scheduler = std::move(scheduler);
      for (;;) (*body)(), thread.wait(Thread::Ended);
    });
  }
  thread.fiber = std::move(thread.fiber).resume();
}

/// Lets go of the warps that are all at a shuffle, or else of a block that is all at a barrier.
bool release(std::span<Thread> block) {
  const auto in = [](Thread::State state) { return [state](const Thread& thread) { return thread.state == state; }; };
  if (std::ranges::any_of(block, in(Thread::AtShuffle))) {
    for (std::size_t first = 0; first < block.size(); first += 32) {
      const std::span<Thread> warp = block.subspan(first, 32);
      if (std::ranges::none_of(warp, in(Thread::AtShuffle))) continue;
      if (!std::ranges::all_of(warp, in(Thread::AtShuffle))) broken("only part of a warp came to a shuffle");
      for (Thread& thread : warp) thread.offer_seen = thread.offered, thread.state = Thread::Ready;
    }
    return true;
  }
  if (std::ranges::all_of(block, in(Thread::Ended))) return false;
  for (Thread& thread : block) {
    if (thread.state != Thread::AtBarrier || thread.barrier_line != block[0].barrier_line)
      broken("only part of a block came to a barrier");
    thread.state = Thread::Ready;
  }
  return true;
}

void run_block(unsigned count, std::size_t shared_size) {
  static std::mt19937 random(1);
  std::vector<unsigned> order(count);
  std::iota(order.begin(), order.end(), 0);
  const auto style = random() % 6;
  copies_land_late = style % 2 == 1;
  if (style / 2 == 1) std::ranges::reverse(order);
  if (style / 2 == 2) std::ranges::shuffle(order, random);
  std::memset(shared_bytes, 0xff, shared_size);  // NaN
  const std::span<Thread> block(threads.data(), count);
  for (Thread& thread : block) thread.state = Thread::Ready, thread.copies.clear(), thread.groups = 0;
  do {
    for (const unsigned number : order) {
      if (threads[number].state == Thread::Ready) give_turn(number);
    }
  } while (release(block));
}

}  // namespace

void run_grid(unsigned blocks, unsigned count, std::size_t shared_size, const std::function<void()>& thread) {
  static bool backwards = false;
  backwards = !backwards;
  body = &thread;
  ASAN_POISON_MEMORY_REGION(shared_bytes, sizeof shared_bytes);
  ASAN_UNPOISON_MEMORY_REGION(shared_bytes, shared_size);
  for (unsigned block = 0; block < blocks; ++block) {
    blockIdx.x = backwards ? blocks - 1 - block : block;
    run_block(count, shared_size);
  }
}

void barrier(int line) {
  own().barrier_line = line;
  own().wait(Thread::AtBarrier);
}

std::uint64_t shuffle(unsigned mask, std::uint64_t value, int lane_bits) {
  if (mask != 0xffffffff || lane_bits >= 32) broken("the shim knows only shuffles of one whole warp");
  own().offered = value;
  own().wait(Thread::AtShuffle);
  return threads[threadIdx.x ^ lane_bits].offer_seen;
}

}  // namespace shim

// NOLINTBEGIN(readability-identifier-naming): CUDA's names

void __pipeline_memcpy_async(void* to, const void* from, std::size_t bytes) {
  const auto addresses = reinterpret_cast<std::uintptr_t>(to) | reinterpret_cast<std::uintptr_t>(from);
  if ((bytes != 4 && bytes != 8 && bytes != 16) || addresses % bytes != 0)
    shim::broken("an asynchronous copy is misaligned");
  const shim::Copy copy{to, from, bytes, shim::own().groups};
  shim::copies_land_late ? shim::own().copies.push_back(copy) : copy.land();
}

void __pipeline_commit() { ++shim::own().groups; }

void __pipeline_wait_prior(std::size_t unfinished) {
  std::erase_if(shim::own().copies, [&](const shim::Copy& copy) {
    const bool due = copy.group + unfinished < shim::own().groups;
    if (due) copy.land();
    return due;
  });
}

// NOLINTEND(readability-identifier-naming)
