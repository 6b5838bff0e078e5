#pragma once

// A trained attention model of either kind, and its file.

#include <gestalt/io/format.hpp>
#include <gestalt/models/attention/paper.hpp>
#include <gestalt/models/attention/wide.hpp>

#include <filesystem>
#include <string>
#include <variant>

namespace gestalt::attention {

inline constexpr Format model_format{"attention model", 1};

/// `published` is the paper's network by the paper's recipe, and `paper` is the same by ours.
inline const std::vector<std::string> model_names{"paper", "published", "wide"};

inline void require_model_name(const std::string& name) {
  require(std::ranges::count(model_names, name) == 1, "no attention model is named '", name,
          "'; give paper, published or wide");
}

/// So few pictures that their maps stay in one thread's cache. The number depends on the shape alone, so results do
/// not depend on the number of threads. A card needs more to keep it busy.
inline Index pictures_per_piece(const Tensor& pictures, Device device) {
  const Index most = device == Device::Cuda ? 256 : 32;
  return std::clamp<Index>(most * 32 * 32 / (pictures.size(2) * pictures.size(3)), 1, most);
}

namespace detail {

/// Writes into a tensor that has just been made.
inline void put_rows(const Tensor& whole, Index first, const Tensor& rows) {
  gestalt::detail::Part{0, first}.copy(gestalt::detail::Part::Write, whole, rows);
}

}  // namespace detail

/// Calls attend(piece) on all threads, without gradients. `device` is where that works; the result is on the CPU.
inline Selections attend_in_pieces(const Attend& attend, const Tensor& pictures, Device device = Device::Cpu) {
  require(pictures.rank() == 4 && pictures.size(1) == 1 && pictures.elements() > 0 && pictures.dtype() == float32,
          "attend: needs float32 pictures of shape N x 1 x H x W, got ", pictures.dtype(), pictures.shape());
  const Index count = pictures.size(0), each = pictures_per_piece(pictures, device);
  const Tensor selected({count, goal_count, pictures.size(2), pictures.size(3)});
  std::vector<Tensor> support(ceil_div(count, each));
  parallel_ranges(count, each, [&](Index first, Index end) {
    const NoGrad no_grad;
    const Selections piece = attend(slice(pictures, 0, first, end));
    detail::put_rows(selected, first, piece.selected);
    support[first / each] = piece.support.on(Device::Cpu);
  });
  return {selected, support[0].defined() ? concatenate(support) : Tensor()};
}

struct Model {
  std::string name;
  std::variant<PaperNetwork, WideNetwork> network;
  Json training{};  // how it was made

  /// Untrained.
  static Model named(const std::string& name) {
    require_model_name(name);
    if (name == "wide") return {name, WideNetwork()};
    return {name, PaperNetwork(name == "paper")};
  }

  const nn::Module& module() const {
    return std::visit([](const nn::Module& any) -> const nn::Module& { return any; }, network);
  }

  /// Under all ten goals, as one batch. The result is on the model's device.
  Selections attend(const Tensor& pictures) const {
    require(!module().training(), "attend: needs the network in evaluation mode; call module().eval()");
    return std::visit([&](const auto& any) { return any.attend(pictures.to(any.device())); }, network);
  }

  /// The same for any number of pictures.
  Selections operator()(const Tensor& pictures) const {
    return attend_in_pieces(std::bind_front(&Model::attend, this), pictures, module().device());
  }
};

inline void save_model(const std::filesystem::path& path, const Model& model) {
  model_format.save(path, model.module().state_dict(), {{"name", model.name}, {"training", model.training}});
}

/// The network comes frozen, and in evaluation mode.
inline Model load_model(const std::filesystem::path& path) {
  return model_format.load(path, [](const StateDict& weights, const Json& description) {
    const nn::SkipInitialization skip;
    Model model = Model::named(description.at("name"));
    model.training = description.at("training");
    model.module().load_state_dict(weights);
    model.module().eval();
    model.module().requires_grad(false);
    return model;
  });
}

}  // namespace gestalt::attention
