#pragma once

// Functions of one value at a time, and choices between two.

#include <gestalt/kernels/cpu/exponential.hpp>
#include <gestalt/ops/arithmetic.hpp>

#include <cmath>

namespace gestalt {

/// Records y = f(x), whose backward rule is error * slope(kept). `kept` is x or y, whichever makes that simpler.
template <class Slope>
Tensor record_slope(std::string_view op, const Tensor& y, const Tensor& x, const Tensor& kept, Slope slope) {
  return record(op, y, {{x, [kept = Saved(kept), slope](const Tensor& error) { return error * slope(*kept); }}});
}

/// y = value(x), whose backward rule is back(error, y). Both work on vectors, so each is one pass over memory.
template <class Value, class Back>
Tensor map_with_rule(std::string_view op, const Value& value, const Back& back, const Tensor& x) {
  const Tensor y = map(op, value, x);
  return record(op, y, {{x, [op, back, y = Saved(y)](const Tensor& error) { return map(op, back, error, *y); }}});
}

/// 1 where a > b, else 0. Comparisons carry no gradient.
inline Tensor greater(const Tensor& a, const Tensor& b) {
  return map("greater", [](const auto& u, const auto& v) GESTALT_INLINE { return if_less(v, u, 1, 0); }, a, b);
}

/// 1 where a == b, else 0.
inline Tensor equal(const Tensor& a, const Tensor& b) {
  return map("equal", [](const auto& u, const auto& v) GESTALT_INLINE { return if_equal(u, v, 1, 0); }, a, b);
}

/// -1, 0 or 1. Carries no gradient.
inline Tensor sign(const Tensor& x) {
  return map("sign", [](const auto& v) GESTALT_INLINE { return if_less(v, 0, -1, if_less(0, v, 1, v)); }, x);
}

/// `yes` where the mask is not zero, else `no`.
inline Tensor where(const Tensor& mask, const Tensor& yes, const Tensor& no) {
  const auto choose = [](const auto& m, const auto& u, const auto& v) GESTALT_INLINE { return if_equal(m, 0, v, u); };
  const Tensor y = map("where", choose, mask, yes, no);
  const auto to_yes = [mask = Saved(mask), shape = yes.shape()](const Tensor& error) {
    return sum_to(where(*mask, error, scalar_like(error, 0)), shape);
  };
  const auto to_no = [mask = Saved(mask), shape = no.shape()](const Tensor& error) {
    return sum_to(where(*mask, scalar_like(error, 0), error), shape);
  };
  return record("where", y, {{yes, to_yes}, {no, to_no}});
}

/// NaN if either is, and both then get the error. Equal values share it.
inline Tensor maximum(const Tensor& a, const Tensor& b) {
  const auto larger = [](const auto& u, const auto& v)
                          GESTALT_INLINE { return if_equal(v, v, if_less(u, v, v, u), v); };
  const Tensor y = map("maximum", larger, a, b);
  const auto share = [](const Tensor& own, const Tensor& other) {
    return [own = Saved(own), other = Saved(other)](const Tensor& error) {
      return sum_to(error * (1 - greater(*other, *own) - 0.5 * equal(*own, *other)), (*own).shape());
    };
  };
  return record("maximum", y, {{a, share(a, b)}, {b, share(b, a)}});
}

inline Tensor minimum(const Tensor& a, const Tensor& b) { return -maximum(-a, -b); }

/// Error passes wherever x was not changed, the limits included.
inline Tensor clamp(const Tensor& x, double low, double high) {
  require(low <= high, "clamp: needs low <= high, got ", low, " and ", high);
  const auto limit = [](const auto& v, const auto& lowest, const auto& highest)
                         GESTALT_INLINE { return if_less(v, lowest, lowest, if_less(highest, v, highest, v)); };
  const Tensor y = map("clamp", limit, x, scalar_like(x, low), scalar_like(x, high));
  return record_slope("clamp", y, x, x, [=](const Tensor& v) { return equal(v, clamp(v, low, high)); });
}

inline Tensor abs(const Tensor& x) {
  const Tensor y = map("abs", [](const auto& v) GESTALT_INLINE { return if_at_most(v, 0, 0 - v, v); }, x);
  return record_slope("abs", y, x, x, sign);
}

inline Tensor square(const Tensor& x) {
  const Tensor y = map("square", [](const auto& v) GESTALT_INLINE { return v * v; }, x);
  return record_slope("square", y, x, x, [](const Tensor& v) { return 2 * v; });
}

inline Tensor sqrt(const Tensor& x) {
  const Tensor y = map("sqrt", [](const auto& v) GESTALT_INLINE { return sqrt(v); }, x);
  return record_slope("sqrt", y, x, y, [](const Tensor& root) { return 0.5 / root; });
}

inline Tensor exp(const Tensor& x) {
  const auto value = [](const auto& v) GESTALT_INLINE { return exponential(v); };
  return map_with_rule("exp", value, [](const auto& error, const auto& y) GESTALT_INLINE { return error * y; }, x);
}

inline Tensor log(const Tensor& x) {
  const Tensor y = map_array("log", [](const auto& v) { return v.log(); }, x);
  return record_slope("log", y, x, x, [](const Tensor& v) { return 1 / v; });
}

inline Tensor pow(const Tensor& x, double exponent) {
  const auto raise = [exponent]<class Values>(const Values& values) {
    if constexpr (std::is_same_v<Values, kernels::Symbol>) {
      return values.pow(exponent);
    } else {
      return values.unaryExpr([exponent]<class T>(T v) { return std::pow(v, static_cast<T>(exponent)); });
    }
  };
  const Tensor y = map_array("pow", raise, x);
  return record_slope("pow", y, x, x, [exponent](const Tensor& v) {
    return exponent == 0 ? zeros_like(v) : exponent * pow(v, exponent - 1);
  });
}

inline Tensor cos(const Tensor& x);

inline Tensor sin(const Tensor& x) {
  return record_slope("sin", map_array("sin", [](const auto& v) { return v.sin(); }, x), x, x, cos);
}

inline Tensor cos(const Tensor& x) {
  const Tensor y = map_array("cos", [](const auto& v) { return v.cos(); }, x);
  return record_slope("cos", y, x, x, [](const Tensor& v) { return -sin(v); });
}

}  // namespace gestalt
