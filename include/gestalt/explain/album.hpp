#pragma once

// Tensors as a page shows them: a few numbers in full, and more as small maps. The maps' bytes go into one compressed
// block, at only as many levels as an eye tells apart.

#include <gestalt/explain/trace.hpp>
#include <gestalt/io/format.hpp>
#include <gestalt/pages/html.hpp>

#include <zlib.h>

#include <cmath>
#include <string>
#include <vector>

namespace gestalt::explanation {

/// A batch's first example, on the CPU.
inline Tensor first_example(const Tensor& batch) {
  return (batch.rank() > 1 ? entry_of(batch.detach(), 0) : batch.detach()).to(Device::Cpu);
}

/// The three channels with the most error, if the station has channels.
inline std::vector<Index> strongest_channels(const Station& station) {
  const Tensor error = first_example(station.error);
  if (error.rank() != 3) return {};
  const std::vector<double> energy = sum(square(error), {1, 2}).to_vector<double>();
  std::vector<Index> channels = counting(error.size(0));
  std::ranges::stable_sort(channels, {},
                           [&](Index channel) { return std::isnan(energy[channel]) ? 0 : -energy[channel]; });
  channels.resize(std::min<std::size_t>(channels.size(), 3));
  return channels;
}

class Album {
 public:
  /// `channels` are those to show of a map. The input is shown whole, if it is a picture.
  Json add(const Tensor& batch, const std::vector<Index>& channels = {}, bool is_input = false) {
    const Tensor x = first_example(batch);
    Json entry{{"length", norm(x.to(float64)).item()}};
    if (x.elements() <= few_numbers) {
      entry["values"] = x.to_vector<double>();
    } else if (x.rank() != 3) {
      entry["maps"] = add_maps({scaled(as_strip(x))}, "signed");
    } else if (is_input && (x.size(0) == 1 || x.size(0) == 3)) {
      const bool as_it_is = min(x).item() >= 0 && max(x).item() <= 1;
      const Tensor picture = shrunk(x, 128);
      entry["maps"] =
          add_maps({as_it_is ? picture : scaled(picture)}, as_it_is ? "picture" : "signed picture", as_it_is ? 63 : 15);
    } else {
      std::vector<Tensor> maps{scaled(shrunk(sqrt(mean(square(x), {0}, keep_axes)), 32))};
      for (const Index channel : channels) maps.push_back(scaled(shrunk(slice(x, 0, channel, channel + 1), 32)));
      entry["maps"] = add_maps(maps, "signed");
    }
    return entry;
  }

  /// The maps' bytes, deflated, in base64.
  std::string packed() const {
    uLongf size = compressBound(bytes_.size());
    std::string deflated(size, '\0');
    const int status = compress(reinterpret_cast<Bytef*>(deflated.data()), &size,
                                reinterpret_cast<const Bytef*>(bytes_.data()), bytes_.size());
    require(status == Z_OK, "explain: could not compress the maps: ", zError(status));
    return pages::base64(std::string_view(deflated).substr(0, size));
  }

 private:
  /// To its own strongest value.
  static Tensor scaled(const Tensor& x) { return x / (max(abs(x)) + 1e-30); }

  static Tensor shrunk(const Tensor& maps, Index side) {
    const Index height = maps.size(1), width = maps.size(2), factor = ceil_div(std::max(height, width), side);
    return entry_of(avg_pool2d(stack({maps}), {.kernel = {std::min(factor, height), std::min(factor, width)}}), 0);
  }

  /// The first 1,024 values, in rows.
  static Tensor as_strip(const Tensor& x) {
    const Index count = std::min<Index>(x.elements(), 1024), rows = ceil_div(count, 64), width = ceil_div(count, rows);
    const std::vector<double> values = x.to_vector<double>();
    return generate({1, rows, width}, float32, [&](Index i) { return i < count ? values[i] : 0; });
  }

  Json add_maps(const std::vector<Tensor>& maps, const char* look, int levels = 15) {
    const Tensor all = concatenate(maps);
    Json entry{{"start", bytes_.size()},
               {"shape", {all.size(0), all.size(1), all.size(2)}},
               {"levels", levels},
               {"look", look}};
    for (const double value : all.to_vector<double>())
      bytes_.push_back(static_cast<std::int8_t>(std::isfinite(value) ? std::lround(value * levels) : 0));
    return entry;
  }

  std::vector<std::int8_t> bytes_;
};

}  // namespace gestalt::explanation
