#pragma once

// Weights from a safetensors or torch.save file, whichever its content shows it to be.

#include <gestalt/core/state_dict.hpp>
#include <gestalt/io/mapped_file.hpp>
#include <gestalt/io/safetensors.hpp>
#include <gestalt/io/torch.hpp>

#include <filesystem>
#include <map>
#include <optional>
#include <string>

namespace gestalt {

/// Lists a file's tensors at once, and converts only those that are asked for. Nothing in the file is run.
class WeightFile {
 public:
  explicit WeightFile(const std::filesystem::path& path) : path_(path), file_(path) {
    detail::naming_file(path, [&] { list(file_.bytes()); });
  }

  /// In a torch.save file, slashes join the keys of nested dictionaries and lists: "state_dict/conv1.weight".
  const StoredTensors& tensors() const { return contents_.tensors; }
  const std::map<std::string, std::string>& metadata() const { return contents_.metadata; }

  /// Converts some of tensors(), under any names.
  StateDict load(const StoredTensors& wanted) const {
    return detail::naming_file(path_, [&] {
      // Shared storage and strides of zero let a small file describe any number of values.
      const std::size_t held = file_.bytes().size() + (archive_ ? archive_->unpacked_bytes() : 0);
      const auto limit = static_cast<Index>(2 * held + (1 << 22));
      Index values = 0;
      for (const auto& [name, stored] : wanted) {
        values += stored.shape().elements();
        require(values <= limit, "claims far more values than it holds: tensor '", name, "' passes the limit of ",
                limit);
      }
      return detail::load_each(wanted);
    });
  }

 private:
  void list(std::string_view bytes) {
    namespace torch = detail::torch;
    if (torch::is_zip(bytes)) {
      contents_.tensors = torch::list_zip(archive_.emplace(bytes));
    } else if (torch::is_legacy(bytes)) {
      contents_.tensors = torch::list_legacy(bytes);
    } else if (detail::is_safetensors(bytes)) {
      contents_ = detail::list_safetensors(bytes);
    } else {
      require(torch::is_tar(bytes), bytes.empty() ? "is empty" : "is neither a safetensors nor a torch.save file");
      contents_.tensors = torch::list_tar(archive_.emplace(bytes));
    }
  }

  std::filesystem::path path_;
  MappedFile file_;
  std::optional<detail::ArchiveMembers> archive_;
  detail::Listing contents_;
};

/// Every tensor in the file. F16, BF16 and F32 give float32, F64 gives float64, and integers and bool give int64.
inline StateDict load_weights(const std::filesystem::path& path) {
  const WeightFile file(path);
  return file.load(file.tensors());
}

}  // namespace gestalt
