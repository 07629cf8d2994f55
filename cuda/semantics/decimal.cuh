// The decimal digits of a float. `fives` is lookup_tables.powers_of_five().
#pragma once
#include "semantics/number.cuh"

namespace py {

// mantissa * 2**exponent.
struct Binary { u64 mantissa; i32 exponent; };
// digits * 10**exponent, unless that was out of reach.
struct Decimal { u64 digits; i32 exponent; bool is_valid; };

// The magnitude of a finite float.
inline Binary binary_of(f64 x) {
  i32 biased = to_bits(x) >> 52 & 0x7ff;
  return {(to_bits(x) & ~0ull >> 12) | (u64)(biased > 0) << 52, greater(biased, 1) - 1075};
}

// x * 10**tens, rounded to odd: the whole part, with its last bit set if there is a fraction. That
// keeps its order against every even number. 0 if it is too large, or in doubt. x > 0.
NOINLINE inline u64 scaled_to_odd(Binary x, i32 tens, const u64* fives) {
  if (tens < -342 || tens > 308) return 0;
  i32 zeros = leading_zeros(x.mantissa), shift = zeros - 1 - x.exponent - (217706 * tens >> 16);
  if (shift < 0 || shift > 63) return shift > 0;
  const u64* five = fives + 2 * (tens + 342);
  u64 top = x.mantissa << zeros, carried = multiply_high(top, five[1]);
  u64 low = top * five[0] + carried, high = multiply_high(top, five[0]) + (low < carried);
  u64 whole = high >> shift, fraction = high << 1 << (63 - shift) | low >> shift;
  // The product is off by less than 8 in the last place of the fraction.
  if (fraction + 8 >= 16) return whole | 1;
  u64 rest = x.mantissa;
  i32 owed = -tens;
  for (; owed > 0 && rest % 5 == 0; --owed) rest /= 5;
  bool is_whole = owed <= 0 && trailing_zeros(x.mantissa) + x.exponent + tens >= 0;
  return is_whole ? whole + (fraction >> 63) : 0;
}

inline u64 quarters_of(Binary x, i32 tens, const u64* fives) {
  return scaled_to_odd({x.mantissa, x.exponent + 2}, tens, fives);
}

// Half to even.
inline Decimal nearest_decimal(u64 quarters, i32 exponent) {
  return {(quarters + 1 + (quarters >> 2 & 1)) >> 2, exponent, quarters != 0};
}

// Rounded to `places` after the point.
inline Decimal fixed_decimal(Binary x, i32 places, const u64* fives) {
  i32 needed = -lesser(x.exponent + trailing_zeros(x.mantissa), 0);  // Further ones are zeros.
  places = lesser(places, needed);
  return nearest_decimal(quarters_of(x, places, fives), -places);
}

// Rounded to `count` digits.
inline Decimal significant_decimal(Binary x, i32 count, const u64* fives) {
  if (count > 18) return {};
  i32 places = count - 1 - ((x.exponent + 63 - leading_zeros(x.mantissa)) * 1262611 >> 22);
  u64 quarters = quarters_of(x, places, fives);
  if (quarters >> 2 >= (u64)power_of_ten(count)) quarters = quarters_of(x, --places, fives);
  return nearest_decimal(quarters, -places);
}

// The fewest digits that read back as x, and the nearest such, by Giulietti's method ("The
// Schubfach way to render doubles"). It scales x so that its neighbours' midpoints are 1 to 10
// apart: then at most one multiple of 10 lies between them, and at least one whole number.
inline Decimal shortest_decimal(Binary x, const u64* fives) {
  bool is_lopsided = x.mantissa == 1ull << 52, is_odd = x.mantissa & 1;
  i32 exponent = (x.exponent * 1262611 - is_lopsided * 524031) >> 22;
  u64 low = scaled_to_odd({4 * x.mantissa - 2 + is_lopsided, x.exponent}, -exponent, fives);
  u64 high = scaled_to_odd({4 * x.mantissa + 2, x.exponent}, -exponent, fives);
  u64 quarters = quarters_of(x, -exponent, fives);
  if (!low || !high || !quarters) return {};
  for (u64 unit = 10; unit; unit /= 10) {
    u64 below = unit == 10 ? quarters / 40 * 10 : quarters / 4;
    bool fits_below = low + is_odd <= 4 * below, fits_above = 4 * (below + unit) + is_odd <= high;
    if (fits_below != fits_above) return {below + unit * fits_above, exponent, true};
  }
  return nearest_decimal(quarters, exponent);
}

}  // namespace py
