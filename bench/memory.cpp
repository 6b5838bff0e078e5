// The kernels that do little arithmetic, and so are judged in bytes each second.

#include "suites.hpp"

#include <gestalt/gestalt.hpp>
#include <gestalt/kernels/cpu/kernels.hpp>

namespace gestalt::bench {
namespace {

/// Arrays of one batch of images each, and numbers for each channel.
struct Arrays {
  Spec spec;
  Index count = spec.images().elements();
  kernels::Table table{count / spec.c, spec.c};
  std::array<Tensor, 4> large{draw(), draw(), draw(), draw()};
  std::array<Tensor, 5> small{per_channel(), per_channel(), per_channel(), per_channel(), per_channel()};
  Tensor marks = zeros({count}, float32, bench_device);
  Kernels<float>& run = kernels::on<float>(bench_device);

  Tensor draw() const { return rand({count}).to(bench_device); }
  Tensor per_channel() const { return ones({spec.c}, float32, bench_device); }

  float* operator[](std::size_t i) const { return large[i].address<float>(); }
  float* channels(std::size_t i) const { return small[i].address<float>(); }
  kernels::Gated<float> gated(std::size_t i) const { return {(*this)[i], gate(), (*this)[3]}; }
  kernels::Normal<float> normal() const { return {channels(0), channels(0)}; }
  kernels::Winner* winners() const { return reinterpret_cast<kernels::Winner*>(marks.address<float>()); }
  kernels::GateByte* gate() const { return reinterpret_cast<kernels::GateByte*>(marks.address<float>()); }
  kernels::Pool pool(const PoolOptions& options) const {
    return gestalt::detail::plan_pool("pool", spec.images(), options);
  }
};

struct MemoryKernel {
  const char* name;
  double arrays;  // how many it reads and writes
  void (*run)(const Arrays&);
};

std::vector<MemoryKernel> memory_kernels() {
  using A = const Arrays&;
  return {
      {"max-pool-2x2/forward", 1.375, [](A a) { a.run.max_pool(a.pool({}), a[0], true, a[1], a.winners()); }},
      {"max-pool-2x2/input-grad", 1.375, [](A a) { a.run.max_pool_grad(a.pool({}), a[1], a.winners(), a[0]); }},
      {"max-pool-3x3/forward", 1.375, [](A a) { a.run.max_pool(a.pool({3, 2, 1}), a[0], true, a[1], a.winners()); }},
      {"max-pool-3x3/input-grad", 1.375, [](A a) { a.run.max_pool_grad(a.pool({3, 2, 1}), a[1], a.winners(), a[0]); }},
      {"avg-pool-2x2/forward", 1.25, [](A a) { a.run.avg_pool(a.pool({}), a[0], a[1]); }},
      {"avg-pool-2x2/input-grad", 1.25, [](A a) { a.run.avg_pool_grad(a.pool({}), a[1], a[0]); }},
      {"bias/weight-grad", 1, [](A a) { a.run.channel_sums(a.table, a[0], a.channels(1)); }},
      {"norm/moments", 1,
       [](A a) {
         a.run.norm_forward(a.table, a[0], true,
                            {nullptr, nullptr, nullptr, a.channels(1), a.channels(2), a.channels(3), 1, 0, 0, 1});
       }},
      {"norm/forward", 2, [](A a) { a.run.normalize(a.table, a[0], a.normal(), {.relu = true}, a[1], a.gate()); }},
      {"norm/weight-grad", 2,
       [](A a) {
         a.run.norm_backward(
             a.table, a.gated(1), a[0],
             {a.channels(0), a.channels(0), a.channels(1), a.channels(2), a.channels(3), a.channels(4), 1, true});
       }},
      {"norm/input-grad", 3,
       [](A a) {
         a.run.normalize_grad(a.table, a.gated(1), a[0], a.normal(), a.channels(1), a.channels(2), a[2], nullptr);
       }},
      {"relu/input-grad", 2, [](A a) { a.run.apply_gate(a.count, a.gated(0), a[1]); }},
      {"elementwise/add", 3, [](A a) { benchmark::DoNotOptimize(a.large[0] + a.large[1]); }},
      {"sgd/step", 5, [](A a) { a.run.sgd_update({{1e-6F, 0.9F, 0, false}}, a.count, a[0], a[1], a[2]); }},
      {"adam/step", 7,
       [](A a) { a.run.adam_update({{1e-6F, 0.1F, 1e-3F, 1, 1e-8F, 0, 1}}, a.count, a[0], a[1], a[2], a[3]); }},
  };
}

}  // namespace

void add_memory_suite() {
  for (const MemoryKernel& kernel : memory_kernels()) {
    for (const char* const shape : {"n1c64h56", "n128c64h56"}) {  // in the cache, and far beyond it
      add(text(kernel.name, '/', shape), [=](benchmark::State& state) {
        const Arrays arrays{Spec(shape)};
        measure(state, {.bytes = kernel.arrays * static_cast<double>(arrays.count * sizeof(float))},
                [&] { kernel.run(arrays); });
      });
    }
  }
}

}  // namespace gestalt::bench
