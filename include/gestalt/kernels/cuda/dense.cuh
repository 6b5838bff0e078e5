#pragma once

// Dense layers and plain matrix products, by cuBLAS. It reads matrices column by column, so to it each of ours is its
// own transpose, and y = x w' is asked for as y' = w x'.

#include <gestalt/kernels/cuda/queue.cuh>
#include <gestalt/kernels/geometry.hpp>

#include <map>

namespace gestalt::kernels::cuda {

/// cuBLAS's handle, set to a stream. Its default mode never rounds float32 to TF32.
inline cublasHandle_t blas_on(cudaStream_t stream) {
  constexpr std::size_t workspace_bytes = 4 << 20;
  static cublasHandle_t handle = nullptr;
  static std::map<cudaStream_t, void*> workspaces;  // products on different streams run at once
  if (handle == nullptr) check(cublasCreate(&handle), "start");
  void*& workspace = workspaces[stream];
  if (workspace == nullptr) check(cudaMalloc(&workspace, workspace_bytes), "allocate cuBLAS's workspace");
  check(cublasSetStream(handle, stream), "choose a stream");
  check(cublasSetWorkspace(handle, workspace, workspace_bytes), "set its workspace");  // choosing a stream resets it
  return handle;
}

/// One matrix for each group, as cuBLAS sees it.
template <class T>
struct Matrices {
  T* values;
  int height, width, pitch;
  long long group_step;
  bool turned = false;

  Matrices transposed() const { return {values, width, height, pitch, group_step, true}; }
  cublasOperation_t operation() const { return turned ? CUBLAS_OP_T : CUBLAS_OP_N; }
};

template <class T>
void gemm(const Matrices<const T>& a, const Matrices<const T>& b, const Matrices<T>& c, int groups) {
  queue().submit({a.values, b.values, c.values}, [=](cudaStream_t stream, const Ending&) {
    const T one = 1, zero = 0;
    const auto call = [&](auto function) {
      check(function(blas_on(stream), a.operation(), b.operation(), c.height, c.width, a.width, &one, a.values, a.pitch,
                     a.group_step, b.values, b.pitch, b.group_step, &zero, c.values, c.pitch, c.group_step, groups),
            "multiply");
    };
    if constexpr (std::is_same_v<T, float>) {
      call(cublasSgemmStridedBatched);
    } else {
      call(cublasDgemmStridedBatched);
    }
  });
}

/// `first` and `second` are as a ConvKernel takes them.
template <class T>
void dense_pass(const Conv& conv, Pass pass, const T* first, const T* second, T* result) {
  const auto whole = [](Index size) { return static_cast<int>(narrow(size)); };
  const int rows = whole(conv.batch), ins = whole(conv.group_in()), outs = whole(conv.group_out()),
            groups = whole(conv.groups);
  const auto below = [&]<class U>(U* x) { return Matrices<U>{x, ins, rows, groups * ins, ins}; };
  const auto above = [&]<class U>(U* y) { return Matrices<U>{y, outs, rows, groups * outs, outs}; };
  const auto weights = [&]<class U>(U* w) { return Matrices<U>{w, ins, outs, ins, Index{ins} * outs}; };
  if (pass == Pass::Forward) gemm(weights(second).transposed(), below(first), above(result), groups);
  if (pass == Pass::InputGrad) gemm(weights(second), above(first), below(result), groups);
  if (pass == Pass::WeightGrad) gemm(below(first), above(second).transposed(), weights(result), groups);
}

}  // namespace gestalt::kernels::cuda
