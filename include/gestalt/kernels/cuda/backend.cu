// The Card that a program gets by linking gestalt::cuda.

#include <gestalt/kernels/cuda/graph.cuh>
#include <gestalt/kernels/cuda/kernels.cuh>

namespace gestalt::kernels::cuda {
namespace {

thread_local cudaStream_t users_stream = nullptr;

double attribute(cudaDeviceAttr which) {
  int value = 0;
  check(cudaDeviceGetAttribute(&value, which, 0), "ask about the card");
  return value;
}

class CudaBackend final : public Backend {
 public:
  std::string name() const override { return queue_.properties().name; }

  CardMemory allocate(Index count, std::size_t bytes_each) override { return queue_.allocate(count, bytes_each); }
  CardMemory upload(const void* values, Index count, std::size_t bytes_each) override {
    CardMemory memory = allocate(count, bytes_each);
    queue_.upload(memory.get(), values, count * bytes_each);
    return memory;
  }
  void download(const void* from, void* to, std::size_t bytes) override { queue_.download(from, to, bytes); }
  void synchronize() override { queue_.download(nullptr, nullptr, 0); }
  void trim() override { queue_.trim(); }

  void fill(void* values, DType dtype, Index count, double value) override {
    with_type(dtype, [&]<class T>() { cuda::fill(static_cast<T*>(values), count, static_cast<T>(value)); });
  }
  void copy(const Shape& shape, const Strided& to, const Strided& from) override {
    with_type(to.dtype,
              [&]<class To>() { with_type(from.dtype, [&]<class From>() { cuda::copy<To, From>(shape, to, from); }); });
  }
  void add(void* sum, const void* more, DType dtype, Index count) override {
    with_float(dtype, [&]<class T>() {
      GESTALT_WIDEST(add, count)(static_cast<T*>(sum), static_cast<const T*>(more), count);
    });
  }
  void gather_rows(void* to, const void* from, DType dtype, const Index* rows, Index count, Index length) override {
    with_type(dtype, [&]<class T>() {
      cuda::gather_rows(static_cast<T*>(to), static_cast<const T*>(from), rows, count, length);
    });
  }

  std::function<void()> record(const std::function<void()>& step) override {
    return [graph = std::make_shared<Graph>(step)] { graph->launch(); };
  }
  void feed(void* to, std::span<const std::byte> bytes) override { queue_.upload(to, bytes.data(), bytes.size()); }

  CardKernels<float>& for_float32() override { return float32_; }
  CardKernels<double>& for_float64() override { return float64_; }

  bool can_pool(const Conv& conv, const Pool& pool) const override { return cuda::can_pool(conv, pool); }
  void conv_pool(const Conv& conv, const float* x, const float* w, const Finish<float>& finish, float* y,
                 Winner* winners) override {
    cuda::conv_pool(conv, x, w, finish, y, winners);
  }
  bool is_thin(const Conv& conv) const override { return conv.groups == 1 && conv.taps() * conv.in_channels <= 27; }
  void conv_pool_weight_grad(const Conv& conv, const float* x, const float* dy, const Winner* winners, float* dw,
                             float* db) override {
    pooled_weight_grad(conv, x, dy, winners, dw, db);
  }

  void gather_levels(float* to, const std::uint8_t* from, const Index* rows, Index count, Index length) override {
    cuda::gather_rows(to, from, rows, count, length);
  }
  void flip_and_shift(const FlipAndShift& how, Index images, const float* from, float* to) override {
    cuda::flip_and_shift(how, images, from, to);
  }

  void run_users(const ConvKernel::Function& kernel, const Conv& conv, const float* first, const float* second,
                 float* result) override {
    queue_.submit({first, second, result}, [=](cudaStream_t own, const Ending&) {
      users_stream = own;
      kernel(conv, first, second, result);
      users_stream = nullptr;
      check(cudaGetLastError(), "launch your own kernel");
    });
  }
  CUstream_st* stream() const override {
    require(users_stream != nullptr, "cuda_stream: ask for it inside the function of a ConvKernel");
    return users_stream;
  }

  std::vector<CardPlan> plans(const Conv& given, Pass pass) const override {
    const Conv conv = simplified(given);
    std::vector<CardPlan> all{choose_plan(conv, pass, float32)};
    const auto offer = [&](const CardPlan& plan, double /*cost*/) {
      if (plan != all[0] && applies(plan, conv, pass, float32)) all.push_back(plan);
    };
    for (const CardPlan::Kind kind : {CardPlan::Narrow, CardPlan::Scatter, CardPlan::Dense}) offer({kind}, 0);
    for_each_tiling(conv, pass, float32, offer);
    return all;
  }
  std::string describe(const CardPlan& plan, Pass pass) const override {
    if (plan.kind != CardPlan::Tiled) return std::array{"", "narrow", "scatter", "cublas"}.at(plan.kind);
    const Tile tile = tiles_for(float32, pass)[plan.tile];
    return text("tile-", tile.rows, 'x', tile.columns, 'x', tile.depth, plan.parts > 1 ? text("-in-", plan.parts) : "");
  }
  void force_plan(const std::optional<CardPlan>& plan) override { forced_plan() = plan; }

  double peak_flops() const override {
    const cudaDeviceProp& own = queue_.properties();
    const int lanes = 10 * own.major + own.minor <= 80 ? 64 : 128;
    return 2 * lanes * own.multiProcessorCount * attribute(cudaDevAttrClockRate) * 1e3;
  }
  double peak_bytes() const override {
    return 2 * attribute(cudaDevAttrMemoryClockRate) * 1e3 * attribute(cudaDevAttrGlobalMemoryBusWidth) / 8;
  }

 private:
  Queue& queue_ = queue();
  CudaKernels<float> float32_;
  CudaKernels<double> float64_;
};

Card& open_card() {
  static auto* const backend = new CudaBackend;
  return *backend;
}

}  // namespace
}  // namespace gestalt::kernels::cuda

/// The linker is told to keep this, and so this file. It runs before a program's own static objects are made.
extern "C" __attribute__((constructor(101))) void gestalt_plug_in_cuda() {
  gestalt::detail::open_card = gestalt::kernels::cuda::open_card;
}
