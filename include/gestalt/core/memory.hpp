#pragma once

#include <gestalt/core/error.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <new>
#include <vector>

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace gestalt {

/// Keeps freed blocks for the next request of their size, so that a repeated step meets no page faults.
class MemoryPool {
 public:
  static MemoryPool& instance() {
    static auto* const pool = new MemoryPool;  // never destroyed: static tensors may outlive it
    return *pool;
  }

  /// Four sizes to each doubling, so that similar requests share blocks.
  static std::size_t block_size(std::size_t bytes) {
    const std::size_t step = std::max(cache_line, std::bit_floor(bytes) / 4);
    return std::max(step, (bytes + step - 1) / step * step);
  }

  [[gnu::noinline]] void* take(std::size_t size) {
    if (void* const own = recent().take(size)) return own;
    const std::lock_guard lock(mutex_);
    void* block = nullptr;
    if (std::vector<void*>& spare = spare_[size]; !spare.empty()) {
      block = spare.back();  // the last one freed is the likeliest to be in the cache
      spare.pop_back();
      spare_bytes_ -= size;
    } else {
      if (spare_bytes_ > peak_bytes_ + slack) release_spare();
      block = allocate(size);
    }
    used_bytes_ += size;
    peak_bytes_ = std::max(peak_bytes_, used_bytes_);
    return block;
  }

  [[gnu::noinline]] void give_back(void* block, std::size_t size) {
#ifdef __SANITIZE_ADDRESS__
    share({block, size});
    trim();  // reuse would hide a use after free
#else
    share(size < huge_page ? recent().swap_in({block, size}) : Block{block, size});
#endif
  }

  /// Returns idle blocks to the system, all but the few small ones that other threads hold.
  void trim() {
    share_recent();
    const std::lock_guard lock(mutex_);
    release_spare();
    peak_bytes_ = used_bytes_;
  }

  /// Counts the small blocks that other threads hold, too.
  std::size_t used_bytes() {
    share_recent();
    const std::lock_guard lock(mutex_);
    return used_bytes_;
  }

 private:
  struct Block {
    void* start;
    std::size_t size;
  };

  /// The small blocks that a thread freed last. They are still in its core's cache, and it takes them without a lock.
  struct Recent {
    std::array<Block, 16> blocks;
    std::ptrdiff_t count;
    bool closed;  // the thread is ending

    void* take(std::size_t size) {
      for (std::ptrdiff_t i = count - 1; i >= 0; --i) {
        if (blocks[i].size == size) return remove(i).start;
      }
      return nullptr;
    }

    /// Returns the block that has to make room, if any.
    Block swap_in(const Block& block) {
      if (closed) return block;
      const Block oldest = count == std::ssize(blocks) ? remove(0) : Block{};
      blocks[count++] = block;
      return oldest;
    }

    Block remove(std::ptrdiff_t i) {
      const Block block = blocks[i];
      std::copy(blocks.begin() + i + 1, blocks.begin() + count--, blocks.begin() + i);
      return block;
    }
  };

  /// Has no destructor, so it is still there when static tensors are freed.
  static inline thread_local Recent own_blocks{};

  static Recent& recent() {
    struct Closer {
      ~Closer() {
        instance().share_recent();
        own_blocks.closed = true;
      }
    };
    thread_local const Closer closer;
    return own_blocks;
  }

  void share(const Block& block) {
    if (block.start == nullptr) return;
    const std::lock_guard lock(mutex_);
    spare_[block.size].push_back(block.start);
    spare_bytes_ += block.size;
    used_bytes_ -= block.size;
  }

  void share_recent() {
    while (own_blocks.count > 0) share(own_blocks.remove(0));
  }

  static constexpr std::size_t cache_line = 64, huge_page = std::size_t{2} << 20, slack = std::size_t{64} << 20;

  static std::align_val_t alignment(std::size_t size) {
    return std::align_val_t{size >= huge_page ? huge_page : cache_line};
  }

  static void* allocate(std::size_t size) {
    void* const block = ::operator new(size, alignment(size), std::nothrow);
    require(block != nullptr, "out of memory: could not get ", size >> 20, " MB more");
#ifdef __linux__
    if (size >= huge_page) madvise(block, size, MADV_HUGEPAGE);  // fewer address translations; only a hint
#endif
    return block;
  }

  void release_spare() {
    for (const auto& [size, blocks] : spare_) {
      for (void* const block : blocks) ::operator delete(block, alignment(size));
    }
    spare_.clear();
    spare_bytes_ = 0;
  }

  std::mutex mutex_;
  std::map<std::size_t, std::vector<void*>> spare_;
  std::size_t spare_bytes_ = 0, used_bytes_ = 0, peak_bytes_ = 0;
};

/// An uninitialised array from the pool.
template <class T>
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(std::size_t count) {
    const std::size_t size = MemoryPool::block_size(count * sizeof(T));
    block_ = {static_cast<T*>(MemoryPool::instance().take(size)), GiveBack{size}};
  }

  T* data() const { return block_.get(); }

 private:
  struct GiveBack {
    std::size_t size;
    void operator()(T* block) const { MemoryPool::instance().give_back(block, size); }
  };
  std::unique_ptr<T, GiveBack> block_;
};

}  // namespace gestalt
