#include <gestalt/core/create.hpp>
#include <gestalt/io/picture.hpp>

int main() {
  gestalt::save_png("white.png", gestalt::ones({1, 2, 2}));
  return gestalt::load_picture("white.png").at({2, 1, 1}) == 1 ? 0 : 1;
}
