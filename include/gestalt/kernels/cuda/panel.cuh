#pragma once

// A few steps of depth of one factor, in shared memory.

#include <gestalt/kernels/cuda/problem.cuh>

#include <cuda_pipeline.h>

namespace gestalt::kernels::cuda {

/// Starts a copy to shared memory that takes no registers and does not hold the thread up. Without a source, the
/// bytes become zeros. `__pipeline_wait_prior` waits for it.
template <int Width, class T>
__device__ void start_copy(T* to, const T* from, bool exists) {
  constexpr int bytes = Width * sizeof(T);
#if __CUDA_ARCH__ >= 800 && GESTALT_UNTRIED
  // The library's call passes the L1 cache by, which neighbouring windows share.
  asm volatile(
      "cp.async.ca.shared.global [%0], [%1], %2, %3;" ::"r"(static_cast<unsigned>(__cvta_generic_to_shared(to))),
      "l"(from), "n"(bytes), "r"(exists ? bytes : 0));
#else
  if (exists) return __pipeline_memcpy_async(to, from, bytes);
  Pack<T, Width>{}.store(to);
#endif
}

/// `Lines` rows of the left factor or columns of the right one. They lie as in the factor, since a copy cannot turn
/// them.
template <class T, int Lines, int Depth, bool DepthFirst>
struct Panel {
  /// With the spare pack, eight neighbours reach all 32 banks.
  // NOLINTBEGIN(bugprone-branch-clone): some panels are square
  static constexpr int pitch = (DepthFirst ? Depth : Lines) + 4;

  alignas(16) T values[(DepthFirst ? Lines : Depth) * pitch];
  // NOLINTEND(bugprone-branch-clone)

  __device__ T* at(int line, int k) { return values + (DepthFirst ? line * pitch + k : k * pitch + line); }

  /// All of a thread's entries have one depth, so it asks depth_place(k) once.
  template <int Threads, class DepthPlace>
  __device__ void fetch(const Factor<T>& factor, const Place* lines, const DepthPlace& depth_place) {
    if (factor.wide) return fetch_packs<Threads, 4>(factor, lines, depth_place);
    fetch_packs<Threads, 1>(factor, lines, depth_place);
  }

  /// Which line is the i-th of the `Own` that one of Lines / Own threads works on. Neighbours take neighbouring packs.
  template <int Own>
  __device__ static int line_of(int thread, int i) {
    constexpr int threads = Lines / Own;
    return DepthFirst ? i * threads + thread : (i / 4 * threads + thread) * 4 + i % 4;
  }

  /// A thread's lines at four depths.
  template <int Own>
  __device__ void read(int thread, int first_k, T (&own)[Own][4]) {
    GESTALT_UNROLLED for (int i = 0; i < Own; ++i) {
      const auto pack = Pack<T>::load(DepthFirst ? at(line_of<Own>(thread, i), first_k)
                                                 : at(line_of<Own>(thread, i / 4 * 4), first_k + i % 4));
      GESTALT_UNROLLED for (int j = 0; j < 4; ++j)(DepthFirst ? own[i][j] : own[i / 4 * 4 + j][i % 4]) = pack[j];
    }
  }

 private:
  template <int Threads, int Width, class DepthPlace>
  __device__ void fetch_packs(const Factor<T>& factor, const Place* lines, const DepthPlace& depth_place) {
    constexpr int abreast = DepthFirst ? Depth / Width : Threads / Depth;  // threads that read side by side
    constexpr int line_step = DepthFirst ? Threads / abreast : abreast * Width;
    constexpr int piece = std::min<int>(Width, 16 / sizeof(T));  // a copy moves 16 bytes at most
    static_assert(Threads % Depth == 0);
    const int near = threadIdx.x % abreast * Width, far = threadIdx.x / abreast;
    const int k = DepthFirst ? near : far, first_line = DepthFirst ? far : near;
    const Place depth = depth_place(k);
    _Pragma("unroll (Width == 4 ? 16 : 4)") for (int step = 0; step < Lines; step += line_step) {
      const int line = first_line + step;
      if (Lines % line_step != 0 && line >= Lines) break;
      const Place place = lines[line];
      const bool exists = factor.holds(place, depth);
      const T* const source = factor.values + (exists ? place.offset + depth.offset : 0);
      GESTALT_UNROLLED for (int i = 0; i < Width; i += piece) start_copy<piece>(at(line, k) + i, source + i, exists);
    }
  }
};

}  // namespace gestalt::kernels::cuda
