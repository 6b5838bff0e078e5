#pragma once

// The readers that we wrote, as functions of bytes. Each may refuse its input, and must do nothing worse.

#include <gestalt/io/idx.hpp>
#include <gestalt/io/netpbm.hpp>
#include <gestalt/io/npy.hpp>
#include <gestalt/io/weights.hpp>

#include <sys/mman.h>

#include <functional>
#include <map>

namespace gestalt::tests {

/// Calls read(path) on a file that exists only in memory.
inline void as_file(std::string_view bytes, const std::function<void(const std::string&)>& read) {
  const detail::OpenFile file(fdopen(memfd_create("input", 0), "wb"));
  std::fwrite(bytes.data(), 1, bytes.size(), file.get());
  std::fflush(file.get());
  read(text("/proc/self/fd/", fileno(file.get())));
}

/// A WeightFile maps its file, where AddressSanitizer would miss a read past the end. So the bytes are listed too.
inline void read_checkpoint(std::string_view bytes) {
  if (detail::torch::is_legacy(bytes)) detail::torch::list_legacy(bytes);
  as_file(bytes, load_weights);
}

inline const std::map<std::string, std::function<void(std::string_view)>> readers{
    {"npy", [](std::string_view bytes) { detail::stored_npy(bytes).load(); }},
    {"idx", [](std::string_view bytes) { as_file(bytes, load_idx); }},
    {"safetensors", [](std::string_view bytes) { as_file(bytes, load_safetensors); }},
    {"pickle", read_checkpoint},
    {"netpbm", [](std::string_view bytes) { detail::is_netpbm(bytes) ? detail::decode_netpbm(bytes) : Tensor(); }}};

/// Whether the reader took the bytes.
inline bool accepts(const std::string& reader, std::string_view bytes) {
  try {
    readers.at(reader)(bytes);
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace gestalt::tests
