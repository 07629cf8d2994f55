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
inline bool round_to_int(f64 x, i64& result) { return convert(LIBM(rint)(x), result); }

inline bool math_copysign(f64 x, f64 y, f64& result) {
  return result = LIBM(copysign)(x, y), !is_nan(y);  // devices differ in the sign of a NaN
}

inline bool math_fmod(f64 x, f64 y, f64& result) {
  return result = LIBM(fmod)(x, y), !is_nan(result);
}

inline bool math_gcd(i64 a, i64 b, i64& result) {
  u64 x = magnitude(a), y = magnitude(b);
  while (y) { u64 rest = x % y; x = y, y = rest; }
  return convert(x, result);
}

inline bool math_isqrt(i64 x, i64& result) {
  if (x < 0) return false;
  u64 root = LIBM(sqrt)((f64)x);  // off by at most one
  return result = root - (root * root > (u64)x) + ((root + 1) * (root + 1) <= (u64)x), true;
}

}  // namespace py
