#pragma once

// Convolution and max pooling in one. A few images at a time go through both, so the large map between them, and
// later its error, exist only in the cache.

#include <gestalt/kernels/cpu/conv.hpp>
#include <gestalt/kernels/cpu/norm.hpp>
#include <gestalt/kernels/cpu/pool.hpp>

#include <algorithm>

namespace gestalt::kernels::cpu {

class ConvPool {
 public:
  ConvPool(const Conv& conv, const Pool& pool) : conv_(conv), pool_(pool) {}

  /// Every group of images reads all the weights and makes its own weight gradient, so those must be small.
  bool pays() const { return conv_.batch > 0 && conv_.weights() <= cached_values / 2; }

  void forward(const float* x, const PackedWeights& weights, const float* bias, bool relu, float* y,
               Winner* winners) const {
    for_each_group([&](Index, const Group& group, float* map) {
      conv_forward(group.conv, x + group.x, weights, map, {.bias = bias});
      max_pool(group.pool, map, relu, y + group.y, winners + group.y);
    });
  }

  /// Any of dx, dw and db may be null. Only dx needs `weights`, and only dw needs x.
  void backward(const float* dy, const Winner* winners, const float* x, const PackedWeights* weights, float* dx,
                float* dw, float* db) const {
    const Index weight_count = dw != nullptr ? conv_.weights() : 0, bias_count = db != nullptr ? conv_.out_channels : 0;
    const Index size = weight_count + bias_count;
    // For each task, its running sum. Both gradients lie in one array.
    const Buffer<float> sums(tasks() * size);
    std::fill_n(sums.data(), tasks() * size, 0.0F);
    for_each_group([&](Index task, const Group& group, float* map) {
      max_pool_grad(group.pool, dy + group.y, winners + group.y, map);
      if (dx != nullptr) conv_input_grad(group.conv, map, *weights, dx + group.x);
      const Buffer<float> own(size);
      if (dw != nullptr) conv_weight_grad(group.conv, x + group.x, map, own.data(), weight_grad_method(group.conv));
      if (db != nullptr) channel_sums({group.conv.out_pixels(), bias_count}, map, own.data() + weight_count);
      for (Index i = 0; i < size; ++i) sums.data()[task * size + i] += own.data()[i];
    });
    sum_parts(sums.data(), tasks(), size, sums.data());
    std::copy_n(sums.data(), weight_count, dw);
    std::copy_n(sums.data() + weight_count, bias_count, db);
  }

 private:
  static constexpr Index cached_values = 96 * 1024, most_tasks = 64;

  struct Group {
    Conv conv;
    Pool pool;
    Index x, y;  // offsets
  };

  Index map_values() const { return conv_.y.out * conv_.x.out * conv_.out_channels; }
  Index groups() const { return ceil_div(conv_.batch, std::max<Index>(1, cached_values / map_values())); }
  /// With only a few groups, they take turns, and the threads share each one.
  Index tasks() const { return groups() < 8 ? 1 : std::min(groups(), most_tasks); }

  /// Calls visit(task, group, room for the group's map).
  template <class Visit>
  void for_each_group(const Visit& visit) const {
    parallel_for(tasks(), [&](Index task) {
      const Buffer<float> map(ceil_div(conv_.batch, groups()) * map_values());
      const Range share = piece_of(groups(), tasks(), task);
      for (Index i = share.first; i < share.end; ++i) {
        const Range images = piece_of(conv_.batch, groups(), i);
        Group group{conv_, pool_, conv_.in_pixel(images.first, 0, 0) * conv_.in_channels,
                    pool_.out_pixel(images.first, 0, 0) * pool_.channels};
        group.conv.batch = group.pool.batch = images.size();
        visit(task, group, map.data());
      }
    });
  }

  Conv conv_;
  Pool pool_;
};

}  // namespace gestalt::kernels::cpu
