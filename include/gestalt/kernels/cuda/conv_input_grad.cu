#include <gestalt/kernels/cuda/conv.cuh>

namespace gestalt::kernels::cuda {

GESTALT_PASS(, float, InputGrad);
GESTALT_PASS(, double, InputGrad);

}  // namespace gestalt::kernels::cuda
