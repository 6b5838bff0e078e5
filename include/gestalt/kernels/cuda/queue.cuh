#pragma once

// The card, its one stream of work, and its memory.

#include <gestalt/core/card.hpp>
#include <gestalt/kernels/cuda/task.cuh>

#include <atomic>
#include <cstdint>
#include <limits>
#include <mutex>
#include <utility>

namespace gestalt::kernels::cuda {

/// Where a kernel that meets bad input leaves the address of a message. The host can read it without a copy.
struct Fault {
  const char* volatile* slot;

  __device__ void report(const char* message) const { *slot = message; }
};

class Queue {
 public:
  /// Never destroyed: static tensors may outlive it.
  static Queue& instance() {
    static auto* const queue = new Queue;
    return *queue;
  }

  /// While this is set, the thread's tasks go here and not to the card.
  static Tape*& tape() {
    thread_local Tape* current = nullptr;
    return current;
  }

  const cudaDeviceProp& properties() const { return properties_; }
  Fault fault() const { return {fault_}; }

  /// Calls use(stream), while no other thread can.
  template <class UseStream>
  void with_stream(const UseStream& use) {
    const std::lock_guard lock(mutex_);
    use(stream_);
  }

  template <class Run>
  void submit(Uses uses, const Run& run, const void* open_result = nullptr) {
    if (tape() != nullptr) return tape()->tasks.push_back({uses, run, open_result});
    with_stream([&](cudaStream_t stream) { run(stream, Ending{}); });
  }

  /// A block goes back to the pool in the stream's order, so it may be dropped while kernels still wait to use it.
  CardMemory allocate(Index count, std::size_t bytes_each) {
    const std::size_t bytes = std::max(narrow(count), 1U) * bytes_each;
    void* block = nullptr;
    with_stream([&](cudaStream_t stream) {
      const cudaError_t status = cudaMallocFromPoolAsync(&block, bytes, pool_, stream);
      if (status != cudaErrorMemoryAllocation) return check(status, "allocate memory");
      cudaGetLastError();
      fail("cuda: out of memory: could not get ", bytes >> 20, " MB more of the card's ",
           properties_.totalGlobalMem >> 20, " MB; use a smaller batch, or close what else uses the card");
    });
    CardMemory memory(block, [this](void* unused) {
      with_stream([&](cudaStream_t stream) { remember(cudaFreeAsync(unused, stream)); });
    });
    if (tape() != nullptr) tape()->memory.push_back(memory);
    return memory;
  }

  /// From ordinary host memory, CUDA takes the bytes before it returns. This is never recorded.
  void upload(void* to, const void* from, std::size_t bytes) {
    with_stream([&](cudaStream_t stream) {
      check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyHostToDevice, stream), "copy to the card");
    });
  }

  /// Waits for the stream, and copies if there is anything to. Other threads go on queueing meanwhile.
  void download(const void* from, void* to, std::size_t bytes) {
    require(tape() == nullptr,
            "replay: the step reads a value on the card, or waits for it, which a replay would not; ",
            "keep the tensor, and read it after the step");
    check(cudaStreamSynchronize(stream_), "finish the queued work");
    if (bytes > 0) {
      check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToHost, way_down_), "copy from the card");
      check(cudaStreamSynchronize(way_down_), "copy from the card");
    }
    check(unreported_.exchange(cudaSuccess), "free memory");
    const std::lock_guard lock(mutex_);
    if (const char* const message = *fault_; message != nullptr) {
      *fault_ = nullptr;
      fail(message);
    }
  }

  void trim() {
    download(nullptr, nullptr, 0);
    check(cudaMemPoolTrimTo(pool_, 0), "return memory");
  }

  /// For destructors, which cannot throw. The next download does.
  void remember(cudaError_t status) {
    if (status != cudaSuccess) unreported_ = status;
  }

 private:
  Queue() {
    require_card();
    check(cudaGetDeviceProperties(&properties_, 0), "ask about the card");
    require(10 * properties_.major + properties_.minor >= 75,
            "device cuda is not available: ", static_cast<const char*>(properties_.name), " has compute capability ",
            properties_.major, '.', properties_.minor, ", and 7.5 is the least; use cpu");
    for (cudaStream_t* const stream : {&stream_, &way_down_})
      check(cudaStreamCreateWithFlags(stream, cudaStreamNonBlocking), "make a stream");
    cudaMemPoolProps settings{};
    settings.allocType = cudaMemAllocationTypePinned;
    settings.location = {cudaMemLocationTypeDevice, 0};
    check(cudaMemPoolCreate(&pool_, &settings), "make a memory pool");
    auto keep_all = std::numeric_limits<std::uint64_t>::max();  // by default, each wait would empty the pool
    check(cudaMemPoolSetAttribute(pool_, cudaMemPoolAttrReleaseThreshold, &keep_all), "set up the memory pool");
    void* slot = nullptr;
    check(cudaHostAlloc(&slot, sizeof(*fault_), cudaHostAllocMapped), "share memory with the card");
    fault_ = static_cast<const char**>(slot);
    *fault_ = nullptr;
  }

  static void require_card() {
    int driver = 0, count = 0;
    check(cudaDriverGetVersion(&driver), "ask about the driver");
    require(driver > 0, "device cuda is not available: no NVIDIA driver is installed; install one, or use cpu");
    const cudaError_t status = cudaGetDeviceCount(&count);
    require(status != cudaErrorInsufficientDriver, "device cuda is not available: the NVIDIA driver is for CUDA ",
            driver / 1000, ", and this program needs ", CUDART_VERSION / 1000, "; update the driver, or use cpu");
    require(status != cudaErrorNoDevice,
            "device cuda is not available: the driver finds no NVIDIA card; check CUDA_VISIBLE_DEVICES, or use cpu");
    check(status, "look for a card");
  }

  std::recursive_mutex mutex_;  // a task may allocate
  cudaDeviceProp properties_{};
  cudaStream_t stream_{}, way_down_{};
  cudaMemPool_t pool_{};
  const char* volatile* fault_ = nullptr;
  std::atomic<cudaError_t> unreported_ = cudaSuccess;
};

inline Queue& queue() { return Queue::instance(); }

/// Uninitialised room on the card, for the kernels of one op.
template <class T>
class Scratch {
 public:
  explicit Scratch(Index count) : memory_(queue().allocate(count, sizeof(T))) {}

  T* data() const { return static_cast<T*>(memory_.get()); }
  const T* read() const { return data(); }

 private:
  CardMemory memory_;
};

}  // namespace gestalt::kernels::cuda
