// C = alpha op(A) op(B) + beta C by cuBLAS's rules: entry (i, j) of a matrix is at i + j * its leading dimension.

#include <cublas_v2.h>

#include <algorithm>

// NOLINTBEGIN(readability-identifier-naming): cuBLAS's names

struct cublasContext {
  cudaStream_t stream;
};

const char* cublasGetStatusString(cublasStatus_t /*status*/) { return "invalid value"; }

cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  static cublasContext context{};
  *handle = &context;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  handle->stream = stream;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetWorkspace(cublasHandle_t /*handle*/, void* workspace, std::size_t bytes) {
  const bool aligned = reinterpret_cast<std::uintptr_t>(workspace) % 256 == 0;
  return aligned && shim::on_card(workspace, bytes) ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_INVALID_VALUE;
}

// NOLINTEND(readability-identifier-naming)

template <class T>
cublasStatus_t shim::gemm(cublasHandle_t handle, cublasOperation_t turn_a, cublasOperation_t turn_b, int m, int n,
                          int k, const T* alpha, const T* a, int lda, long long stride_a, const T* b, int ldb,
                          long long stride_b, const T* beta, T* c, int ldc, long long stride_c, int count) {
  const bool plain_a = turn_a == CUBLAS_OP_N, plain_b = turn_b == CUBLAS_OP_N;
  if (std::min({m, n, k, count}) < 0 || lda < std::max(1, plain_a ? m : k) || ldb < std::max(1, plain_b ? k : n) ||
      ldc < std::max(1, m) || !on_card(a, 1) || !on_card(b, 1) || !on_card(c, 1))
    return CUBLAS_STATUS_INVALID_VALUE;
  enqueue(handle->stream, [=, gain = *alpha, kept = *beta] {
    for (long long entry = 0; entry < 1LL * count * n * m; ++entry) {
      const long long i = entry % m, j = entry / m % n, batch = entry / m / n;
      T sum = 0;
      for (long long l = 0; l < k; ++l)
        sum += a[batch * stride_a + (plain_a ? i + l * lda : l + i * lda)] *
               b[batch * stride_b + (plain_b ? l + j * ldb : j + l * ldb)];
      T& result = c[batch * stride_c + i + j * ldc];
      result = gain * sum + (kept == 0 ? 0 : kept * result);  // with beta 0, C need not be valid
    }
  });
  return CUBLAS_STATUS_SUCCESS;
}

template decltype(shim::gemm<float>) shim::gemm<float>;
template decltype(shim::gemm<double>) shim::gemm<double>;
