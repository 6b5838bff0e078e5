// The table of cases.hpp drives three checks: gradients against finite differences in float64, which runs on the
// reference loops; every instruction set against that float64 result; and any number of threads against one.

#include "cases.hpp"

namespace gestalt::tests {

TEST_CASE("every gradient matches finite differences") {
  for_each_trial([](const Trial& trial) {
    const Tensors gradients = trial.run(float64);
    for (std::size_t input = 0; input < trial.inputs.size(); ++input) {
      CAPTURE(input);
      const double size = norm(gradients[input]).item();
      CHECK(size > 0);
      for (int repeat = 0; repeat < 3; ++repeat) {
        const Tensor direction = randn(trial.inputs[input].shape(), float64);
        CHECK_THAT(sum(gradients[input] * direction).item(),
                   WithinAbs(trial.slope_along(input, direction), 1e-5 * size + 1e-6));
      }
    }
  });
}

TEST_CASE("every instruction set matches the reference") {
  for_each_trial([](const Trial& trial) {
    const Tensors expected = trial.run(float64);
    for_each_isa([&] {
      const Tensors actual = trial.run(float32);
      for (std::size_t result = 0; result < actual.size(); ++result) {
        CAPTURE(result);
        CHECK(relative_error(actual[result], expected[result]) < 1e-5);
      }
    });
  });
}

TEST_CASE("no result depends on the number of threads") {
  const KeepSettings keep;
  for_each_trial([](const Trial& trial) {
    set_thread_count(1);
    const Tensors expected = trial.run(float32);
    for (const int threads : {2, 3, 7}) {
      CAPTURE(threads);
      set_thread_count(threads);
      const Tensors actual = trial.run(float32);
      for (std::size_t i = 0; i < actual.size(); ++i) CHECK(same_bits(actual[i], expected[i]));
    }
  });
}

}  // namespace gestalt::tests
