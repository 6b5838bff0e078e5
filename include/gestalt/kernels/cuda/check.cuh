#pragma once

// Every call to CUDA goes through `check`, and a failure becomes a gestalt::Error.

#include <gestalt/core/error.hpp>
#include <gestalt/core/shape.hpp>

#include <cublas_v2.h>
#include <cuda_runtime.h>

namespace gestalt::kernels::cuda {

inline void check(cudaError_t status, const char* doing) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // or the next launch would report it again
  fail("cuda: could not ", doing, ": ", cudaGetErrorString(status));
}

inline void check(cublasStatus_t status, const char* doing) {
  if (status != CUBLAS_STATUS_SUCCESS) fail("cuBLAS: could not ", doing, ": ", cublasGetStatusString(status));
}

/// Kernels count in 32 bits, which takes half the registers and instructions.
inline unsigned narrow(Index count) {
  require(count < Index{1} << 31, "cuda: ", count,
          " values are past the limit of 2^31 for one array; use a smaller batch");
  return static_cast<unsigned>(count);
}

}  // namespace gestalt::kernels::cuda
