#pragma once

// A shape as one word, such as n8c64h56o128k3s2p1.

#include <gestalt/ops/conv.hpp>

#include <map>
#include <sstream>
#include <string>

namespace gestalt::bench {

struct Spec {
  static constexpr const char* letters =
      "n batch, c input channels, h height, w width, o output channels, k kernel, s stride, p padding, d dilation, "
      "g groups";

  Index n = 1, c = 1, h = 1, w = 0, o = 1, k = 1, s = 1, p = 0, d = 1, g = 1;
  std::string word;

  explicit Spec(const std::string& given) : word(given) {
    const std::map<char, Index*> fields{{'n', &n}, {'c', &c}, {'h', &h}, {'w', &w}, {'o', &o},
                                        {'k', &k}, {'s', &s}, {'p', &p}, {'d', &d}, {'g', &g}};
    std::istringstream in(given);
    for (char letter = 0; in >> letter;) {
      require(fields.contains(letter) && in >> *fields.at(letter) && *fields.at(letter) >= (letter == 'p' ? 0 : 1),
              "cannot read the shape '", given, "'; write it like n8c64h56o128k3p1, with ", letters);
    }
    if (w == 0) w = h;
  }

  Shape images() const { return {n, c, h, w}; }
  Shape weights() const { return {o, c / g, k, k}; }
  ConvOptions options() const { return {s, p, d, g}; }
  kernels::Conv conv() const { return gestalt::detail::plan_conv(images(), Tensor(weights()), options()).conv; }
};

}  // namespace gestalt::bench
