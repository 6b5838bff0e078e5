#pragma once

// The files of torch.save. Each holds a pickle in which a tensor is a view (offset, shape, strides) of a storage: a
// flat array that lies outside the pickle, under a key. The containers differ in where the storages lie.

#include <gestalt/io/archive_members.hpp>
#include <gestalt/io/pickle.hpp>
#include <gestalt/io/stored_tensor.hpp>
#include <gestalt/io/torch_names.hpp>

#include <array>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace gestalt::detail::torch {

using pickle::Value;
using Kind = Value::Kind;

// ---- Storages

struct StorageClass {
  std::string_view name;
  Index width;                     // bytes of one value
  std::optional<NumberType> type;  // none for those that are only stepped over
};

inline constexpr auto storage_classes = std::to_array<StorageClass>({{"FloatStorage", 4, NumberType::F32},
                                                                     {"HalfStorage", 2, NumberType::F16},
                                                                     {"BFloat16Storage", 2, NumberType::BF16},
                                                                     {"DoubleStorage", 8, NumberType::F64},
                                                                     {"LongStorage", 8, NumberType::I64},
                                                                     {"IntStorage", 4, NumberType::I32},
                                                                     {"ShortStorage", 2, NumberType::I16},
                                                                     {"CharStorage", 1, NumberType::I8},
                                                                     {"ByteStorage", 1, NumberType::U8},
                                                                     {"BoolStorage", 1, NumberType::Bool},
                                                                     {"UntypedStorage", 1, {}},
                                                                     {"ComplexFloatStorage", 8, {}},
                                                                     {"ComplexDoubleStorage", 16, {}},
                                                                     {"QInt8Storage", 1, {}},
                                                                     {"QUInt8Storage", 1, {}},
                                                                     {"QInt32Storage", 4, {}}});

/// The name of one of PyTorch's own classes or functions; empty for anything else.
inline std::string_view torch_name(const Value& global) {
  const std::string_view module = global[0].text;
  return global.kind == Kind::Global && (module == "torch" || module.starts_with("torch.")) ? global[1].text : "";
}

inline const StorageClass& storage_class(const Value& global) {
  const auto* const found = std::ranges::find(storage_classes, torch_name(global), &StorageClass::name);
  require(found != storage_classes.end(), "has a storage of an unknown type; save float32 weights");
  return *found;
}

/// A key is a number, which is mostly written as text.
inline std::string key_of(const Value& key) {
  if (key.kind == Kind::Integer) return std::to_string(key.number);
  const auto printable = [](char letter) { return letter > ' '; };
  require(key.kind == Kind::Text && key.text.size() <= 64 && std::ranges::all_of(key.text, printable),
          "is damaged: a storage has no proper key");
  return std::string(key.text);
}

/// How a pickle points to a storage: ("storage", class, key, device, count), and in the legacy container perhaps also
/// (key, offset, count) of the part that is meant.
struct StorageId {
  const Value& fields;

  bool is_storage() const { return fields[0].text == "storage"; }
  const StorageClass& type() const { return storage_class(fields[1]); }
  std::string key() const { return key_of(fields[2]); }
  Index count() const { return fields[4].integer(); }
  const Value& part() const { return fields[5]; }
};

/// Takes a count of values, and then their bytes, off the front.
inline std::string_view take_storage(std::string_view& bytes, const StorageClass& type) {
  const Shape count{pickle::take_number<Index>(bytes)};
  return pickle::take(bytes, count.elements() * type.width);
}

template <class Map>
const auto& find_part(const Map& parts, const std::string& key) {
  const auto found = parts.find(key);
  require(found != parts.end(), "is damaged: its part '", key, "' is missing");
  return found->second;
}

// ---- Tensors

inline Shape integers(const Value& tuple) {
  require(tuple.kind == Kind::Sequence && std::ssize(tuple.items) <= max_stored_rank, "needs a shape and strides of ",
          max_stored_rank, " axes at most");
  Shape numbers;
  for (const Value* const item : tuple.items) numbers.push_back(item->integer());
  return numbers;
}

/// The tensor inside an nn.Parameter; any other value as it is.
inline const Value& unwrapped(const Value& value) {
  if (value.kind != Kind::Call) return value;
  const std::string_view maker = torch_name(value[0]);
  if (maker == "Parameter" && value.state != nullptr && value.state->kind == Kind::Sequence) return (*value.state)[0];
  return maker == "Parameter" || maker.starts_with("_rebuild_parameter") ? value[1][0] : value;
}

/// Understands _rebuild_tensor(storage, offset, shape, strides, ...) and its like.
inline std::optional<StoredTensor> rebuilt_tensor(const Value& call,
                                                  const std::map<std::string, std::string_view>& storages,
                                                  std::endian order) {
  if (call.kind != Kind::Call) return {};
  // A tensor with attributes or of a subclass: _rebuild_from_type(function, class, arguments, attributes).
  const bool typed = torch_name(call[0]).starts_with("_rebuild_from_type");
  const std::string_view function = torch_name(typed ? call[1][0] : call[0]);
  if (function != "_rebuild_tensor" && function != "_rebuild_tensor_v2") return {};
  const Value& arguments = typed ? call[1][2] : call[1];
  const StorageId id{arguments[0][0]};
  require(arguments[0].kind == Kind::Reference && id.is_storage(), "is damaged: it has no storage");
  const std::optional<NumberType> type = id.type().type;
  if (!type) return {};
  StoredTensor storage(find_part(storages, id.key()), *type, {id.count()}, order);
  if (id.part().kind == Kind::Sequence) storage = storage.view({id.part()[2].integer()}, {1}, id.part()[1].integer());
  return storage.view(integers(arguments[2]), integers(arguments[3]), arguments[1].integer());
}

