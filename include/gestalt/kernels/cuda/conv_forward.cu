#include <gestalt/kernels/cuda/conv.cuh>

namespace gestalt::kernels::cuda {

GESTALT_PASS(, float, Forward);
GESTALT_PASS(, double, Forward);

}  // namespace gestalt::kernels::cuda
