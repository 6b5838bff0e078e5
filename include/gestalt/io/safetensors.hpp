#pragma once

#include <gestalt/core/tensor.hpp>
#include <gestalt/io/file.hpp>
#include <gestalt/io/stored_tensor.hpp>

#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace gestalt {

struct TensorFile {
  std::map<std::string, Tensor> tensors{};
  std::map<std::string, std::string> metadata{};
};

/// Half stores float tensors of rank 2 or more as F16. Biases and running statistics are small, and stay exact.
enum class FloatFormat { Exact, Half };

namespace detail {

inline constexpr std::uint64_t max_safetensors_header = 16 << 20;
inline constexpr const char* metadata_key = "__metadata__";

inline constexpr auto safetensors_types = std::to_array<NamedType>({{"BOOL", NumberType::Bool},
                                                                    {"U8", NumberType::U8},
                                                                    {"U16", NumberType::U16},
                                                                    {"U32", NumberType::U32},
                                                                    {"U64", NumberType::U64},
                                                                    {"I8", NumberType::I8},
                                                                    {"I16", NumberType::I16},
                                                                    {"I32", NumberType::I32},
                                                                    {"I64", NumberType::I64},
                                                                    {"BF16", NumberType::BF16},
                                                                    {"F16", NumberType::F16},
                                                                    {"F32", NumberType::F32},
                                                                    {"F64", NumberType::F64}});

/// One tensor of the header. Its data runs from byte `first` to `end`, counted from the end of the header.
struct TensorEntry {
  std::string name;
  NumberType type;
  Shape shape;
  Index first, end;
};

/// A TensorFile whose tensors are not loaded yet.
struct Listing {
  StoredTensors tensors;
  std::map<std::string, std::string> metadata;
};

inline bool is_safetensors(std::string_view bytes) { return bytes.size() > 8 && bytes[8] == '{'; }

/// Takes the header off the front: its length in eight bytes, then a JSON object.
inline nlohmann::json take_safetensors_header(std::string_view& bytes) {
  require(!bytes.starts_with("PK\3\4"), "is a zip archive, as torch.save writes; read it with load_weights");
  require(is_safetensors(bytes), bytes.empty() ? "is empty" : "is not a safetensors file");
  const auto length = read_number<std::uint64_t>(bytes.data());
  bytes.remove_prefix(sizeof length);
  require(length <= bytes.size(), "is cut short: its header needs ", length, " bytes, got ", bytes.size());
  require(length <= max_safetensors_header, "has a header of ", length, " bytes, past the limit of ",
          max_safetensors_header);
  nlohmann::json header = nlohmann::json::parse(bytes.substr(0, length), nullptr, /*allow_exceptions=*/false);
  require(header.is_object(), "has a damaged header: it is not valid JSON");
  bytes.remove_prefix(length);
  return header;
}

inline Shape whole_numbers(const nlohmann::json& entry, const char* key) {
  require(entry.contains(key) && entry[key].is_array(), "needs a list '", key, "'");
  Shape numbers;
  for (const nlohmann::json& number : entry[key]) {
    require(number.is_number_unsigned() && number.get<Index>() >= 0, "'", key, "' needs whole numbers of 0 or more");
    numbers.push_back(number.get<Index>());
  }
  return numbers;
}

inline TensorEntry parse_entry(const std::string& name, const nlohmann::json& entry) {
  const Shape offsets = whole_numbers(entry, "data_offsets");
  require(offsets.size() == 2 && offsets[0] <= offsets[1], "'data_offsets' needs a start and an end, got ", offsets);
  const std::string dtype = entry.value("dtype", "");
  for (const NamedType& known : safetensors_types) {
    if (known.name == dtype) return {name, known.type, whole_numbers(entry, "shape"), offsets[0], offsets[1]};
  }
  fail("needs F16, BF16, F32, F64, integers or BOOL, got type '", dtype, "'");
}

/// The format allows neither gaps nor overlaps, so a small file cannot claim many large tensors.
inline void require_full_cover(std::vector<TensorEntry> entries, Index data_bytes) {
  std::sort(entries.begin(), entries.end(), [](const TensorEntry& a, const TensorEntry& b) {
    return std::pair(a.first, a.end) < std::pair(b.first, b.end);
  });
  Index covered = 0;
  for (const TensorEntry& entry : entries) {
    require(entry.end <= data_bytes, "is cut short: tensor '", entry.name, "' ends at byte ", entry.end,
            " of the data, which has ", data_bytes);
    require(entry.first == covered, "tensor '", entry.name, "' starts at byte ", entry.first,
            ", but the one before it ends at ", covered);
    covered = entry.end;
  }
  require(covered == data_bytes, "is too long: ", data_bytes - covered, " bytes belong to no tensor");
}

inline Listing list_safetensors(std::string_view bytes) {
  const nlohmann::json header = take_safetensors_header(bytes);
  Listing file;
  std::vector<TensorEntry> entries;
  for (const auto& item : header.items()) {
    if (item.key() != metadata_key) {
      entries.push_back(naming_tensor(item.key(), [&] { return parse_entry(item.key(), item.value()); }));
    } else if (!item.value().is_null()) {
      item.value().get_to(file.metadata);
    }
  }
  require_full_cover(entries, std::ssize(bytes));
  for (const TensorEntry& entry : entries) {
    const std::string_view data = bytes.substr(entry.first, entry.end - entry.first);
    file.tensors.emplace(entry.name,
                         naming_tensor(entry.name, [&] { return StoredTensor(data, entry.type, entry.shape); }));
  }
  return file;
}

inline void append_halves(std::string& data, const Tensor& x) {
  for (const double value : x.to_vector<double>()) {
    const Eigen::half rounded(static_cast<float>(value));
    require(std::isfinite(static_cast<float>(rounded)) || !std::isfinite(value), "holds ", value,
            ", which overflows F16; save with FloatFormat::Exact");
    append_number(data, rounded);
  }
}

/// Appends x to the data, and returns its entry for the header.
inline nlohmann::json append_tensor(std::string& data, const Tensor& x, FloatFormat format) {
  const std::size_t first = data.size();
  const bool halved = format == FloatFormat::Half && x.dtype() != int64 && x.rank() >= 2;
  if (halved) {
    append_halves(data, x);
  } else {
    data += bytes_in(x);
  }
  const NumberType type = halved ? NumberType::F16 : number_type_of(x.dtype());
  const auto* const named = std::find_if(safetensors_types.begin(), safetensors_types.end(),
                                         [&](const NamedType& known) { return known.type == type; });
  return {{"dtype", named->name}, {"shape", std::vector<Index>(x.shape())}, {"data_offsets", {first, data.size()}}};
}

inline std::string encode_safetensors(const TensorFile& file, FloatFormat format) {
  require(!file.tensors.contains(metadata_key), "a tensor cannot be named ", metadata_key);
  nlohmann::json header = nlohmann::json::object();
  if (!file.metadata.empty()) header[metadata_key] = file.metadata;
  std::string data;
  for (const auto& named : file.tensors) {
    header[named.first] = naming_tensor(named.first, [&] { return append_tensor(data, named.second, format); });
  }
  std::string json = header.dump(), bytes;
  json.resize(round_up(std::ssize(json), 8), ' ');
  require(json.size() <= max_safetensors_header, "would have a header of ", json.size(), " bytes, past the limit of ",
          max_safetensors_header);
  append_number<std::uint64_t>(bytes, json.size());
  bytes.append(json).append(data);
  return bytes;
}

}  // namespace detail

/// F16, BF16 and F32 give float32, F64 gives float64, and integers and BOOL give int64.
inline TensorFile load_safetensors(const std::filesystem::path& path) {
  const std::string bytes = read_file(path);
  return detail::naming_file(path, [&] {
    const detail::Listing listing = detail::list_safetensors(bytes);
    return TensorFile{detail::load_each(listing.tensors), listing.metadata};
  });
}

inline void save_safetensors(const std::filesystem::path& path, const TensorFile& file,
                             FloatFormat format = FloatFormat::Exact) {
  write_file(path, detail::naming_file(path, [&] { return detail::encode_safetensors(file, format); }));
}

}  // namespace gestalt
