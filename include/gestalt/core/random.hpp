#pragma once

#include <gestalt/core/create.hpp>
#include <gestalt/core/random_stream.hpp>

#include <cstdint>
#include <utility>
#include <vector>

namespace gestalt {

/// Hands a fresh stream to each draw. Its two numbers are all its state.
struct Random {
  std::uint64_t seed = 0;
  std::uint64_t draws = 0;

  RandomStream next() {
    require(Recording::current() == nullptr,
            "replay: the step draws random numbers on the host, so every replay would ",
            "get the same ones; draw them outside the step, and assign them to a tensor on the card");
    return RandomStream(RandomStream(seed).bits(draws++));
  }
};

/// The generator behind initial weights and dropout. Each thread of your program has its own.
inline Random& default_random() {
  thread_local Random random;
  return random;
}

inline void manual_seed(std::uint64_t seed) { default_random() = {seed}; }

/// While one of these lives, this thread draws from a seed of its own. Then the generator is as it was.
class Seeded {
 public:
  explicit Seeded(std::uint64_t seed) { manual_seed(seed); }
  ~Seeded() { default_random() = before_; }
  Seeded(const Seeded&) = delete;
  Seeded& operator=(const Seeded&) = delete;

 private:
  Random before_ = default_random();
};

/// Uniform in [0, 1).
inline Tensor rand(const Shape& shape, DType dtype = float32, Random& random = default_random()) {
  return generate(shape, dtype, [stream = random.next()](Index i) { return stream.uniform(i); });
}

/// Normal, with mean 0 and variance 1.
inline Tensor randn(const Shape& shape, DType dtype = float32, Random& random = default_random()) {
  return generate(shape, dtype, [stream = random.next()](Index i) { return stream.normal(i); });
}

/// Integers in [0, count).
inline Tensor randint(Index count, const Shape& shape, Random& random = default_random()) {
  require(count > 0, "randint: needs a count above 0, got ", count);
  return generate(shape, int64, [count, stream = random.next()](Index i) { return stream.below(i, count); });
}

/// 0 to count - 1 in random order.
inline std::vector<Index> permutation(Index count, Random& random = default_random()) {
  require(count >= 0, "permutation: needs a count of 0 or more, got ", count);
  std::vector<Index> order = counting(count);
  const RandomStream stream = random.next();
  for (Index i = count - 1; i > 0; --i) std::swap(order[i], order[stream.below(i, i + 1)]);
  return order;
}

}  // namespace gestalt
