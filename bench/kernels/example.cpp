// A kernel of your own: copy this file, and change the name and the function. `tools/bench ladder` then checks and
// times it, and `tools/bench profile gpi-resnet18 --kernel example` runs it in a real model.

#include "rung.hpp"

#include <gestalt/core/threads.hpp>

#include <Eigen/Core>

namespace gestalt::bench {
namespace {

/// For each pixel and tap, a vector of input channels times a matrix.
void tap_by_tap(const kernels::Conv& conv, const float* x, const float* w, float* y) {
  const Index ins = conv.in_channels, outs = conv.out_channels;
  using Strided = Eigen::Map<const Eigen::MatrixXf, 0, Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>>;
  std::vector<Eigen::MatrixXf> taps(conv.taps());
  for (Index tap = 0; tap < conv.taps(); ++tap)
    taps[tap] = Strided(w + tap, outs, ins, {conv.taps(), ins * conv.taps()});

  parallel_for(conv.out_pixels(), [&](Index pixel) {
    const Index image = pixel / (conv.y.out * conv.x.out), row = pixel / conv.x.out % conv.y.out,
                column = pixel % conv.x.out;
    Eigen::Map<Eigen::VectorXf> sum(y + pixel * outs, outs);
    sum.setZero();
    const kernels::Range down = conv.y.taps_inside(row), across = conv.x.taps_inside(column);
    for (Index i = down.first; i < down.end; ++i) {
      for (Index j = across.first; j < across.end; ++j) {
        const Index input = conv.in_pixel(image, conv.y.input_at(row, i), conv.x.input_at(column, j));
        sum.noalias() += taps[i * conv.x.kernel + j] * Eigen::Map<const Eigen::VectorXf>(x + input * ins, ins);
      }
    }
  });
}

const Rung example({.name = "example", .forward = tap_by_tap, .accepts = [](const kernels::Conv& conv) {
                      return conv.groups == 1;
                    }});

}  // namespace
}  // namespace gestalt::bench
