// The first rung: convolution by its definition.

#include "rung.hpp"

#include <gestalt/kernels/reference/conv.hpp>

namespace gestalt::bench {
namespace {

namespace reference = kernels::reference;

const Rung plain_loops({
    .name = "plain-loops",
    .forward = [](const kernels::Conv& conv, const float* x, const float* w,
                  float* y) { reference::conv_forward(conv, x, w, y); },
    .input_grad = [](const kernels::Conv& conv, const float* dy, const float* w,
                     float* dx) { reference::conv_input_grad(conv, dy, w, dx); },
    .weight_grad = reference::conv_weight_grad<float>,
});

}  // namespace
}  // namespace gestalt::bench
