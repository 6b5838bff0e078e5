// Lesson 3: a convolution's backward pass is a convolution that runs top-down. See docs/course/3-top-down.md.

#include <gestalt/gestalt.hpp>
#include <gestalt/io/picture.hpp>
#include <gestalt/models/attention/drawn_digits.hpp>
#include <gestalt/pages/sheet.hpp>

#include <iostream>

namespace gs = gestalt;

int main() try {
  const gs::Tensor digits = as_batch(gs::attention::drawn_digits(10)).inputs;
  const gs::Tensor x = gs::slice(digits, 0, 4, 5).requires_grad();

  // One kernel, which looks for an edge with light on its right.
  const gs::Tensor w = gs::tensor({1, 1, 3, 3}, {-1, 0, 1, -2, 0, 2, -1, 0, 1});
  const gs::Tensor y = gs::conv2d(x, w, {}, {.padding = 1});

  // Two errors to send down: one at three single units, and one wherever the kernel found its edge.
  const gs::Tensor spots = gs::generate(y.shape(), gs::float32, [](gs::Index i) { return i % 232 == 174 ? 1 : 0; });
  std::vector<gs::Tensor> above{y}, below{x};
  for (const gs::Tensor& error : {spots, gs::relu(y.detach())}) {
    const gs::Tensor by_backprop = gs::grad(y, {x}, {.error = error, .keep_graph = true})[0];
    const gs::Tensor top_down = gs::conv_transpose2d(error, w, {}, {.padding = 1});
    const gs::Tensor turned = gs::tensor({1, 1, 3, 3}, {1, 0, -1, 2, 0, -2, 1, 0, -1});  // w, by half a turn
    const gs::Tensor plain = gs::conv2d(error, turned, {}, {.padding = 1});
    const double gap = gs::norm(by_backprop - top_down).item() + gs::norm(by_backprop - plain).item();
    std::cout << (gap < 1e-3 ? "all three agree\n" : "they differ\n");
    above.push_back(error), below.push_back(by_backprop);
  }

  for (std::vector<gs::Tensor>* const row : {&above, &below}) {
    for (gs::Tensor& map : *row) map = gs::pages::about_grey(gs::entry_of(map, 0));
  }
  gs::save_png("lesson3.png", gs::pages::enlarged(gs::pages::contact_sheet({above, below}), 6));
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
