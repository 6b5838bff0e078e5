#pragma once

#include <gestalt/core/device.hpp>
#include <gestalt/core/dtype.hpp>
#include <gestalt/core/error.hpp>
#include <gestalt/core/shape.hpp>
#include <gestalt/core/storage.hpp>
#include <gestalt/core/walk.hpp>

#include <memory>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

namespace gestalt {

struct Node;

/// An array of numbers that can remember how it was computed. A Tensor is a handle: copies refer to the same one.
class Tensor {
 public:
  /// No tensor, as for a missing bias.
  Tensor() = default;

  // Tensors come and go in every line of every op. Inlining that would cost more time in the compiler than it saves.
  [[gnu::noinline]] Tensor(const Tensor&) = default;
  Tensor(Tensor&&) = default;
  [[gnu::noinline]] Tensor& operator=(const Tensor&) = default;
  [[gnu::noinline]] Tensor& operator=(Tensor&&) = default;
  [[gnu::noinline]] ~Tensor() = default;

  /// Uninitialised values.
  [[gnu::noinline]] explicit Tensor(Shape shape, DType dtype = float32, Layout layout = Layout::RowMajor,
                                    Device device = Device::Cpu) {
    if (layouts_agree(shape)) layout = Layout::RowMajor;
    auto storage = std::make_shared<Storage>(shape.elements(), bytes_of(dtype), device, layout);
    *this = Tensor(std::move(shape), dtype, std::move(storage));
  }

  bool defined() const { return state_ != nullptr; }
  const Shape& shape() const { return state().shape; }
  Index rank() const { return shape().rank(); }
  [[gnu::noinline]] Index size(Index axis) const { return shape()[shape().axis("size", axis)]; }
  Index elements() const { return state().elements; }
  DType dtype() const { return state().dtype; }
  Device device() const { return storage().device(); }

  // ---- Reading and changing values, always in row-major order. Those on a card make the trip to the host.

  /// Valid while this tensor lives and stays unchanged.
  template <Element T = float>
  std::span<const T> values() const {
    if (device() != Device::Cpu) return on(Device::Cpu).values<T>();
    if (layout() == Layout::RowMajor) return {raw<T>(), static_cast<std::size_t>(elements())};
    const auto copy = storage().derived(Storage::Derived::RowMajorCopy, {}, [&] { return in(Layout::RowMajor); });
    return copy->template values<T>();
  }

  template <Element T = float>
  std::vector<T> to_vector() const {
    const Tensor copy = on(Device::Cpu).converted(dtype_of<T>, Layout::RowMajor);
    return {copy.raw<T>(), copy.raw<T>() + elements()};
  }

  /// The value of a tensor with one element.
  double item() const {
    require(elements() == 1, "item: needs a tensor with one element, got shape ", shape());
    return value_at_offset(0);
  }

  double at(const Shape& position) const {
    require(position.rank() == rank(), "at: position ", position, " does not fit shape ", shape());
    const Strides steps = strides();
    Index offset = 0;
    for (Index i = 0; i < rank(); ++i) {
      require(0 <= position[i] && position[i] < shape()[i], "at: position ", position, " is outside shape ", shape());
      offset += position[i] * steps[i];
    }
    return value_at_offset(offset);
  }

  /// Calls change(std::span<T>). Writing has a scope so that the library knows when values have changed.
  template <Element T = float, class Change>
  void edit(const Change& change) const {
    if (device() != Device::Cpu) {
      const Tensor copy = copied_to(Device::Cpu);
      copy.edit<T>(change);
      return assign(copy);
    }
    make_row_major();
    const std::span<T> all(raw<T>(), elements());
    storage().mark_changed();  // also if change() throws half way
    change(all);
    storage().mark_changed();  // change() may have run ops on the half-written values
  }

  /// Overwrites the values with those of `source`, from any device, outside any graph.
  void assign(const Tensor& source) const {
    require(source.shape() == shape(), "assign: needs shape ", shape(), ", got ", source.shape());
    if (&source.storage() != &storage()) source.copy_into(*this);
    storage().mark_changed();
  }

  /// The same values in the same memory, cut off from the graph.
  [[gnu::noinline]] Tensor detach() const { return {shape(), dtype(), state().storage}; }

  /// The same values in new memory, cut off from the graph.
  Tensor clone() const { return converted(dtype(), layout()); }

  // ---- Defined in autodiff/ and ops/

  /// Asks for gradients with respect to this tensor; `false` freezes it.
  Tensor requires_grad(bool wanted = true) const;
  bool tracks_grad() const { return state().tracks_grad; }
  /// What `backward` has summed here since `zero_grad`; undefined if nothing has.
  Tensor grad() const;
  void zero_grad() const;
  /// Sends error back from this scalar, and adds to grad() of every tensor that asked.
  void backward() const;
  Tensor to(DType dtype) const;
  Tensor to(Device device) const;

  // ---- For those who write ops and kernels

  Storage& storage() const { return *state().storage; }
  Layout layout() const { return storage().layout; }
  Strides strides() const { return strides_of(shape(), layout()); }

  /// The values in the order of layout(), in the memory of device(). Write through this only to a tensor that you
  /// have just made.
  template <Element T>
  [[gnu::noinline]] T* address() const {
    require(dtype() == dtype_of<T>, "needs a ", dtype_of<T>, " tensor, got ", dtype(),
            "; cast with .to(gestalt::", dtype_of<T>, ")");
    return storage().data<T>();
  }

  /// The same, for code that runs on the host.
  template <Element T>
  [[gnu::noinline]] T* raw() const {
    require(device() == Device::Cpu, "needs a tensor on the cpu, got one on ", device(),
            "; move it with .to(gestalt::Device::Cpu)");
    return address<T>();
  }

