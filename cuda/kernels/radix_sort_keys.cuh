// Keys are moved as plain bits. `ordinal` gives an unsigned integer that orders them as NumPy does.
#pragma once
#include "semantics/base.cuh"

template <class T> constexpr T SIGN_BIT = T(1) << (8 * sizeof(T) - 1);

template <class T> struct UnsignedOrder {
  using Key = T;
  static T ordinal(T key) { return key; }
};

template <class T> struct SignedOrder {
  using Key = T;
  static T ordinal(T key) { return key ^ SIGN_BIT<T>; }
};

// The two zeros are equal, and so are all NaNs, which come last.
template <class T> struct FloatOrder {
  using Key = T;
  static constexpr int FRACTION_BITS = sizeof(T) == 2 ? 10 : sizeof(T) == 4 ? 23 : 52;
  static constexpr T INFINITE = SIGN_BIT<T> - (T(1) << FRACTION_BITS);

  static T ordinal(T key) {
    T magnitude = key & (SIGN_BIT<T> - 1);
    if (magnitude > INFINITE) return T(-1);
    return key & SIGN_BIT<T> ? SIGN_BIT<T> - magnitude : key | SIGN_BIT<T>;
  }
};
