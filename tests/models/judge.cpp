#include <gestalt/models/illusion/judge.hpp>

#include "close.hpp"

namespace gestalt::tests {

TEST_CASE("the judge learns from shape, and cannot see colour") {
  const Tensor stripes = generate({64, 64}, float32, [](Index i) { return i / 256 % 2; });
  const auto pictures_of = [](const Tensor& pattern) {
    const auto part = [&](Index count) {
      return tensor_dataset(0.5 * (rand({count, 3, 64, 64}) + pattern), zeros({count}, int64));
    };
    return ImageFolder{{}, part(64), {}, part(8)};
  };
  const illusion::FaceJudge judge(pictures_of(stripes), pictures_of(transpose(stripes)), 0);
  CHECK(judge.test_accuracy == 1);
  const Tensor face = 0.5 * (rand({3, 64, 64}) + stripes);
  CHECK(judge(face) > 1);
  CHECK(judge(transpose(face)) < -1);
  CHECK_THAT(judge(face + rand({64, 64}) * tensor({3, 1, 1}, {0.3, -0.1, -0.2})), WithinAbs(judge(face), 1e-3));
}

}  // namespace gestalt::tests
