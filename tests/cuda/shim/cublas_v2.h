#pragma once

// Stands in for the few calls that Gestalt makes to cuBLAS: blas.cpp.
// NOLINTBEGIN: the names are cuBLAS's

#include <cuda_runtime.h>

enum cublasStatus_t { CUBLAS_STATUS_SUCCESS, CUBLAS_STATUS_INVALID_VALUE };
enum cublasOperation_t { CUBLAS_OP_N, CUBLAS_OP_T };
using cublasHandle_t = struct cublasContext*;

const char* cublasGetStatusString(cublasStatus_t status);
cublasStatus_t cublasCreate(cublasHandle_t* handle);
cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream);
cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void* workspace, std::size_t bytes);

namespace shim {

template <class T>
cublasStatus_t gemm(cublasHandle_t handle, cublasOperation_t turn_a, cublasOperation_t turn_b, int m, int n, int k,
                    const T* alpha, const T* a, int lda, long long stride_a, const T* b, int ldb, long long stride_b,
                    const T* beta, T* c, int ldc, long long stride_c, int count);

}  // namespace shim

inline constexpr auto cublasSgemmStridedBatched = shim::gemm<float>;
inline constexpr auto cublasDgemmStridedBatched = shim::gemm<double>;

// NOLINTEND
