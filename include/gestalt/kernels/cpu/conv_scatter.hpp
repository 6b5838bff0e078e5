#pragma once

// The input gradient of a first layer. With one to three input channels, a vector of channels would be nearly
// empty. Instead each output pixel's error becomes a whole patch of taps x channels, which is added to the image.

#include <gestalt/core/threads.hpp>
#include <gestalt/kernels/cpu/blocks.hpp>
#include <gestalt/kernels/cpu/pack.hpp>
#include <gestalt/kernels/cpu/product.hpp>

#include <algorithm>
#include <vector>

namespace gestalt::kernels::cpu {

/// The weights as a dense layer from output channels to patches, in the image's order.
inline PackedWeights pack_patches(const Conv& conv, const float* w) {
  const Index taps = conv.taps(), patch = taps * conv.in_channels;
  std::vector<float> reordered(conv.weights());
  for (Index out = 0; out < conv.out_channels; ++out) {
    for (Index in = 0; in < conv.in_channels; ++in) {
      for (Index tap = 0; tap < taps; ++tap) reordered[out * patch + tap * conv.in_channels + in] = *w++;
    }
  }
  return pack_backward({{}, patch, conv.out_channels}, reordered.data());
}

/// The usual last layer of a decoder doubles a map into one channel. Each pair of its pixels is one patch's first half
/// and the second half of the patch before.
inline bool doubles_to_grey(const Slide& x, Index channels) {
  return channels == 1 && x.kernel == 4 && x.stride == 2 && x.padding == 1 && x.dilation == 1 && x.in == 2 * x.out;
}

inline void add_doubled_row(Index count, const float* patches, Index pitch, float* row) {
  using Two = Vec<float, 2>;
  *row++ += patches[1];
  for (Index column = 1; column < count; ++column, patches += pitch, row += 2)
    (Two::load(row) + Two::load(patches + 2) + Two::load(patches + pitch)).store(row);
  *row += patches[2];
}

/// Adds one row of taps from a row of patches to a row of the image.
inline void add_patch_row(const Slide& x, Index channels, const float* patches, Index pitch, float* row) {
  if (doubles_to_grey(x, channels)) return add_doubled_row(x.out, patches, pitch, row);
  if (channels == 1 && x.kernel <= 4) {  // so few values that masked vectors are slower than single ones
    for (Index tap = 0; tap < x.kernel; ++tap) {
      const Range inside = x.outputs_inside(tap);
      for (Index column = inside.first; column < inside.end; ++column)
        row[x.input_at(column, tap)] += patches[column * pitch + tap];
    }
    return;
  }
  // Neighbouring patches overlap, and a load that overlaps a recent store has to wait, so take them far apart.
  const Index apart = ceil_div(x.reach() * channels + 16, x.stride * channels);
  const Range whole = x.outputs_inside(0).within(x.outputs_inside(x.kernel - 1));
  vectorized([=]<class V>() GESTALT_INLINE {
    const auto add = [](const float* from, float* to, Index count) GESTALT_INLINE {
      for (Index i = 0; i < count; i += V::lanes) {
        (V::load(to + i, count - i) + V::load(from + i, count - i)).store(to + i, count - i);
      }
    };
    for (Index phase = 0; phase < apart; ++phase) {
      for (Index column = phase; column < x.out; column += apart) {
        const float* const patch = patches + column * pitch;
        if (x.dilation == 1 && whole.contains(column)) {
          add(patch, row + x.input_at(column, 0) * channels, x.kernel * channels);
          continue;
        }
        for (Index tap = 0; tap < x.kernel; ++tap) {
          const Index input = x.input_at(column, tap);
          if (0 <= input && input < x.in) add(patch + tap * channels, row + input * channels, channels);
        }
      }
    }
  });
}

inline void start_with_bias(const Table& table, const Finish<float>& finish, float* y) {
  const Index count = table.rows * table.channels;
  if (finish.residual == nullptr) {
    const bool one_bias = table.channels == 1 && finish.bias != nullptr;
    vectorized([=, start = one_bias ? *finish.bias : 0.0F]<class V>() GESTALT_INLINE {
      for_each_vector<V>(count, [&](Index i, Index width) GESTALT_INLINE { V(start).store(y + i, width); });
    });
    if (one_bias) return;
  } else if (finish.residual != y) {
    std::copy_n(finish.residual, count, y);
  }
  for (Index c = 0; finish.bias != nullptr && c < table.channels; ++c) {
    for (Index i = c; i < count; i += table.channels) y[i] += finish.bias[c];
  }
}

/// Each task owns a band of one image, so no two add to the same pixel.
inline void scatter_input_grad(const Conv& conv, const float* dy, const PackedWeights& weights, float* dx,
                               const Finish<float>& finish) {
  const Index channels = conv.in_channels, pitch = weights.panels.padded_columns();
  const Index bands =
      std::min(ceil_div(Index{2} * free_threads(), conv.batch), ceil_div(conv.y.in, 2 * conv.y.reach()));
  std::vector<Row> rows(conv.x.out);
  for (Index i = 0; i < conv.x.out; ++i) rows[i] = {i * conv.out_channels, i * pitch};
  const Run all_channels{0, 0, conv.out_channels};

  parallel_for(conv.batch * bands, [&](Index task) {
    const Index image = task / bands;
    const Range band = piece_of(conv.y.in, bands, task % bands), outputs = conv.y.outputs_over(band);
    const Index offset = conv.in_pixel(image, band.first, 0) * channels;
    const Table table{band.size() * conv.x.in, channels};
    start_with_bias(table, finish.from(0, offset), dx + offset);
    const Buffer<float> patches(conv.x.out * pitch);
    for (Index output = outputs.first; output < outputs.end; ++output) {
      for (Index panel = 0; panel < weights.panels.count(); ++panel) {
        multiply({.a = dy + conv.out_pixel(image, output, 0) * conv.out_channels,
                  .b = weights.panel(0, panel),
                  .c = patches.data() + weights.panels.first(panel),
                  .rows = rows,
                  .runs = {&all_channels, 1},
                  .columns = weights.panels.pitch(panel)});
      }
      const Range taps = conv.y.taps_on(band, output);
      for (Index tap = taps.first; tap < taps.end; ++tap) {
        add_patch_row(conv.x, channels, patches.data() + tap * conv.x.kernel * channels, pitch,
                      dx + conv.in_pixel(image, conv.y.input_at(output, tap), 0) * channels);
      }
    }
    for (Index i = offset; finish.relu && i < offset + table.rows * channels; ++i) dx[i] = std::max(dx[i], 0.0F);
  });
}

}  // namespace gestalt::kernels::cpu
