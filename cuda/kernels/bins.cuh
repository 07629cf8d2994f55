// Which bin a key belongs to. It must agree with dask_gpumr/columns/bins.py, which does the same
// for Python objects, so it builds on CPython's hash of a number: its value modulo 2**61 - 1.
#pragma once
#include "kernels/kernel.cuh"
#include "kernels/keys.cuh"

constexpr int bin_bits = 16;
constexpr u64 modulus = (1ull << 61) - 1;

inline u64 residue(u64 number) {
  number = (number & modulus) + (number >> 61);
  return number >= modulus ? number - modulus : number;
}

// A residue times 2**power, for a power from 0 to 60.
inline u64 doubled(u64 number, int power) {
  return (number << power & modulus) | number >> (61 - power);
}

inline i64 with_sign(u64 magnitude, bool is_negative) {
  return !is_negative ? magnitude : magnitude == 1 ? -2 : -magnitude;
}

inline i64 hash_of_int(i64 number) {
  return with_sign(residue(number < 0 ? -(u64)number : number), number < 0);
}

inline i64 hash_of_float(u64 bits) {
  int exponent = bits >> 52 & 2047;
  u64 fraction = bits & ((1ull << 52) - 1);
  if (exponent == 2047) return fraction ? 0 : with_sign(314159, bits >> 63);
  int power = greater(exponent, 1) - 1075 + 18 * 61;  // 2**61 is 1 here.
  return with_sign(doubled(fraction | (u64)(exponent > 0) << 52, power % 61), bits >> 63);
}

// Of the little-endian number that the bytes spell.
inline i64 hash_of_bytes(const Bytes& bytes) {
  u64 hash = 0;
  for (i32 word = ceil_div<u32>(bytes.size, 8) - 1; word >= 0; --word)
    hash = residue(doubled(hash, 3) + residue(bytes.word(8 * word)));
  return hash;
}

// A union counts as its case alone. A word within one has an owner: the word of the innermost tag,
// and the case that the word belongs to. For any other word, `tag` is -1.
struct Owner {
  i64 tag, index;
};

// Bit i of `tags` says that word i is a union's tag. Without any, `owners` is not read.
KERNEL find_bins(i64 count, const u64* rows, i64 width, const u8* heap, i64 key_width, u64 strings,
                 u64 floats, u64 tags, const Owner* owners, u32* bins) {
  for (i64 i : each(count)) {
    const u64* key = rows + i * width;
    u64 hash = 0, used = 0;
    for (int word = 0; word < key_width; ++word) {
      Owner owner = tags ? owners[word] : Owner{-1, 0};
      if (owner.tag >= 0 && !(used >> owner.tag & 1 && key[owner.tag] == owner.index)) continue;
      used |= 1ull << word;
      if (tags >> word & 1) continue;
      i64 field = strings >> word & 1  ? hash_of_bytes(loaded<Bytes>(key + word++, heap))
                  : floats >> word & 1 ? hash_of_float(key[word])
                                       : hash_of_int(key[word]);
      hash = ((hash ^ hash >> 32) + field) * 0x9fb21c651e98df25ull;
    }
    bins[i] = (hash ^ hash >> 32) * 0xc2b2ae3d27d4eb4full >> (64 - bin_bits);
  }
}

KERNEL narrow_bins(i64 count, const u32* bins, u16* narrow) {
  for (i64 i : each(count)) narrow[i] = bins[i];
}
