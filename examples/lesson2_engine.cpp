// Lesson 2: an op of our own, and the order in which the engine calls its rule. See docs/course/2-engine.md.

#include <gestalt/gestalt.hpp>
#include <gestalt/io/file.hpp>

#include <iostream>

namespace gs = gestalt;

gs::Tensor cube(const gs::Tensor& x) {
  const auto rule = [x = gs::Saved(x)](const gs::Tensor& error) { return error * 3 * gs::square(*x); };
  return gs::record("cube", gs::pow(x.detach(), 3), {{x, rule}});
}

/// Passes the value up and the error down, and tells of both.
gs::Tensor watch(const std::string& name, const gs::Tensor& x) {
  std::cout << "up:   " << name << " = " << x.item() << '\n';
  return gs::on_error(x, [name](const gs::Tensor& error) {
    std::cout << "down: error at " << name << " = " << error.item() << '\n';
    return error;
  });
}

int main() try {
  const gs::Tensor x = gs::full({}, 2).requires_grad();
  const gs::Tensor a = watch("a", x - 0.5);
  const gs::Tensor b = watch("b", cube(a));
  const gs::Tensor c = watch("c", a * b);  // a is used twice
  c.backward();
  std::cout << "the gradient of (x - 0.5)^4 at 2 is " << x.grad().item() << '\n';

  const gs::Tensor unwatched = x - 0.5;
  gs::write_file("lesson2.dot", gs::to_graphviz(unwatched * cube(unwatched), {{"x", x}}));
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
