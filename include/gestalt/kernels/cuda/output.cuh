#pragma once

// What becomes of a convolution's sums on their way to memory.

#include <gestalt/kernels/cuda/pool.cuh>

namespace gestalt::kernels::cuda {

/// The place of up to four results, and what they meet there.
template <class T>
struct Spot {
  unsigned offset, count;
  Pack<T> addend, gate;
};

template <class T>
struct Output {
  T* target;
  Finish<T> finish{};
  const T* gate = nullptr;    // the output of a ReLU that this error goes back through
  Winner* winners = nullptr;  // if there is a 2x2 max pool
  bool wide = false;          // whether spots are whole, aligned packs

  /// Whether nothing has been asked of it yet, so that an Ending can be.
  const void* if_open() const {
    return finish.bias == nullptr && finish.residual == nullptr && !finish.relu && winners == nullptr ? target
                                                                                                      : nullptr;
  }

  void end_with(const Ending& ending) {
    if (ending.addend != nullptr) finish.residual = static_cast<const T*>(ending.addend);
    gate = static_cast<const T*>(ending.gate);
  }

  /// Apart from `store`, so that a thread can wait for the loads of several spots at once.
  __device__ Spot<T> spot(unsigned offset, unsigned channel, unsigned count) const {
    return {offset, count, read(finish.bias, channel, count, 0) + read(finish.residual, offset, count, 0),
            read(gate, offset, count, 1)};
  }

  __device__ void store(const Spot<T>& spot, Pack<T> sums) const {
    GESTALT_UNROLLED for (int j = 0; j < 4; ++j) {
      const T value = sums[j] + spot.addend[j];
      sums[j] = gated(finish.relu ? rectified(value) : value, spot.gate[j]);
    }
    write(sums, target, spot);
  }

  __device__ void store(const Spot<T>& spot, Maxima<T, 4> best) const {
    if (finish.relu) best.rectify();
    write(best.values, target, spot);
    write(best.winners, winners, spot);
  }

 private:
  __device__ Pack<T> read(const T* array, unsigned offset, unsigned count, T otherwise) const {
    auto pack = Pack<T>::all(otherwise);
    if (array == nullptr || count == 0) return pack;
    if (wide) return Pack<T>::load(array + offset);
    GESTALT_UNROLLED for (unsigned j = 0; j < 4; ++j) {
      if (j < count) pack[j] = array[offset + j];
    }
    return pack;
  }

  template <class U>
  __device__ void write(const Pack<U>& pack, U* array, const Spot<T>& spot) const {
    if (wide && spot.count > 0) return pack.store(array + spot.offset);
    GESTALT_UNROLLED for (unsigned j = 0; j < 4; ++j) {
      if (j < spot.count) array[spot.offset + j] = pack[j];
    }
  }
};

}  // namespace gestalt::kernels::cuda
