// The card, its memory and its limits. GESTALT_SHIM chooses the machine: an H100's limits by default, or `turing`,
// `too-old`, `no-card`, `old-driver` or `no-driver`.

#include <cuda_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <map>
#include <new>
#include <string_view>

namespace shim {
namespace {

bool machine_is(std::string_view name) {
  const char* const chosen = std::getenv("GESTALT_SHIM");
  return chosen != nullptr && chosen == name;
}

constexpr std::size_t memory_bytes = std::size_t{1} << 30, shared_unasked = 48 << 10;
constexpr std::align_val_t alignment{256};
std::size_t shared_at_most() { return (machine_is("turing") ? 64 : 227) << 10; }

// Never destroyed: static tensors may outlive them.
auto& blocks = *new std::map<const char*, std::size_t>;
auto& shared_allowed = *new std::map<const void*, std::size_t>;
std::size_t used_bytes = 0;

}  // namespace

void broken(const char* what) {
  std::fprintf(stderr, "shim: %s\n", what);
  std::abort();
}

bool on_card(const void* start, std::size_t bytes) {
  auto block = blocks.upper_bound(static_cast<const char*>(start));
  if (block == blocks.begin()) return false;
  --block;
  return static_cast<const char*>(start) + bytes <= block->first + block->second;
}

cudaError_t allow_shared(const void* kernel, int bytes) {
  if (static_cast<std::size_t>(bytes) > shared_at_most()) return cudaErrorInvalidValue;
  shared_allowed[kernel] = bytes;
  return cudaSuccess;
}

cudaError_t launch(const cudaLaunchConfig_t& config, const void* kernel, std::size_t argument_bytes,
                   const std::function<void()>& thread) {
  const dim3 grid = config.gridDim, block = config.blockDim;
  const std::size_t shared = config.dynamicSmemBytes;
  if (grid.y * grid.z * block.y * block.z != 1 || block.x % 32 != 0) broken("the shim knows only rows of whole warps");
  if (grid.x == 0 || grid.x > 0x7fffffff || block.x == 0 || block.x > 1024) return cudaErrorInvalidConfiguration;
  if (shared > shared_allowed.try_emplace(kernel, shared_unasked).first->second || argument_bytes > 4096)
    return cudaErrorInvalidValue;
  enqueue(config.stream, [=] { run_grid(grid.x, block.x, shared, thread); });
  return cudaSuccess;
}

}  // namespace shim

// NOLINTBEGIN(readability-identifier-naming): CUDA's names

const char* cudaGetErrorString(cudaError_t status) {
  if (status == cudaErrorStreamCaptureUnjoined) return "a captured stream was not joined";
  return status == cudaErrorInvalidConfiguration ? "invalid configuration" : "invalid argument";
}

cudaError_t cudaGetLastError() { return cudaSuccess; }

cudaError_t cudaDriverGetVersion(int* version) {
  *version = shim::machine_is("no-driver") ? 0 : (shim::machine_is("old-driver") ? 11080 : CUDART_VERSION);
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  if (shim::machine_is("no-driver") || shim::machine_is("old-driver")) return cudaErrorInsufficientDriver;
  *count = shim::machine_is("no-card") ? 0 : 1;
  return *count == 0 ? cudaErrorNoDevice : cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int /*device*/) {
  *properties = {"shim", shim::memory_bytes, shim::shared_at_most(), 9, 0, 132};
  if (shim::machine_is("turing")) properties->major = 7, properties->minor = 5, properties->multiProcessorCount = 14;
  if (shim::machine_is("too-old")) properties->major = 6;
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr /*attribute*/, int /*device*/) {
  *value = 1000;
  return cudaSuccess;
}

cudaError_t cudaMemPoolCreate(cudaMemPool_t* /*pool*/, const cudaMemPoolProps* /*settings*/) { return cudaSuccess; }
cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t /*pool*/, int /*attribute*/, void* /*value*/) { return cudaSuccess; }
cudaError_t cudaMemPoolTrimTo(cudaMemPool_t /*pool*/, std::size_t /*kept*/) { return cudaSuccess; }

/// Each block is its own allocation, so AddressSanitizer sees a step past its end, and a use after it is freed.
cudaError_t cudaMalloc(void** block, std::size_t bytes) {
  if (shim::used_bytes + bytes > shim::memory_bytes) return cudaErrorMemoryAllocation;
  *block = std::memset(operator new(bytes, shim::alignment), 0xff, bytes);  // NaN
  shim::blocks[static_cast<char*>(*block)] = bytes;
  shim::used_bytes += bytes;
  return cudaSuccess;
}

cudaError_t cudaHostAlloc(void** block, std::size_t bytes, unsigned /*flags*/) { return cudaMalloc(block, bytes); }

cudaError_t cudaMallocFromPoolAsync(void** block, std::size_t bytes, cudaMemPool_t /*pool*/, cudaStream_t /*stream*/) {
  return cudaMalloc(block, bytes);
}

cudaError_t cudaFreeAsync(void* block, cudaStream_t /*stream*/) {
  const auto entry = shim::blocks.extract(static_cast<char*>(block));
  if (entry.empty()) return cudaErrorInvalidValue;
  shim::used_bytes -= entry.mapped();
  operator delete(block, shim::alignment);
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind, cudaStream_t stream) {
  const bool up = kind == cudaMemcpyHostToDevice;
  if (!shim::on_card(up ? to : from, bytes) || shim::on_card(up ? from : to, 1)) return cudaErrorInvalidValue;
  shim::enqueue(stream, [=] { std::memcpy(to, from, bytes); });
  return cudaSuccess;
}

// NOLINTEND(readability-identifier-naming)
