#pragma once

#include <gestalt/core/random.hpp>
#include <gestalt/io/picture.hpp>
#include <gestalt/ops/arithmetic.hpp>

#include "files.hpp"

namespace gestalt::tests {

/// Lays out photos/0 with dark pictures, and photos/1 with light ones.
inline void put_photos(const file_tests::ScratchFolder& folder) {
  manual_seed(0);
  for (const int kind : {0, 1}) {
    create_directories(folder / text("photos/", kind));
    for (int i = 0; i < 32; ++i)
      save_png(folder / text("photos/", kind, '/', i, ".png"), 0.2 * rand({3, 20, 24}) + 0.8 * kind);
  }
}

}  // namespace gestalt::tests
