// The math module. A domain or range error shows as a result that is not finite.
#pragma once
#include "semantics/inexact.cuh"

namespace py {

using Real = Inexact<f64>;

template <class Function> bool transcend(Function function, Real x, Real& result) {
  f64 value = function(x.value), error = spread(function, x, value);
  result = estimated(value, error);
  return (is_finite(value) && is_finite(error)) || is_nan(x.value);
}

template <class Function> bool transcend(Function function, Real x, Real y, Real& result) {
  f64 value = function(x.value, y.value);
  f64 error = spread([&](f64 near) { return function(near, y.value); }, x, value) +
              spread([&](f64 near) { return function(x.value, near); }, y, value);
  result = estimated(value, error);
  return is_finite(value) && is_finite(error);
}

// Templates, so that only the functions in use are compiled.
#define TRANSCENDENTAL(name)                                                     \
  template <class... Operands> bool math_##name(Operands&&... operands) {        \
    return transcend([](auto... x) { return LIBM(name)(x...); }, operands...);   \
  }

TRANSCENDENTAL(acos) TRANSCENDENTAL(acosh) TRANSCENDENTAL(asin) TRANSCENDENTAL(asinh)
TRANSCENDENTAL(atan) TRANSCENDENTAL(atan2) TRANSCENDENTAL(atanh) TRANSCENDENTAL(cbrt)
TRANSCENDENTAL(cos) TRANSCENDENTAL(cosh) TRANSCENDENTAL(erf) TRANSCENDENTAL(exp)
TRANSCENDENTAL(exp2) TRANSCENDENTAL(expm1) TRANSCENDENTAL(hypot) TRANSCENDENTAL(log)
TRANSCENDENTAL(log10) TRANSCENDENTAL(log1p) TRANSCENDENTAL(log2) TRANSCENDENTAL(sin)
TRANSCENDENTAL(sinh) TRANSCENDENTAL(tan) TRANSCENDENTAL(tanh)

#undef TRANSCENDENTAL

inline bool math_sqrt(f64 x, f64& result) { return result = LIBM(sqrt)(x), !(x < 0); }

inline bool math_sqrt(Real x, Real& result) {
  f64 value = LIBM(sqrt)(x.value);
  result = rounded(value, x.error == 0 ? 0 : x.error / value);
  return !(lower_bound(x) < 0);
}

inline bool math_floor(f64 x, i64& result) { return convert(LIBM(floor)(x), result); }
inline bool math_ceil(f64 x, i64& result) { return convert(LIBM(ceil)(x), result); }
inline bool math_trunc(f64 x, i64& result) { return convert(x, result); }
inline bool round_to_whole(f64 x, f64& result) { return result = LIBM(rint)(x), true; }
inline bool round_to_int(f64 x, i64& result) { return convert(LIBM(rint)(x), result); }

inline bool sign_of(f64 x, f64& result) {
  return result = LIBM(copysign)(1.0, x), !is_nan(x);  // devices differ in the sign of a NaN
}

// A step of fsum(), for as long as two floats hold the exact sum.
inline bool add_without_loss(CompensatedSum total, Real term, CompensatedSum& result) {
  result = add_to_sum({total.sum, 0, total.error}, term);
  CompensatedSum lost = add_to_sum({total.lost, 0, 0}, {result.lost, 0});
  return result.lost = lost.sum, lost.lost == 0 && is_finite(result.sum + lost.sum);
}

// A step of hypot() or dist(), for a coordinate whose square is far from the limits of a float.
inline bool add_square(CompensatedSum total, Real x, CompensatedSum& result) {
  Real square;
  multiply(x, x, square);
  result = add_to_sum(total, square);
  return x.value == 0 || (square.value > 1e-290 && square.value < 1e290);
}

inline bool math_norm(CompensatedSum squares, Real& result) {
  return transcend([](f64 x) { return LIBM(sqrt)(x); }, finish_sum(squares), result);
}

inline bool math_fmod(f64 x, f64 y, f64& result) {
  return result = LIBM(fmod)(x, y), !is_nan(result);
}

inline bool math_gcd(i64 a, i64 b, i64& result) {
  u64 x = magnitude(a), y = magnitude(b);
  while (y) { u64 rest = x % y; x = y, y = rest; }
  return convert(x, result);
}

inline bool math_lcm(i64 a, i64 b, i64& result) {
  if (!a || !b) return result = 0, true;
  return math_gcd(a, b, result) && multiply(a / result, b, result) && absolute(result, result);
}

inline bool math_factorial(i64 n, i64& result) {
  if (n < 0 || n > 20) return false;
  for (result = 1; n > 1; --n) result *= n;
  return true;
}

inline bool math_comb(i64 n, i64 k, i64& result) {
  if (n < 0 || k < 0) return false;
  result = k <= n;
  for (i64 i = 0; i < lesser(k, n - k); ++i) {  // It overflows within 34 turns.
    if (!multiply(result, n - i, result)) return false;
    result /= i + 1;
  }
  return true;
}

inline bool math_isqrt(i64 x, i64& result) {
  if (x < 0) return false;
  u64 root = LIBM(sqrt)((f64)x);  // off by at most one
  return result = root - (root * root > (u64)x) + ((root + 1) * (root + 1) <= (u64)x), true;
}

}  // namespace py