  Strided strided() const { return strided(strides()); }
  Strided strided(Strides steps, Index first = 0) const { return {storage().data(), dtype(), std::move(steps), first}; }

  /// Uninitialised values of this tensor's type, on its device.
  Tensor blank(Shape new_shape, Layout order = Layout::RowMajor) const {
    return Tensor(std::move(new_shape), dtype(), order, device());
  }

  /// These values on a device, to read only. A copy is kept until they change. No tensor stays no tensor.
  [[gnu::noinline]] Tensor on(Device where) const {
    if (!defined() || where == device()) return *this;
    const auto copy = storage().derived(Storage::Derived::OtherDeviceCopy, {}, [&] { return copied_to(where); });
    return {shape(), dtype(), copy->state().storage};
  }

  /// A copy on the other device, cut off from the graph.
  [[gnu::noinline]] Tensor copied_to(Device where) const {
    if (where == Device::Cuda) {
      CardMemory memory = card().upload(storage().data(), elements(), bytes_of(dtype()));
      Tensor copy(shape(), dtype(), std::make_shared<Storage>(std::move(memory), layout()));
      // An upload is not replayed, so the step must not be able to write over it.
      return Recording::current() != nullptr ? copy.clone() : copy;
    }
    Tensor copy(shape(), dtype(), layout());
    card().download(storage().data(), copy.storage().data(), elements() * bytes_of(dtype()));
    return copy;
  }

  /// These values in the given order, copied only if need be, and cut off from the graph.
  Tensor in(Layout order) const {
    return order == layout() || layouts_agree(shape()) ? detach() : converted(dtype(), order);
  }

  /// Reorders the memory of a tensor on the CPU, for all that share it.
  void make_row_major() const {
    if (layout() != Layout::RowMajor) storage().reorder_as(std::move(in(Layout::RowMajor).storage()));
  }

  /// A copy, cut off from the graph.
  Tensor converted(DType type, Layout order) const {
    Tensor copy(shape(), type, order, device());
    copy_into(copy);
    return copy;
  }

  /// The row-major values under another shape, cut off from the graph.
  Tensor viewed_as(Shape new_shape) const {
    require(new_shape.elements() == elements(), "reshape: cannot turn shape ", shape(), " into ", new_shape);
    return {std::move(new_shape), dtype(), in(Layout::RowMajor).state().storage};
  }

  /// Gives every handle of this tensor the memory and type of `source`, as when a network changes its type or device.
  void rebind(const Tensor& source) const {
    require(source.shape() == shape(), "rebind: needs shape ", shape(), ", got ", source.shape());
    state().dtype = source.dtype();
    state().storage = source.state().storage;
  }

  const std::shared_ptr<Node>& node() const { return state().node; }
  void attach(std::shared_ptr<Node> node) const {
    state().node = std::move(node);
    state().tracks_grad = true;
  }

  /// Whether nothing else can see these values, so that they may be overwritten.
  bool unshared() const { return state_.use_count() == 1 && state().storage.use_count() == 1; }

  /// Whether both are handles of one tensor.
  bool is(const Tensor& other) const { return state_ == other.state_; }

 private:
  struct State {
    Shape shape;
    Index elements;
    DType dtype;
    std::shared_ptr<Storage> storage;
    std::shared_ptr<Node> node{};
    bool tracks_grad = false;
  };

  [[gnu::noinline]] Tensor(Shape shape, DType dtype, std::shared_ptr<Storage> storage) {
    const Index count = shape.elements();
    state_ = std::make_shared<State>(State{std::move(shape), count, dtype, std::move(storage)});
  }

  static bool layouts_agree(const Shape& shape) {
    return shape.rank() != 4 || shape[1] == 1 || (shape[2] == 1 && shape[3] == 1);
  }

  [[gnu::noinline]] State& state() const {
    require(defined(),
            "this tensor is undefined: it was never given a value, or it is a gradient that none has reached");
    return *state_;
  }

  double value_at_offset(Index offset) const {
    return with_type(dtype(), [&]<class T>() { return static_cast<double>(on(Device::Cpu).raw<T>()[offset]); });
  }

  void copy_into(const Tensor& target) const;

  std::shared_ptr<State> state_;
};

/// Copies between two parts of tensors, and converts the type.
[[gnu::noinline]] inline void copy_strided(Device device, const Shape& shape, const Strided& to, const Strided& from) {
  if (device == Device::Cuda) return card().copy(shape, to, from);
  copy_strided(shape, to, from);
}

inline void Tensor::copy_into(const Tensor& target) const {
  // Keeping the copy that makes the trip would double the memory of every batch and checkpoint.
  const Tensor source = device() == target.device() ? *this : copied_to(target.device());
  copy_strided(target.device(), shape(), target.strided(), source.strided());
}

/// Where an op on these tensors runs: on the card if any of them is there. Undefined ones are passed over.
template <class... Tensors>
Device device_of(const Tensors&... tensors) {
  return ((tensors.defined() && tensors.device() == Device::Cuda) || ...) ? Device::Cuda : Device::Cpu;
}

/// Checks that an op's inputs share one floating-point type. Undefined ones are passed over, except the first.
template <class... Others>
void require_floats(std::string_view op, const Tensor& first, const Others&... others) {
  require(first.defined(), op, ": got an undefined tensor");
  require(first.dtype() != int64, op, ": needs float32 or float64, got int64; cast with .to(gestalt::float32)");
  [[maybe_unused]] const auto check = [&](const Tensor& other) {
    if (!other.defined() || other.dtype() == first.dtype()) return;
    fail(op, ": cannot mix ", first.dtype(), " and ", other.dtype(),
         "; cast the second with .to(gestalt::", first.dtype(), ")");
  };
  (check(others), ...);
}

}  // namespace gestalt
