// Hashing and comparing the keys at the start of rows, as a Python dict would tell them apart.
#pragma once
#include "kernels/rows.cuh"

// Bit i of a mask says that word i begins a string, or is a float.
struct KeyShape {
  int width;
  u64 strings, floats;

  bool is_position(const u64* key, int word) const {
    return word && strings >> (word - 1) & 1 && is_long(key[word - 1]);
  }

  // All zeros are one key, and so are all NaNs. Equal strings may lie at different positions.
  u64 canonical(const u64* key, int word) const {
    if (!(floats >> word & 1)) return is_position(key, word) ? 0 : key[word];
    f64 number = from_bits(key[word]);
    return number != number ? ~0ull : number == 0 ? 0 : key[word];
  }
};

inline u64 hash_key(KeyShape shape, const u64* key) {
  u64 hash = 0;
#pragma unroll
  for (int word = 0; word < shape.width; ++word) hash = mix(hash, shape.canonical(key, word));
  return sealed(hash);
}

// The keys' long strings must be as a HeapWriter leaves them: aligned, and padded with zeros.
inline bool same_key(KeyShape shape, const u64* a, const u64* b, const u8* heap) {
  bool same = true;
#pragma unroll
  for (int word = 0; word < shape.width; ++word)
    same &= shape.canonical(a, word) == shape.canonical(b, word);
#pragma unroll
  for (int word = 1; word < shape.width; ++word) {
    if (!same || !shape.is_position(a, word)) continue;
    const u64 *x = (const u64*)(heap + a[word]), *y = (const u64*)(heap + b[word]);
    for (u32 i = 0; i < ceil_div((u32)a[word - 1], 8u); ++i) same &= x[i] == y[i];
  }
  return same;
}
