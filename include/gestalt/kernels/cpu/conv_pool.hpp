#pragma once

// Convolution and max pooling in one. A small piece of the batch at a time goes through both, so the large map
// between them, and later its error, exist only in the cache.

#include <gestalt/kernels/cpu/conv.hpp>
#include <gestalt/kernels/cpu/conv_pool_thin.hpp>
#include <gestalt/kernels/cpu/norm.hpp>
#include <gestalt/kernels/cpu/pool.hpp>

#include <algorithm>
#include <functional>
#include <vector>

namespace gestalt::kernels::cpu {

/// A convolution and the pool after it, over a whole batch or a piece of one.
struct ConvPool {
  Conv conv;
  Pool pool;

  /// As much of the map as the second-level cache can spare.
  static constexpr Index cached_values = 96 * 1024;

  /// Every piece reads all the weights and makes its own weight gradient, so those must be small.
  static bool pays(const Conv& conv) { return conv.batch > 0 && conv.weights() <= cached_values / 2; }

  Index map_values() const { return conv.out_pixels() * conv.out_channels; }
  Index images_in_cache() const { return cached_values / (conv.y.out * conv.x.out * conv.out_channels); }

  ConvPool with_batch(Index batch) const {
    ConvPool piece = *this;
    piece.conv.batch = piece.pool.batch = batch;
    return piece;
  }
};

/// Computes the piece whose results begin at `offset`.
struct ConvPoolForward {
  Method method;
  const PackedWeights& weights;
  const float* bias;
  bool relu;
  float* y;
  Winner* winners;

  void run(const ConvPool& piece, const float* x, Index offset) const {
    if (method == Method::Direct && ThinConvPool::applies(piece.conv, piece.pool)) {
      return ThinConvPool(piece.conv, piece.pool, x).forward(weights, bias, relu, y + offset, winners + offset);
    }
    const Buffer<float> map(piece.map_values());
    convolve(piece.conv, Pass::Forward, method, x, weights, map.data(), {.bias = bias});
    max_pool(piece.pool, map.data(), relu, y + offset, winners + offset);
  }
};

/// The same going back. Each task has its own running sums of the weights' and the bias's gradients.
struct ConvPoolBackward {
  const float* dy;
  const Winner* winners;
  Method method;
  const PackedWeights* weights;  // null if nobody wants dx
  float *dw, *db;                // either may be null
  Index tasks, weight_count, channels;
  Index size = round_up(weight_count + channels, 16);
  std::vector<float> sums = std::vector<float>(tasks * size);

  void run(Index task, const ConvPool& piece, const float* x, Index offset, float* dx, bool add_to_dx) {
    if (dx == nullptr && dw != nullptr && ThinConvPool::applies(piece.conv, piece.pool))
      return run(task, ThinConvPool(piece.conv, piece.pool, x), offset);
    const Buffer<float> own(size);
    std::fill_n(own.data(), size, 0.0F);
    const Buffer<float> map(piece.map_values());
    max_pool_grad(piece.pool, dy + offset, winners + offset, map.data());
    if (db != nullptr) sum_passed({piece.pool.out_pixels(), channels}, offset, own.data() + weight_count);
    const Finish<float> finish{.residual = add_to_dx ? dx : nullptr};
    if (dx != nullptr) convolve(piece.conv, Pass::InputGrad, method, map.data(), *weights, dx, finish);
    if (dw != nullptr) weight_grad(piece.conv, choose_method(piece.conv, Pass::WeightGrad), x, map.data(), own.data());
    add_values(own.data(), size, sums_of(task));
  }

  void run(Index task, const ThinConvPool& thin, Index offset) {
    const Buffer<float> own(size);
    thin.weight_grad(dy + offset, winners + offset, own.data(), own.data() + weight_count);
    add_values(own.data(), weight_count + channels, sums_of(task));
  }

  /// The weights' sums, and then the bias's.
  float* sums_of(Index task) { return sums.data() + task * size; }

  void finish() {
    sum_parts(sums.data(), tasks, size, sums.data());
    if (dw != nullptr) std::copy_n(sums.data(), weight_count, dw);
    if (db != nullptr) std::copy_n(sums.data() + weight_count, channels, db);
  }

