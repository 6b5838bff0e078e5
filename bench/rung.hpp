#pragma once

// A file in bench/kernels joins the ladder by defining a Rung.

#include <gestalt/kernels/user.hpp>

#include <utility>
#include <vector>

namespace gestalt::bench {

struct Rung {
  explicit Rung(ConvKernel kernel) { all().push_back(std::move(kernel)); }

  static std::vector<ConvKernel>& all() {
    static std::vector<ConvKernel> kernels;
    return kernels;
  }
};

}  // namespace gestalt::bench
