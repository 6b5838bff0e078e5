// Linked beside another source that includes the library, this fails if a header defines something twice.
#include <gestalt/gestalt.hpp>
#include <gestalt/io/npy.hpp>

gestalt::Tensor load_rectified(const char* path) { return gestalt::relu(gestalt::load_npy(path)); }
