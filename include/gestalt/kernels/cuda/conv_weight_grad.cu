#include <gestalt/kernels/cuda/conv.cuh>

namespace gestalt::kernels::cuda {

GESTALT_PASS(, float, WeightGrad);
GESTALT_PASS(, double, WeightGrad);

}  // namespace gestalt::kernels::cuda
