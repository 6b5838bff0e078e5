#pragma once

// Many long sums at once. Which thread adds which term depends on the sizes alone, and nothing is atomic, so every
// run gives the same bits.

#include <gestalt/kernels/cuda/indexing.cuh>
#include <gestalt/kernels/cuda/pack.cuh>

namespace gestalt::kernels::cuda {

struct Sums {
  Index count, length;
  /// How many neighbouring sums should read side by side. 1 if a sum's own terms are the neighbours in memory.
  Index abreast;
};

/// A block shares some sums, or one part of each, among its threads. A Sum has +, and Sum{} is its zero.
template <class Sum, class Term, class Finish>
struct Reduce {
  static constexpr int threads = 256, least_blocks = 1;

  Term term;      // of (sum, i)
  Finish finish;  // takes (sum, total); with several parts, sum + part * count
  unsigned count, length, part_length;
  unsigned along;  // threads for each sum: a power of two
  bool sums_first;
  Divider blocks_per_part;

  static unsigned threads_along(const Sums& sums) {
    const auto abreast = std::bit_ceil(narrow(std::min(sums.abreast, sums.count)));
    return std::min(threads / abreast, std::bit_ceil(narrow(ceil_div(sums.length, 4))));
  }

  Reduce(const Sums& sums, Index parts, const Term& terms, const Finish& then)
      : term(terms),
        finish(then),
        count(narrow(sums.count)),
        length(narrow(sums.length)),
        part_length(narrow(ceil_div(sums.length, parts))),
        along(threads_along(sums)),
        sums_first(sums.abreast > 1),
        blocks_per_part(ceil_div(sums.count, threads / along)) {}

  Grid grid(Index parts) const { return {blocks_per_part.size * parts, along > 1 ? threads * sizeof(Sum) : 0}; }

  void end_with(const Ending& ending) {
    if constexpr (requires { finish.end_with(ending); }) finish.end_with(ending);
  }

  __device__ void operator()() const {
    const unsigned thread = threadIdx.x, across = threads / along;
    const unsigned rank = sums_first ? thread / across : thread % along;
    unsigned part = blockIdx.x;
    const unsigned sum = blocks_per_part.take(part) * across + (sums_first ? thread % across : thread / along);
    const unsigned end = sum < count ? std::min(length, (part + 1) * part_length) : 0;
    Sum total{};
    _Pragma("unroll 4") for (unsigned i = part * part_length + rank; i < end; i += along) total = total + term(sum, i);

    Sum* const totals = &shared<Sum>();
    for (unsigned half = along / 2; half > 0; half /= 2) {
      if (half <= rank && rank < 2 * half) totals[thread] = total;
      __syncthreads();
      if (rank < half) total = total + totals[thread + half * (sums_first ? across : 1)];
    }
    if (rank == 0 && sum < count) finish(sum + part * count, total);
  }
};

/// The totals of parts, one row of `count` for each part.
template <class Sum>
struct PartTotals {
  Sum* totals;

  __device__ void operator()(unsigned place, const Sum& total) const { totals[place] = total; }
};

template <class Sum>
struct PartAsTerm {
  const Sum* totals;
  unsigned count;

  __device__ Sum operator()(unsigned sum, unsigned part) const { return totals[part * count + sum]; }
};

/// Calls finish(sum, the total of term(sum, i) over i) for each sum. If those are too few to fill the card, a first
/// kernel sums parts of them, and a second the parts.
template <class Sum, class Term, class Finish>
void reduce(const Sums& sums, Uses uses, const Term& term, const Finish& finish) {
  if (sums.count == 0) return;
  const Reduce<Sum, Term, Finish> whole(sums, 1, term, finish);
  const Index terms_each = sums.length / whole.along;
  const Index parts =
      std::min<Index>(4 * queue().properties().multiProcessorCount / whole.blocks_per_part.size, terms_each / 4);
  if (terms_each <= 16 || parts <= 1) return launch(whole, whole.grid(1), uses);

  const Scratch<Sum> totals(parts * sums.count);
  const Reduce<Sum, Term, PartTotals<Sum>> first(sums, parts, term, {totals.data()});
  const Reduce<Sum, PartAsTerm<Sum>, Finish> second({sums.count, parts, 2}, 1, {totals.read(), whole.count}, finish);
  queue().submit(uses, [=](cudaStream_t stream, const Ending&) {
    launch_on(stream, first, first.grid(parts));
    launch_on(stream, second, second.grid(1));
  });
}

}  // namespace gestalt::kernels::cuda
