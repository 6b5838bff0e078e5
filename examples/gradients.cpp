// A convolution, a pooling and their gradients. Reads x.npy, of shape N x 3 x H x W, and writes dx.npy.

#include <gestalt/gestalt.hpp>
#include <gestalt/io/npy.hpp>

#include <iostream>

namespace gs = gestalt;

int main() try {
  gs::Tensor x = gs::load_npy("x.npy").requires_grad();
  gs::Tensor w = gs::full({8, 3, 3, 3}, 0.1).requires_grad();
  gs::Tensor b = gs::full({8}, 0.0);
  gs::Tensor y = gs::conv2d(x, w, b, {.stride = {2, 2}, .padding = {1, 1}, .dilation = {1, 1}, .groups = 1});
  y = gs::max_pool2d(gs::relu(y), {.kernel = {3, 3}, .stride = {2, 2}, .padding = {1, 1}});
  gs::Tensor loss = gs::sum(y * y + y);
  std::vector<gs::Tensor> g = gs::grad(loss, {x, w});  // or loss.backward(), then w.grad()
  double value = loss.item();
  gs::save_npy("dx.npy", g[0]);
  std::cout << "loss " << value << ", length of dw " << gs::norm(g[1]).item() << '\n';
} catch (const gs::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
