#pragma once

// Finds the tensors in a checkpoint's nest of dictionaries, lists and modules, and names each by the way to it.

#include <gestalt/io/pickle.hpp>
#include <gestalt/io/stored_tensor.hpp>

#include <algorithm>
#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <unordered_set>
#include <utility>

namespace gestalt::detail {

inline constexpr std::size_t max_torch_tensors = 100'000, max_torch_name_bytes = 16 << 20;

/// Each level adds its key and a slash, as in "state_dict/conv1.weight". A module is named as its state dict would be.
class TensorSearch {
 public:
  using Value = pickle::Value;
  /// Gives nothing for a value that is not a tensor.
  using AsTensor = std::function<std::optional<StoredTensor>(const Value&)>;

  TensorSearch(const Value& root, AsTensor as_tensor) : as_tensor_(std::move(as_tensor)) {
    // A queue and not recursion, because the file chooses the depth.
    for (queue_.push_back({&root, "", false}); !queue_.empty(); queue_.pop_front()) visit(queue_.front());
  }

  const StoredTensors& found() const { return found_; }

 private:
  using Kind = Value::Kind;

  struct Place {
    const Value* value;
    std::string name;
    bool in_module;
  };

  void visit(const Place& place) {
    const Value& value = *place.value;
    if (const auto tensor = naming_tensor(place.name, [&] { return as_tensor_(value); })) {
      require(found_.size() < max_torch_tensors, "is past the limit of ", max_torch_tensors, " tensors");
      found_.insert_or_assign(place.name, *tensor);
      return;
    }
    const std::string prefix = place.name.empty() ? "" : place.name + (place.in_module ? '.' : '/');
    if (value.kind == Kind::Sequence && is_new(value)) {
      for (std::size_t i = 0; i < value.items.size(); ++i) add(value[i], prefix, std::to_string(i), false);
    }
    add_entries(value, prefix, false);
    if (value.state == nullptr || !is_new(*value.state)) return;
    for (const auto& [key, part] : value.state->entries) {
      if (key->text == "_parameters" || key->text == "_buffers" || key->text == "_modules")
        add_entries(*part, prefix, true);
    }
  }

  void add_entries(const Value& dictionary, const std::string& prefix, bool in_module) {
    const auto add_entry = [&](const Value& key, const Value& value) {
      if (key.kind == Kind::Text) add(value, prefix, key.text, in_module);
      if (key.kind == Kind::Integer) add(value, prefix, std::to_string(key.number), in_module);
    };
    if (!is_new(dictionary)) return;
    for (const auto& [key, value] : dictionary.entries) add_entry(*key, *value);
    // Python 2 hands an OrderedDict its entries as an argument: a list of pairs.
    const Value &maker = dictionary[0], &pairs = dictionary[1][0];
    if (dictionary.kind != Kind::Call || maker[1].text != "OrderedDict" || !is_new(pairs)) return;
    for (const Value* const pair : pairs.items) add_entry((*pair)[0], (*pair)[1]);
  }

  void add(const Value& value, const std::string& prefix, std::string_view key, bool in_module) {
    if (value.items.empty() && value.entries.empty()) return;  // nothing lies inside a number or a text
    name_bytes_ += prefix.size() + key.size() + 1;
    require(name_bytes_ <= max_torch_name_bytes, "is nested too deeply, or has too many entries: their names pass the ",
            "limit of ", max_torch_name_bytes, " bytes");
    std::string name = prefix + std::string(key);
    std::ranges::replace_if(name, [](unsigned char letter) { return letter < ' '; }, '?');  // errors stay on one line
    queue_.push_back({&value, std::move(name), in_module});
  }

  /// A container that is shared, or that holds itself, is opened once.
  bool is_new(const Value& container) { return opened_.insert(&container).second; }

  AsTensor as_tensor_;
  std::deque<Place> queue_;
  std::unordered_set<const Value*> opened_;
  std::size_t name_bytes_ = 0;
  StoredTensors found_;
};

}  // namespace gestalt::detail
