// A CUDA kernel of your own: copy this file, and change the name and the kernel. `tools/bench ladder --device cuda`
// then checks and times it, and `tools/bench profile gpi-resnet18 --device cuda --kernel card-example` runs it in a
// real model.

#include "rung.hpp"

#include <gestalt/kernels/cuda/backend.hpp>

namespace gestalt::bench {
namespace {

/// One thread for each output.
__global__ void by_definition(kernels::Conv conv, Index outputs, const float* x, const float* w, float* y) {
  const Index i = Index{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i >= outputs) return;
  const Index pixel = i / conv.out_channels, image = pixel / (conv.y.out * conv.x.out);
  const Index taps = conv.y.kernel * conv.x.kernel;
  const float* const own = w + i % conv.out_channels * conv.in_channels * taps;
  float sum = 0;
  for (Index tap = 0; tap < taps; ++tap) {
    const Index row = conv.y.input_at(pixel / conv.x.out % conv.y.out, tap / conv.x.kernel);
    const Index column = conv.x.input_at(pixel % conv.x.out, tap % conv.x.kernel);
    if (row < 0 || row >= conv.y.in || column < 0 || column >= conv.x.in) continue;
    const float* const input = x + ((image * conv.y.in + row) * conv.x.in + column) * conv.in_channels;
    for (Index c = 0; c < conv.in_channels; ++c) sum += input[c] * own[c * taps + tap];
  }
  y[i] = sum;
}

void forward(const kernels::Conv& conv, const float* x, const float* w, float* y) {
  const Index outputs = conv.out_pixels() * conv.out_channels;
  by_definition<<<ceil_div(outputs, 256), 256, 0, cuda_stream()>>>(conv, outputs, x, w, y);
}

bool has_one_group(const kernels::Conv& conv) { return conv.groups == 1; }

const Rung example(ConvKernel{"card-example", forward, nullptr, nullptr, has_one_group, Device::Cuda});

}  // namespace
}  // namespace gestalt::bench
