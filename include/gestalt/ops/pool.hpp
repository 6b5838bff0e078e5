#pragma once

#include <gestalt/autodiff/graph.hpp>
#include <gestalt/ops/window.hpp>
#include <gestalt/ops/with_kernels.hpp>

#include <memory>

namespace gestalt {

struct PoolOptions {
  Size2 kernel = 2;
  Size2 stride = kernel;
  Size2 padding = 0;
};

namespace detail {

inline kernels::Pool plan_pool(std::string_view op, const Shape& images, const PoolOptions& options) {
  const WindowSettings settings{options.kernel, options.stride, options.padding, 1};
  const kernels::Pool pool{settings.over(op, images[0], {images[2], images[3]}), images[1]};
  require(2 * options.padding.h <= options.kernel.h && 2 * options.padding.w <= options.kernel.w, op,
          ": needs a padding of at most half the ", options.kernel, " kernel, got ", options.padding);
  return pool;
}

inline kernels::Pool plan_pool(std::string_view op, const Tensor& x, const PoolOptions& options) {
  require_floats(op, x);
  image_size(op, x.shape());
  return plan_pool(op, x.shape(), options);
}

/// Room for the images below a pool, and above it, with the type and device of `like`.
inline Tensor pool_input(const kernels::Pool& pool, const Tensor& like) {
  return like.blank({pool.batch, pool.channels, pool.y.in, pool.x.in}, Layout::ChannelsLast);
}

inline Tensor pool_output(const kernels::Pool& pool, const Tensor& like) {
  return like.blank({pool.batch, pool.channels, pool.y.out, pool.x.out}, Layout::ChannelsLast);
}

/// Which tap of each window held the maximum.
class Winners {
 public:
  Winners(const kernels::Pool& pool, Device device) {
    require(pool.taps() < kernels::no_winner, "max_pool2d: needs a window of fewer than ", kernels::no_winner,
            " pixels, got ", pool.taps(), "; for a whole image, use max");
    storage_ = std::make_shared<Storage>(pool.out_pixels() * pool.channels, sizeof(kernels::Winner), device);
  }

  kernels::Winner* data() const { return storage_->data<kernels::Winner>(); }

  /// Max pooling's backward rule.
  Tensor spread(const kernels::Pool& pool, const Tensor& error) const {
    Tensor dx = pool_input(pool, error);
    with_kernels(dx, [&]<class T>(Kernels<T>& run) {
      run.max_pool_grad(pool, channels_last(error).address<T>(), data(), dx.address<T>());
    });
    return dx;
  }

 private:
  std::shared_ptr<Storage> storage_;
};

inline Tensor max_pool(const Tensor& x, const PoolOptions& options, bool relu) {
  const kernels::Pool pool = plan_pool("max_pool2d", x, options);
  const Winners winners(pool, x.device());
  const Tensor y = pool_output(pool, x);
  with_kernels(x, [&]<class T>(Kernels<T>& run) {
    run.max_pool(pool, channels_last(x).address<T>(), relu, y.address<T>(), winners.data());
  });
  return record("max_pool2d", y, {{x, [pool, winners](const Tensor& error) { return winners.spread(pool, error); }}});
}

}  // namespace detail

/// The first of equal values takes all of the error.
inline Tensor max_pool2d(const Tensor& x, const PoolOptions& options = {}) {
  return detail::max_pool(x, options, false);
}

/// Padding counts as zeros.
inline Tensor avg_pool2d(const Tensor& x, const PoolOptions& options = {}) {
  const kernels::Pool pool = detail::plan_pool("avg_pool2d", x, options);
  const Tensor y = detail::pool_output(pool, x);
  with_kernels(
      x, [&]<class T>(Kernels<T>& run) { run.avg_pool(pool, detail::channels_last(x).address<T>(), y.address<T>()); });
  const auto spread = [pool](const Tensor& error) {
    Tensor dx = detail::pool_input(pool, error);
    with_kernels(dx, [&]<class T>(Kernels<T>& run) {
      run.avg_pool_grad(pool, detail::channels_last(error).address<T>(), dx.address<T>());
    });
    return dx;
  };
  return record("avg_pool2d", y, {{x, spread}});
}

/// The mean of each channel of each image, as [batch, channels, 1, 1].
inline Tensor global_avg_pool2d(const Tensor& x) {
  return avg_pool2d(x, {.kernel = detail::image_size("global_avg_pool2d", x.shape())});
}

/// The maximum of each channel of each image, as [batch, channels, 1, 1].
inline Tensor global_max_pool2d(const Tensor& x) {
  return max_pool2d(x, {.kernel = detail::image_size("global_max_pool2d", x.shape())});
}

}  // namespace gestalt
