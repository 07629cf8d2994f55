// Text whose code units have two bytes.
#pragma once
#include "semantics/base.cuh"

// 1 if it is little-endian, and 0 for any other text.
using Wide = i64;
constexpr Wide big_endian = 2;

// `at` is even.
inline u32 unit_at(const u8* at, Wide wide) {
  u32 unit = *(const u16*)at;
  return wide == big_endian ? (u16)(unit << 8 | unit >> 8) : unit;
}
