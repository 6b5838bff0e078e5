#pragma once

// The passes of batch norm. kernels/reference/norm.hpp says what each computes. A thread takes W channels.

#include <gestalt/kernels/cuda/pointwise.cuh>
#include <gestalt/kernels/cuda/reduce.cuh>

namespace gestalt::kernels::cuda {

/// One sum for each pack of channels, down all the rows.
inline Sums column_sums(const Table& table, Index width) { return {table.channels / width, table.rows, 32 / width}; }

template <class T, int W>
void channel_sums(const Table& table, const T* x, T* sums) {
  using Sum = Pack<double, W>;
  const unsigned channels = narrow(table.channels);
  reduce<Sum>(
      column_sums(table, W), {x, sums},
      [=] __device__(unsigned pack, unsigned row) {
        const auto values = Pack<T, W>::load(x + row * channels + pack * W);
        Sum term;
        GESTALT_UNROLLED for (int j = 0; j < W; ++j) term[j] = values[j];
        return term;
      },
      [=] __device__(unsigned pack, const Sum& total) {
        GESTALT_UNROLLED for (int j = 0; j < W; ++j) sums[pack * W + j] = static_cast<T>(total[j]);
      });
}

template <class T, int W>
void norm_forward(const Table& table, const T* x, bool training, const NormForward<T>& norm) {
  const Uses uses{x, norm.weight, norm.running_mean, norm.running_var, norm.mean, norm.inverse_deviation, norm.scale};
  if (!training) return for_each(table.channels, uses, [=] __device__(unsigned c) { norm.use_running(c); });
  // In one pass. Distances are measured from the first row, so a large mean cannot swamp a small variance.
  using P = Pack<T, W>;
  using Sum = Pack<double, 2 * W>;
  const unsigned channels = narrow(table.channels);
  const double share = 1 / static_cast<double>(table.rows);
  reduce<Sum>(
      column_sums(table, W), uses,
      [=] __device__(unsigned pack, unsigned row) {
        const P values = P::load(x + row * channels + pack * W), origin = P::load(x + pack * W);
        Sum term;
        GESTALT_UNROLLED for (int j = 0; j < W; ++j) {
          term[j] = values[j] - origin[j];
          term[W + j] = term[j] * term[j];
        }
        return term;
      },
      [=] __device__(unsigned pack, const Sum& total) {
        GESTALT_UNROLLED for (int j = 0; j < W; ++j) {
          const double distance = total[j] * share, variance = total[W + j] * share - distance * distance;
          norm.use_batch(pack * W + j, static_cast<T>(x[pack * W + j] + distance), static_cast<T>(rectified(variance)));
        }
      });
}

template <class T, int W>
void normalize(const Table& table, const T* x, const Normal<T>& normal, const Finish<T>& finish, T* y) {
  using P = Pack<T, W>;
  const Divider channels(table.channels);
  for_each(table.rows * table.channels / W, {x, normal.mean, normal.scale, finish.bias, finish.residual, y},
           [=] __device__(unsigned i) {
             const unsigned c = channels.remainder(i * W);
             P values = P::load(x + i * W);
             const P mean = P::load(normal.mean + c), scale = P::load(normal.scale + c);
             GESTALT_UNROLLED for (int j = 0; j < W; ++j) values[j] = (values[j] - mean[j]) * scale[j];
             finished(values, finish, c, i * W).store(y + i * W);
           });
}

template <class T, int W>
void norm_backward(const Table& table, const Gated<T>& dy, const T* x, const NormBackward<T>& norm) {
  using P = Pack<T, W>;
  using Sum = Pack<double, 2 * W>;
  const unsigned channels = narrow(table.channels);
  reduce<Sum>(
      column_sums(table, W),
      {dy.error, dy.output, x, norm.mean, norm.inverse_deviation, norm.to_weight, norm.to_bias, norm.offset,
       norm.slope},
      [=] __device__(unsigned pack, unsigned row) {
        const unsigned offset = row * channels + pack * W;
        const P error = load_gated<T, W>(dy, offset), values = P::load(x + offset),
                mean = P::load(norm.mean + pack * W);
        Sum term;
        GESTALT_UNROLLED for (int j = 0; j < W; ++j) term[j] = error[j], term[W + j] = error[j] * (values[j] - mean[j]);
        return term;
      },
      [=] __device__(unsigned pack, const Sum& total) {
        GESTALT_UNROLLED for (int j = 0; j < W; ++j)
            norm.use(pack * W + j, static_cast<T>(total[j]), static_cast<T>(total[W + j]));
      });
}

template <class T, int W>
void normalize_grad(const Table& table, const Gated<T>& dy, const T* x, const Normal<T>& normal, const T* offsets,
                    const T* slopes, T* dx, T* passed) {
  using P = Pack<T, W>;
  const Divider channels(table.channels);
  for_each(
      table.rows * table.channels / W, {dy.error, dy.output, x, normal.mean, normal.scale, offsets, slopes, dx, passed},
      [=] __device__(unsigned i) {
        const unsigned c = channels.remainder(i * W);
        const P error = load_gated<T, W>(dy, i * W), mean = P::load(normal.mean + c), scale = P::load(normal.scale + c);
        const P offset = P::load(offsets + c), slope = P::load(slopes + c);
        P values = P::load(x + i * W);
        GESTALT_UNROLLED for (int j = 0; j < W; ++j) values[j] =
            (error[j] - offset[j] - slope[j] * (values[j] - mean[j])) * scale[j];
        values.store(dx + i * W);
        if (passed != nullptr) error.store(passed + i * W);
      });
}

}  // namespace gestalt::kernels::cuda
