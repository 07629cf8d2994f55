// Floats that came through a transcendental function or a power, whose last places depend on the
// libm. Each carries a bound on its distance from CPython's value, so that a comparison or a
// rounding that hangs on those places can give up. Where nothing reads the bound, the C++ compiler
// drops its arithmetic.
#pragma once
#include "semantics/number.cuh"

namespace py {

template <class F> struct Inexact {
  F value;
  f64 error;  // 0 for a value that is CPython's; NaN, like infinity, settles nothing
};

// At least one unit in the last place.
template <class F> f64 last_place(F x) {
  return LIBM(fabs)((f64)x) * (sizeof(F) == 8 ? 0x1p-52 : 0x1p-23);
}

// The result of one IEEE operation, which can round differently only if its operands differ.
template <class F> Inexact<F> rounded(F value, f64 error) {
  return {value, error == 0 ? 0 : error + last_place(value)};
}

// The result of a libm function.
template <class F> Inexact<F> estimated(F value, f64 error) {
  return {value, error + 8 * last_place(value)};
}

template <class F> F value_of(Inexact<F> x) { return x.value; }
template <class F> F lower_bound(Inexact<F> x) { return x.value - x.error; }
template <class F> F upper_bound(Inexact<F> x) { return x.value + x.error; }

// Whether CPython's a and b compare as these values do.
template <class F> bool is_settled(Inexact<F> a, Inexact<F> b) {
  f64 error = a.error + b.error;
  return error == 0 || LIBM(fabs)((f64)a.value - b.value) > error;
}

template <class From, class F> bool convert(From x, Inexact<F>& result) {
  return result.error = 0, convert(x, result.value);
}

template <class From, class F> bool convert(Inexact<From> x, Inexact<F>& result) {
  F value;
  return convert(x.value, value) && (result = rounded(value, x.error), true);
}

template <class F> bool add(Inexact<F> a, Inexact<F> b, Inexact<F>& result) {
  return result = rounded<F>(a.value + b.value, a.error + b.error), true;
}

template <class F> bool subtract(Inexact<F> a, Inexact<F> b, Inexact<F>& result) {
  return result = rounded<F>(a.value - b.value, a.error + b.error), true;
}

template <class F> bool multiply(Inexact<F> a, Inexact<F> b, Inexact<F>& result) {
  f64 error = a.error * (LIBM(fabs)((f64)b.value) + b.error) + b.error * LIBM(fabs)((f64)a.value);
  return result = rounded<F>(a.value * b.value, error), true;
}

template <class F> bool divide(Inexact<F> a, Inexact<F> b, Inexact<F>& result) {
  F value = a.value / b.value;
  f64 least = LIBM(fabs)((f64)b.value) - b.error;
  result = rounded(value, (a.error + b.error * LIBM(fabs)((f64)value)) / least);
  return least > 0;
}

template <class F> bool divmod(Inexact<F> a, Inexact<F> b, Inexact<F>& quotient, Inexact<F>& rest) {
  F whole, left;
  if (!divmod(a.value, b.value, whole, left)) return false;
  f64 error = a.error + b.error * LIBM(fabs)((f64)whole);
  quotient = {whole, 0}, rest = rounded(left, error);
  return error == 0 || (is_settled(rest, {0, 0}) && is_settled(rest, b));
}

template <class F> bool negate(Inexact<F> x, Inexact<F>& result) {
  return result = {-x.value, x.error}, true;
}

template <class F> bool absolute(Inexact<F> x, Inexact<F>& result) {
  return result.error = x.error, absolute(x.value, result.value);
}

// How far `function` moves from `value` over x's range; NaN if the range leaves its domain.
template <class F, class Function> f64 spread(Function function, Inexact<F> x, f64 value) {
  if (x.error == 0) return 0;
  f64 moved = LIBM(fabs)(function(x.value - x.error) - value);
  return moved + LIBM(fabs)(function(x.value + x.error) - value);
}

template <class F> bool power(Inexact<F> base, Inexact<F> exponent, Inexact<F>& result) {
  f64 x = base.value, y = exponent.value;
  // The two common exponents need no libm, and every libm returns an exact result as it is.
  auto raise = [](f64 x, f64 y) {
    return y == 2 ? x * x : y == 0.5 && x > 0 ? LIBM(sqrt)(x) : LIBM(pow)(x, y);
  };
  F value = raise(x, y);
  f64 error = spread([&](f64 near) { return raise(near, y); }, base, value) +
              spread([&](f64 near) { return raise(x, near); }, exponent, value);
  bool exact = y == 2 ? LIBM(fma)(x, x, -(f64)value) == 0
                      : y == 0.5 && LIBM(fma)((f64)value, (f64)value, -x) == 0;
  result = exact && error == 0 ? Inexact<F>{value, 0} : estimated(value, error);
  return (is_finite(value) && is_finite(error)) || (is_nan(x) && is_nan(value));
}

// sum() of floats from Python 3.12 on, which is Neumaier's.
struct CompensatedSum { f64 sum, lost, error; };

inline CompensatedSum start_sum(Inexact<f64> x) { return {x.value, 0, x.error}; }

inline CompensatedSum add_to_sum(CompensatedSum total, Inexact<f64> term) {
  f64 x = term.value, sum = total.sum + x;
  f64 lost = LIBM(fabs)(total.sum) >= LIBM(fabs)(x) ? (total.sum - sum) + x : (x - sum) + total.sum;
  return {sum, total.lost + lost, total.error + term.error};
}

inline CompensatedSum add_uncompensated(CompensatedSum total, Inexact<f64> term) {
  Inexact<f64> sum = rounded(total.sum + term.value, total.error + term.error);
  return {sum.value, total.lost, sum.error};
}

inline Inexact<f64> finish_sum(CompensatedSum total) {
  bool mend = total.lost != 0 && is_finite(total.lost);
  return rounded(mend ? total.sum + total.lost : total.sum, total.error);
}

}  // namespace py
