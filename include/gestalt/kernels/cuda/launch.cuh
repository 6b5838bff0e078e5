#pragma once

// A kernel is a Job: a struct of arguments whose operator() each thread runs. Grids and blocks have one dimension.

#include <gestalt/kernels/cuda/queue.cuh>

#include <cstddef>

// Turns on two paths that the shim cannot run, and that have yet to pass on a card: see docs/gpu.md.
#ifndef GESTALT_UNTRIED
#define GESTALT_UNTRIED 0
#endif

#define GESTALT_UNROLLED _Pragma("unroll")

namespace gestalt::kernels::cuda {

extern __shared__ __align__(16) unsigned char shared_bytes[];

/// The block's shared memory.
template <class Contents>
__device__ Contents& shared() {
  return *reinterpret_cast<Contents*>(shared_bytes);
}

template <class Job>
__global__ void __launch_bounds__(Job::threads, Job::least_blocks) run(const __grid_constant__ Job job) {
#if __CUDA_ARCH__ >= 900 && GESTALT_UNTRIED
  // Such a card may start this kernel while the one before it is still running, which hides the time that takes.
  cudaGridDependencySynchronize();
  cudaTriggerProgrammaticLaunchCompletion();
#endif
  job();
}

struct Grid {
  Index blocks;
  std::size_t shared_bytes = 0;
};

/// Lets a kernel have all the shared memory that there is. Returns whether it was compiled to wait for its inputs.
template <class Job>
bool prepare_kernel() {
  const auto most = static_cast<int>(queue().properties().sharedMemPerBlockOptin);
  check(cudaFuncSetAttribute(run<Job>, cudaFuncAttributeMaxDynamicSharedMemorySize, most), "load a kernel");
  cudaFuncAttributes attributes{};
  check(cudaFuncGetAttributes(&attributes, run<Job>), "ask about a kernel");
  return GESTALT_UNTRIED != 0 && attributes.ptxVersion >= 90;
}

template <class Job>
void launch_on(cudaStream_t stream, const Job& job, const Grid& grid) {
  static const bool waits = prepare_kernel<Job>();
  cudaLaunchAttribute overlap{};
  overlap.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  overlap.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config{
      dim3(narrow(grid.blocks)), dim3(Job::threads), grid.shared_bytes, stream, &overlap, waits ? 1U : 0U};
  check(cudaLaunchKernelEx(&config, run<Job>, job), "launch a kernel");
}

/// A job with `end_with` can take over the in-place steps that follow it, if its result is named as open.
template <class Job>
void launch(const Job& job, const Grid& grid, Uses uses, const void* open_result = nullptr) {
  if (grid.blocks == 0) return;
  const auto start = [job, grid](cudaStream_t stream, [[maybe_unused]] const Ending& ending) {
    Job ended = job;
    if constexpr (requires { ended.end_with(ending); }) ended.end_with(ending);
    launch_on(stream, ended, grid);
  };
  queue().submit(uses, start, open_result);
}

template <class Body>
struct ForEach {
  static constexpr int threads = 256, least_blocks = 1;

  unsigned count;
  Body body;

  __device__ void operator()() const {
    const unsigned i = blockIdx.x * threads + threadIdx.x;
    if (i < count) body(i);
  }
};

/// Runs body(i) for i from 0 to count - 1, each on a thread of its own.
template <class Body>
void for_each(Index count, Uses uses, const Body& body) {
  launch(ForEach<Body>{narrow(count), body}, {ceil_div(count, ForEach<Body>::threads)}, uses);
}

}  // namespace gestalt::kernels::cuda
