#pragma once

// A user's own convolution kernel, in the place of the library's.

#include <gestalt/core/device.hpp>
#include <gestalt/kernels/geometry.hpp>

#include <array>
#include <atomic>
#include <functional>
#include <string>

namespace gestalt {

/// Works on float32 values laid out as kernels/geometry.hpp says. Dense layers come as 1x1 convolutions.
struct ConvKernel {
  /// Reads two arrays, and writes all of the third.
  using Function =
      std::function<void(const kernels::Conv& conv, const float* first, const float* second, float* result)>;

  std::string name;
  Function forward{};      // x, w to y
  Function input_grad{};   // dy, w to dx
  Function weight_grad{};  // x, dy to dw
  /// The library keeps the shapes that this turns down, and the passes that are left empty.
  std::function<bool(const kernels::Conv&)> accepts{};
  /// With Cuda, the arrays are on the card, and the functions launch their kernels on `cuda_stream()`.
  Device device = Device::Cpu;

  /// Null if this kernel does not do that.
  const Function* function_for(const kernels::Conv& conv, kernels::Pass pass) const {
    const Function* const function = std::array{&forward, &input_grad, &weight_grad}[static_cast<std::size_t>(pass)];
    return *function && (!accepts || accepts(conv)) ? function : nullptr;
  }
};

/// While one of these lives, ops on all threads call its kernel, which must outlive it.
class UseKernel {
 public:
  explicit UseKernel(const ConvKernel& kernel) : before_(current().exchange(&kernel)) {}
  ~UseKernel() { current() = before_; }
  UseKernel(const UseKernel&) = delete;
  UseKernel& operator=(const UseKernel&) = delete;

  static const ConvKernel::Function* function_for(Device device, const kernels::Conv& conv, kernels::Pass pass) {
    return active(device) ? current().load()->function_for(conv, pass) : nullptr;
  }

  static bool active(Device device) { return current() != nullptr && current().load()->device == device; }

 private:
  static std::atomic<const ConvKernel*>& current() {
    static std::atomic<const ConvKernel*> kernel = nullptr;
    return kernel;
  }

  const ConvKernel* before_;
};

}  // namespace gestalt
