#pragma once

// Labelled pictures of one size. As many as fit stay in memory, as H x W x 3 bytes: a quarter of what floats would
// take. The others are decoded again for each batch, in the background if it is announced.

#include <gestalt/data/dataset.hpp>
#include <gestalt/io/picture.hpp>
#include <gestalt/kernels/cuda/backend.hpp>

#include <sys/resource.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <functional>
#include <future>
#include <mutex>
#include <vector>

namespace gestalt {

/// A larger folder stays on the CPU, to leave a small card room for the network.
inline constexpr Index max_bytes_on_card = Index{2} << 30;

namespace detail {

/// The least of what the machine, the container and `ulimit` allow.
inline Index usable_memory() {
  auto bytes = static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
  for (const char* const file : {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"}) {
    if (std::uint64_t limit = 0; std::ifstream(file) >> limit) bytes = std::min(bytes, limit);
  }
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    if (rlimit limit{}; getrlimit(resource, &limit) == 0) bytes = std::min<std::uint64_t>(bytes, limit.rlim_cur);
  }
  return static_cast<Index>(bytes);
}

struct LabelledFile {
  std::filesystem::path path;
  Index label;
};
using LabelledFiles = std::vector<LabelledFile>;

class PictureStore {
 public:
  /// Reads every file once, so that a bad one is found before any training.
  PictureStore(LabelledFiles files, Size2 size, Index most_bytes, Device device,
               const std::function<void(Index done, Index total)>& progress)
      : files_(std::move(files)), size_(size), kept_(std::min(std::ssize(files_), most_bytes / length_)) {
    constexpr Index between_reports = 256;
    const Index total = std::ssize(files_);
    for_each_batch(0, total, between_reports, [&](std::span<const Index> rows) {
      parallel_for(std::ssize(rows), [&](Index i) {
        const Index row = rows[i];
        checksums_[row] = decode(row, row < kept_ ? pixels_.data() + row * length_ : Pixels(length_).data());
      });
      if (progress) progress(rows.back() + 1, total);
    });
    if (device == Device::Cuda && kept_ == total && total * length_ <= max_bytes_on_card)
      on_card_ = card().upload(pixels_.data(), total, length_);
  }

  /// Starts to decode those of the next batch that are not in memory.
  void expect(const std::vector<Index>& rows) {
    if (kept_ == std::ssize(files_)) return;
    const std::lock_guard lock(mutex_);
    expected_rows_ = rows;
    expected_ = std::async(std::launch::async, &PictureStore::decode_again, this, rows);
  }

  Batch fetch(const std::vector<Index>& rows) {
    const Index count = std::ssize(rows);
    Batch batch{
        Tensor({count, 3, size_.h, size_.w}, float32, Layout::ChannelsLast, on_card_ ? Device::Cuda : Device::Cpu),
        generate({count}, int64, [&](Index i) { return files_[rows[i]].label; })};
    if (on_card_) {
      kernels::backend().gather_levels(batch.inputs.address<float>(), static_cast<const std::uint8_t*>(on_card_.get()),
                                       tensor({count}, rows).on(Device::Cuda).address<Index>(), count, length_);
      return batch;
    }
    const std::vector<Pixels> others = not_kept(rows);
    parallel_for(count, [&](Index i) {
      const std::uint8_t* const pixels = rows[i] < kept_ ? pixels_.data() + rows[i] * length_ : others[i].data();
      float* const values = batch.inputs.raw<float>() + i * length_;
      for (Index k = 0; k < length_; ++k) values[k] = static_cast<float>(pixels[k]) / UINT8_MAX;
    });
    return batch;
  }

  /// CRC-32 of all the labels, and then all the pixels.
  std::uint32_t checksum() const {
    uLong all = 0;
    for (const LabelledFile& file : files_)
      all = crc32_z(all, reinterpret_cast<const Bytef*>(&file.label), sizeof(Index));
    for (const uLong one : checksums_) all = crc32_combine(all, one, length_);
    return static_cast<std::uint32_t>(all);
  }

 private:
  using Pixels = Buffer<std::uint8_t>;

  /// Returns the pixels' checksum.
  uLong decode(Index row, std::uint8_t* pixels) const {
    write_pixels(fit_picture(load_picture(files_[row].path), size_), pixels);
    return crc32_z(0, pixels, length_);
  }

  /// An entry for each row, empty for those that are kept.
  std::vector<Pixels> decode_again(const std::vector<Index>& rows) const {
    std::vector<Pixels> all(rows.size());
    parallel_for(std::ssize(rows), [&](Index i) {
      if (rows[i] < kept_) return;
      all[i] = Pixels(length_);
      require(decode(rows[i], all[i].data()) == checksums_[rows[i]], files_[rows[i]].path.string(),
              ": has changed since its folder was loaded; put it back, or start again");
    });
    return all;
  }

  std::vector<Pixels> not_kept(const std::vector<Index>& rows) {
    if (kept_ == std::ssize(files_)) return {};
    const std::lock_guard lock(mutex_);
    return expected_.valid() && expected_rows_ == rows ? expected_.get() : decode_again(rows);
  }

  LabelledFiles files_;
  Size2 size_;
  Index length_ = 3 * size_.h * size_.w, kept_;
  Pixels pixels_ = Pixels(kept_ * length_);
  std::vector<uLong> checksums_ = std::vector<uLong>(files_.size());
  CardMemory on_card_;  // a copy of the pixels
  std::mutex mutex_;
  std::vector<Index> expected_rows_;
  std::future<std::vector<Pixels>> expected_;  // last, so that its thread ends before the rest is gone
};

}  // namespace detail
}  // namespace gestalt
