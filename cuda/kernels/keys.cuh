// Hashing and comparing the keys at the start of rows, as a Python dict would tell them apart.
#pragma once
#include "kernels/rows.cuh"

#ifndef HASH_BITS  // The tests ask for few, so that keys collide.
#define HASH_BITS 64
#endif

// Bit i of a mask says that word i begins a string, or is a float.
struct KeyShape {
  i64 width;
  u64 strings, floats;

  bool is_float(int word) const { return floats >> word & 1; }
  bool is_position(const u64* key, int word) const {
    return word && strings >> (word - 1) & 1 && is_long(key[word - 1]);
  }

  // All zeros are one key, and so are all NaNs.
  u64 canonical(const u64* key, int word) const {
    if (!is_float(word)) return key[word];
    f64 number = from_bits(key[word]);
    return number != number ? ~0ull : number == 0 ? 0 : key[word];
  }
};

inline u64 mix(u64 hash, u64 word) {
  hash = (hash ^ word) * 0x9e3779b97f4a7c15ull;
  return hash ^ hash >> 32;
}

// The high bits of the result are the good ones.
inline u64 hash_key(const KeyShape& shape, const u64* key, const u8* heap) {
  u64 hash = 0;
  for (int word = 0; word < shape.width; ++word) {
    if (shape.is_position(key, word)) {
      Bytes text(heap + key[word], (i32)key[word - 1]);
      for (i64 at = 4; at < text.size; at += 8) hash = mix(hash, text.word(at));
    } else {
      hash = mix(hash, shape.canonical(key, word));
    }
  }
  return hash * 0xd6e8feb86659fd93ull & ~0ull << (64 - HASH_BITS);
}

inline bool same_key(const KeyShape& shape, const u64* a, const u64* b, const u8* heap) {
  for (int word = 0; word < shape.width; ++word) {
    if (shape.is_position(a, word)) {
      i32 size = (i32)a[word - 1];
      if (!equal(Bytes(heap + a[word], size), Bytes(heap + b[word], size))) return false;
    } else if (shape.canonical(a, word) != shape.canonical(b, word)) {
      return false;
    }
  }
  return true;
}
