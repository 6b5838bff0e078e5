#pragma once

// All that ops can ask of the card. Any C++ compiler reads this; the .cuh and .cu files beside it are for nvcc.
// Weights are channels last here, as images are: (out channels, H, W, in channels of a group).

#include <gestalt/core/card.hpp>
#include <gestalt/kernels/cuda/formula.hpp>
#include <gestalt/kernels/flip_and_shift.hpp>
#include <gestalt/kernels/interface.hpp>
#include <gestalt/kernels/user.hpp>

#include <optional>
#include <string>
#include <vector>

// NOLINTNEXTLINE(readability-identifier-naming): what cudaStream_t points to
struct CUstream_st;

namespace gestalt::kernels {

/// One way to compute a pass of a convolution.
struct CardPlan {
  enum Kind {
    Tiled,    // the implicit matrix product, with one of its tile shapes
    Narrow,   // a thread for each result, for groups of a channel or two
    Scatter,  // an input gradient with few channels: a product makes patches, and a second kernel adds them up
    Dense     // cuBLAS
  };

  Kind kind = Tiled;
  int tile = 0;
  int parts = 1;  // that each sum is cut into, so that a small result still fills the card

  friend bool operator==(const CardPlan&, const CardPlan&) = default;
};

template <class T>
class CardKernels : public Kernels<T> {
 public:
  virtual void map(const Shape& shape, const Formula& formula, const std::vector<Strided>& inputs,
                   const Strided& result) = 0;
  /// From x to y, or from dy to dx.
  virtual void convolve(const Conv& conv, Pass pass, const T* source, const T* w, T* target,
                        const Finish<T>& finish) = 0;
  virtual void weight_grad(const Conv& conv, const T* x, const T* dy, T* dw) = 0;
};

class Backend : public Card {
 public:
  virtual CardKernels<float>& for_float32() = 0;
  virtual CardKernels<double>& for_float64() = 0;

  /// A convolution and a 2x2 max pool as one kernel, and for a thin one its weight and bias gradients too.
  virtual bool can_pool(const Conv& conv, const Pool& pool) const = 0;
  virtual void conv_pool(const Conv& conv, const float* x, const float* w, const Finish<float>& finish, float* y,
                         Winner* winners) = 0;
  virtual bool is_thin(const Conv& conv) const = 0;
  virtual void conv_pool_weight_grad(const Conv& conv, const float* x, const float* dy, const Winner* winners,
                                     float* dw, float* db) = 0;

  /// For data sets that stay on the card: some rows of bytes as numbers from 0 to 1, and their augmentation.
  virtual void gather_levels(float* to, const std::uint8_t* from, const Index* rows, Index count, Index length) = 0;
  virtual void flip_and_shift(const FlipAndShift& how, Index images, const float* from, float* to) = 0;

  virtual void run_users(const ConvKernel::Function& kernel, const Conv& conv, const float* first, const float* second,
                         float* result) = 0;
  virtual CUstream_st* stream() const = 0;

  /// For the bench and the tests: the plans for a pass in float32, the one that the cost rule takes first.
  virtual std::vector<CardPlan> plans(const Conv& conv, Pass pass) const = 0;
  virtual std::string describe(const CardPlan& plan, Pass pass) const = 0;
  /// Makes this thread follow a plan wherever it applies. `{}` gives the choice back to the cost rule.
  virtual void force_plan(const std::optional<CardPlan>& plan) = 0;
  /// Float32 multiply-adds each second, counted twice, and bytes each second, both by the card's specification.
  virtual double peak_flops() const = 0;
  virtual double peak_bytes() const = 0;
};

inline Backend& backend() { return static_cast<Backend&>(card()); }

template <class T>
CardKernels<T>& on_card() {
  if constexpr (std::is_same_v<T, float>) {
    return backend().for_float32();
  } else {
    return backend().for_float64();
  }
}

}  // namespace gestalt::kernels

namespace gestalt {

/// The cudaStream_t that a ConvKernel of your own must launch on. Ask for it inside each call.
inline CUstream_st* cuda_stream() { return kernels::backend().stream(); }

}  // namespace gestalt
