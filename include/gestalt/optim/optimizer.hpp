#pragma once

#include <gestalt/autodiff/graph.hpp>
#include <gestalt/core/create.hpp>
#include <gestalt/core/state_dict.hpp>

#include <cmath>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace gestalt::optim {

/// Moves parameters against their gradients. A subclass gives the rule for one parameter.
class Optimizer {
 public:
  virtual ~Optimizer() = default;

  /// Parameters without a gradient, such as frozen ones, stay as they are.
  void step() {
    if (Recording::current() != nullptr) {
      Recording::current()->assumptions.emplace_back([this, life = std::weak_ptr(life_.token), then = learning()] {
        return !life.expired() && learning() == then;
      });
    }
    for (Slot& slot : slots_) {
      if (!slot.parameter.tracks_grad() || !slot.parameter.grad().defined()) continue;
      require(slot.parameter.dtype() == slot.moments[0].dtype(), "step: a parameter became ", slot.parameter.dtype(),
              " after the optimiser was made; change the type first");
      // Update rules go value by value, so all must lie alike. The parameter may have moved since the last step.
      const Tensor& parameter = slot.parameter;
      parameter.storage().mark_changed();  // before any work, since a recording may refuse it
      if (parameter.device() == Device::Cpu) parameter.make_row_major();
      for (const Tensor& moment : slot.moments) {
        if (moment.device() != parameter.device()) moment.rebind(moment.copied_to(parameter.device()));
        if (moment.layout() != parameter.layout()) moment.rebind(moment.in(parameter.layout()));
      }
      count_step(slot.steps);
      update(slot, parameter.grad().in(parameter.layout()));
      parameter.storage().mark_changed();
      for (const Tensor& moment : slot.moments) moment.storage().mark_changed();
    }
  }

  void zero_grad() const {
    for (const Slot& slot : slots_) slot.parameter.zero_grad();
  }

  double learning_rate() const {
    // Unless it is read inside `fed`, a recorded step holds for this rate only.
    if (Recording::current() != nullptr)
      Recording::current()->assumptions.emplace_back([this, rate = learning_rate_] { return learning_rate_ == rate; });
    return learning_rate_;
  }

  void set_learning_rate(double rate) {
    require(std::isfinite(rate) && rate >= 0, "an optimiser needs a learning rate of 0 or more, got ", rate);
    learning_rate_ = rate;
  }

  /// The live moments and step counts, as "0.exp_avg" and so on.
  StateDict state_dict() const {
    StateDict state;
    for (std::size_t i = 0; i < slots_.size(); ++i) {
      state[text(i, ".step")] = slots_[i].steps;
      for (std::size_t k = 0; k < moment_names_.size(); ++k)
        state[text(i, '.', moment_names_[k])] = slots_[i].moments[k];
    }
    return state;
  }

  void load_state_dict(const StateDict& state) const { assign_state(state_dict(), state); }

 protected:
  /// A parameter, and what the optimiser remembers about it.
  struct Slot {
    Tensor parameter;
    std::vector<Tensor> moments{};
    Tensor steps = zeros({}, int64);  // this one included
  };

  Optimizer(const std::vector<Tensor>& parameters, double rate, std::vector<std::string> moment_names)
      : moment_names_(std::move(moment_names)) {
    require(!parameters.empty(), "an optimiser needs at least one parameter");
    set_learning_rate(rate);
    for (const Tensor& parameter : parameters) {
      require_floats("optimiser", parameter);
      slots_.push_back({parameter});
      for (std::size_t k = 0; k < moment_names_.size(); ++k) slots_.back().moments.push_back(zeros_like(parameter));
    }
  }

  /// The gradient and the moments lie as the parameter does, which on the CPU is row-major.
  virtual void update(const Slot& slot, const Tensor& gradient) const = 0;

 private:
  /// A replay asks this very optimiser for each step's rate, so it must know when that is gone. A copy has its own.
  struct Life {
    std::shared_ptr<char> token = std::make_shared<char>();

    Life() = default;
    Life(const Life& /*other*/) {}
    // NOLINTNEXTLINE(bugprone-unhandled-self-assignment): a fresh token is always safe
    Life& operator=(const Life& /*other*/) { return token = std::make_shared<char>(), *this; }
  };

  std::vector<bool> learning() const {
    std::vector<bool> each;
    for (const Slot& slot : slots_) each.push_back(slot.parameter.tracks_grad());
    return each;
  }

  std::vector<std::string> moment_names_;
  std::vector<Slot> slots_;
  double learning_rate_ = 0;
  Life life_;
};

}  // namespace gestalt::optim
