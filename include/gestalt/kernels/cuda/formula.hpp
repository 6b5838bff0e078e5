#pragma once

// An elementwise rule as a list of steps. Ops write their rules once, as generic lambdas: the CPU calls them with
// vectors, and the card's kernel follows the list that calling them with Symbols leaves.

#include <gestalt/core/error.hpp>

#include <cstdint>

namespace gestalt::kernels {

struct Formula {
  enum class Op : std::uint8_t {
    Add,
    Subtract,
    Multiply,
    Divide,
    Negate,
    IfLess,
    IfAtMost,
    IfEqual,
    Root,
    Exp,
    ExpLessOne,
    Log,
    LogOnePlus,
    Sin,
    Cos,
    Power
  };

  /// From 0 up: the inputs, and then the result of each step. From -1 down: the constants.
  using Operand = std::int8_t;

  struct Step {
    Op op;
    Operand a, b, yes, no;
  };

  static constexpr int most_inputs = 3, most_steps = 21;

  int input_count = 0, step_count = 0, constant_count = 0;
  Step steps[most_steps]{};
  double constants[most_steps]{};
  Operand result = 0;
};

/// Stands for a number in a rule. It has the operations of cpu::Vec, and those of Eigen's that ops use.
class Symbol {
  using Op = Formula::Op;

 public:
  Symbol(double constant) : constant_(constant) {}  // NOLINT(google-explicit-constructor)
  Symbol(Formula& formula, double constant) : formula_(&formula), constant_(constant) {}

  /// All inputs are made before the first step.
  static Symbol input(Formula& formula) { return at(formula, formula.input_count++); }

  Formula::Operand operand() const { return operand_in(*formula_); }

  friend Symbol operator+(const Symbol& a, const Symbol& b) { return step(Op::Add, a, b); }
  friend Symbol operator-(const Symbol& a, const Symbol& b) { return step(Op::Subtract, a, b); }
  friend Symbol operator*(const Symbol& a, const Symbol& b) { return step(Op::Multiply, a, b); }
  friend Symbol operator/(const Symbol& a, const Symbol& b) { return step(Op::Divide, a, b); }
  Symbol operator-() const { return step(Op::Negate); }

  friend Symbol if_less(const Symbol& a, const Symbol& b, const Symbol& yes, const Symbol& no) {
    return step(Op::IfLess, a, b, yes, no);
  }
  friend Symbol if_at_most(const Symbol& a, const Symbol& b, const Symbol& yes, const Symbol& no) {
    return step(Op::IfAtMost, a, b, yes, no);
  }
  friend Symbol if_equal(const Symbol& a, const Symbol& b, const Symbol& yes, const Symbol& no) {
    return step(Op::IfEqual, a, b, yes, no);
  }
  Symbol rectified() const { return if_less(*this, 0, 0, *this); }

  friend Symbol sqrt(const Symbol& x) { return x.step(Op::Root); }
  friend Symbol exponential(const Symbol& x) { return x.step(Op::Exp); }
  friend Symbol exponential_less_one(const Symbol& x) { return x.step(Op::ExpLessOne); }
  Symbol log() const { return step(Op::Log); }
  Symbol log1p() const { return step(Op::LogOnePlus); }
  Symbol sin() const { return step(Op::Sin); }
  Symbol cos() const { return step(Op::Cos); }
  Symbol pow(const Symbol& exponent) const { return step(Op::Power, *this, exponent); }

 private:
  static Symbol at(Formula& formula, int slot) {
    Symbol symbol(formula, 0);
    symbol.slot_ = slot;
    return symbol;
  }

  static void require_room(int count) {
    require(count < Formula::most_steps, "map: on cuda a rule takes up to ", Formula::most_steps,
            " steps and as many constants; split it in two");
  }

  Formula::Operand operand_in(Formula& formula) const {
    if (slot_ >= 0) return static_cast<Formula::Operand>(slot_);
    require_room(formula.constant_count);
    formula.constants[formula.constant_count++] = constant_;
    return static_cast<Formula::Operand>(-formula.constant_count);
  }

  Symbol step(Op op) const { return step(op, *this, *this); }
  static Symbol step(Op op, const Symbol& a, const Symbol& b) {
    return step(op, a, b, at(owner(a, b), 0), at(owner(a, b), 0));
  }

  [[gnu::noinline]] static Symbol step(Op op, const Symbol& a, const Symbol& b, const Symbol& yes, const Symbol& no) {
    Formula& formula = owner(a, b);
    require_room(formula.step_count);
    formula.steps[formula.step_count] = {op, a.operand_in(formula), b.operand_in(formula), yes.operand_in(formula),
                                         no.operand_in(formula)};
    return at(formula, formula.input_count + formula.step_count++);
  }

  static Formula& owner(const Symbol& a, const Symbol& b) { return *(a.formula_ != nullptr ? a.formula_ : b.formula_); }

  Formula* formula_ = nullptr;  // null for a plain number of the rule
  int slot_ = -1;               // negative for a constant
  double constant_;
};

}  // namespace gestalt::kernels