  /// The bias gets each window's error, whichever tap won it.
  void sum_passed(const Table& table, Index offset, float* totals) const {
    const PartialSums partial(table);
    for_each_cell(table, [add = partial.adder(0), error = dy + offset,
                          taps = winners + offset]<class V>(const Cell& cell) GESTALT_INLINE {
      const V tap = WinnerLanes<V>::load(taps + cell.offset, cell.width);
      add(cell, if_equal(tap, static_cast<float>(no_winner), 0.0F, V::load(error + cell.offset, cell.width)));
    });
    partial.total(0, table.channels, totals);
  }
};

/// A way to cut the work into pieces, and the pieces into tasks. Neither depends on the number of threads.
class Pieces {
 public:
  explicit Pieces(const ConvPool& all) : whole(all) {}
  Pieces(const Pieces&) = delete;
  Pieces& operator=(const Pieces&) = delete;
  virtual ~Pieces() = default;

  virtual Index tasks() const = 0;
  /// Whether the weights must be packed for the direct method, whichever would suit `whole`.
  virtual bool reads_weights_itself() const { return false; }
  virtual void forward(const float* x, const ConvPoolForward& pass) const = 0;
  /// Only the weight gradient needs x, and dx may be null.
  virtual void backward(const float* x, ConvPoolBackward& pass, float* dx) const = 0;

  ConvPool whole;
};

/// Groups of small images, or bands of large ones.
class ImagePieces : public Pieces {
 public:
  /// Rows and columns that the pool leaves over are not computed.
  explicit ImagePieces(const ConvPool& all) : Pieces(all) {
    if (all.conv.is_pointwise()) return;  // its methods need as many outputs as inputs
    whole.conv.y.out = whole.pool.y.narrow_to({0, all.pool.y.out}).end;
    whole.conv.x.out = whole.pool.x.narrow_to({0, all.pool.x.out}).end;
  }

  /// With only a few groups, they take turns, and the threads share each one.
  Index tasks() const override { return groups() < 8 ? 1 : std::min<Index>(groups(), 64); }

  void forward(const float* x, const ConvPoolForward& pass) const override {
    for_each([&](Index, const Piece& piece) { pass.run(piece.shape, x + piece.x, piece.y); });
  }

  void backward(const float* x, ConvPoolBackward& pass, float* dx) const override {
    const bool overlap = bands() > 1;
    const Conv& conv = whole.conv;
    if (dx != nullptr && overlap) clear_values(dx, conv.in_pixels() * conv.in_channels);
    for_each([&](Index task, const Piece& piece) {
      pass.run(task, piece.shape, x != nullptr ? x + piece.x : nullptr, piece.y, dx != nullptr ? dx + piece.x : nullptr,
               overlap);
    });
  }

 private:
  struct Piece {
    ConvPool shape;
    Index x, y;  // offsets
  };

  Index groups() const { return ceil_div(whole.conv.batch, std::max<Index>(1, whole.images_in_cache())); }

  /// Bands take pairs of pooled rows, to suit Winograd's tiles.
  Index pairs() const { return ceil_div(whole.pool.y.out, 2); }
  Index bands() const {
    if (tasks() == 1 || whole.conv.y.padding >= whole.conv.y.reach()) return 1;
    return std::min(ceil_div(whole.with_batch(1).map_values(), ConvPool::cached_values), pairs());
  }

  void for_each(const std::function<void(Index task, const Piece&)>& visit) const {
    const auto& [conv, pool] = whole;
    parallel_for(tasks(), [&, &conv = conv, &pool = pool](Index task) {
      const Range share = piece_of(groups(), tasks(), task);
      for (Index i = share.first * bands(); i < share.end * bands(); ++i) {
        const Range images = piece_of(conv.batch, groups(), i / bands()),
                    band = piece_of(pairs(), bands(), i % bands());
        ConvPool shape = whole.with_batch(images.size());
        Index top = 0;
        if (bands() > 1) {
          top = shape.conv.y.narrow_to(shape.pool.y.narrow_to({2 * band.first, std::min(2 * band.end, pool.y.out)}))
                    .first;
        }
        visit(task, {shape, conv.in_pixel(images.first, top, 0) * conv.in_channels,
                     pool.out_pixel(images.first, 2 * band.first, 0) * pool.channels});
      }
    });
  }
};

}  // namespace gestalt::kernels::cpu
