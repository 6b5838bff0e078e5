#include <gestalt/core/create.hpp>
#include <gestalt/io/npy.hpp>

int main() { gestalt::save_npy("x.npy", gestalt::ones({2, 3, 9, 9})); }