inline StoredTensors tensors_in(const Value& root, const std::map<std::string, std::string_view>& storages,
                                std::endian order = std::endian::little) {
  return TensorSearch(root, [&](const Value& value) { return rebuilt_tensor(unwrapped(value), storages, order); })
      .found();
}

// ---- The zip container, since PyTorch 1.6: one folder with data.pkl, and a file data/KEY for each storage

inline bool is_zip(std::string_view bytes) { return bytes.starts_with("PK\3\4"); }

inline StoredTensors list_zip(const ArchiveMembers& members) {
  const auto& files = members.files();
  const auto index = std::ranges::find_if(files, [](const auto& file) { return file.first.ends_with("/data.pkl"); });
  require(index != files.end(), "is a zip archive without data.pkl, so not from torch.save; unpack it first");
  const std::string folder = index->first.substr(0, index->first.rfind('/') + 1), data = folder + "data/";
  std::map<std::string, std::string_view> storages;
  for (const auto& [name, bytes] : files) {
    if (name.starts_with(data)) storages[name.substr(data.size())] = bytes;
  }
  const bool big_endian = files.contains(folder + "byteorder") && files.at(folder + "byteorder") == "big";
  pickle::Machine machine;
  std::string_view bytes = index->second;
  return tensors_in(machine.read(bytes), storages, big_endian ? std::endian::big : std::endian::little);
}

// ---- The legacy container: five pickles in a row, and then the storages in the order of the last

inline bool is_legacy(std::string_view bytes) {
  constexpr std::string_view magic_number = "\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";
  return bytes.starts_with('\x80') && bytes.substr(0, 32).find(magic_number) != std::string_view::npos;
}

inline StoredTensors list_legacy(std::string_view bytes) {
  pickle::Machine machine;
  machine.read(bytes);  // the magic number
  require(machine.read(bytes).number == 1001, "has an unknown version of PyTorch's legacy format");
  machine.read(bytes);  // facts about the computer that wrote it
  const Value &root = machine.read(bytes), &keys = machine.read(bytes);

  // To step over a storage takes the width of its values, which only the references to it tell.
  std::map<std::string, const StorageClass*> classes;
  for (const Value* const reference : machine.references()) {
    if (const StorageId id{(*reference)[0]}; id.is_storage()) classes.emplace(id.key(), &id.type());
  }
  std::map<std::string, std::string_view> storages;
  for (const Value* const item : keys.items) {
    const std::string key = key_of(*item);
    storages[key] = take_storage(bytes, *find_part(classes, key));
  }
  return tensors_in(root, storages);
}

// ---- The tar container of PyTorch's first releases: the members `storages`, `tensors` and `pickle`

inline bool is_tar(std::string_view bytes) { return bytes.size() > 262 && bytes.substr(257, 5) == "ustar"; }

/// A count; each storage after its (key, device, class); and a list of parts, as (key, whole's key, offset, count).
inline StoredTensors tar_storages(pickle::Machine& machine, std::string_view bytes) {
  StoredTensors storages;
  for (Index left = machine.read(bytes).integer(); left > 0; --left) {
    const Value& header = machine.read(bytes);
    const StorageClass& stored_as = storage_class(header[2]);
    const std::string_view values = take_storage(bytes, stored_as);
    if (!stored_as.type) continue;
    storages.emplace(key_of(header[0]), StoredTensor(values, *stored_as.type, {std::ssize(values) / stored_as.width}));
  }
  for (const Value* const item : machine.read(bytes).items) {
    const Value& part = *item;
    storages.emplace(key_of(part[0]),
                     find_part(storages, key_of(part[1])).view({part[3].integer()}, {1}, part[2].integer()));
  }
  return storages;
}

/// A count; and for each tensor its (key, storage's key, class), rank, shape, strides and offset.
inline StoredTensors tar_tensors(pickle::Machine& machine, std::string_view bytes, const StoredTensors& storages) {
  StoredTensors tensors;
  for (Index left = machine.read(bytes).integer(); left > 0; --left) {
    const Value& header = machine.read(bytes);
    const auto rank = pickle::take_number<std::uint32_t>(bytes);
    pickle::take(bytes, 4);  // padding
    require(rank <= max_stored_rank, "has a tensor of ", rank, " axes, past the limit of ", max_stored_rank);
    Shape shape(rank), strides(rank);
    for (Index& size : shape) size = pickle::take_number<Index>(bytes);
    for (Index& stride : strides) stride = pickle::take_number<Index>(bytes);
    const auto offset = pickle::take_number<Index>(bytes);
    tensors.emplace(key_of(header[0]), find_part(storages, key_of(header[1])).view(shape, strides, offset));
  }
  return tensors;
}

inline StoredTensors list_tar(const ArchiveMembers& members) {
  const auto& files = members.files();
  require(files.contains("storages"), "is a tar archive that is cut short or not from torch.save; unpack it first");
  pickle::Machine machine;
  const StoredTensors tensors =
      tar_tensors(machine, find_part(files, "tensors"), tar_storages(machine, files.at("storages")));
  const auto as_tensor = [&](const Value& value) -> std::optional<StoredTensor> {
    const Value& reference = unwrapped(value);
    if (reference.kind != Kind::Reference || reference[0].kind == Kind::Sequence) return {};
    const auto found = tensors.find(key_of(reference[0]));
    return found == tensors.end() ? std::nullopt : std::optional(found->second);
  };
  std::string_view bytes = find_part(files, "pickle");
  return TensorSearch(machine.read(bytes), as_tensor).found();
}

}  // namespace gestalt::detail::torch
