// What the reduce by buckets must know before it sorts: the totals of the leading digits of the
// keys' hashes, and about how many keys there are.
#pragma once
#include "kernels/block_histogram.cuh"
#include "kernels/keys.cuh"

constexpr int most_digits = 3, most_digit_bits = 8, sketch_bits = 10;

struct Survey {
  u64 totals[2][most_digits << most_digit_bits];  // For reduced rows, and for pairs.
  u32 sketch[1 << sketch_bits];  // HyperLogLog's registers (Flajolet et al., 2007), for both.
};

struct Digits {
  u32 count, bits;
};

// Lives in shared memory. All threads call `clear` and `add_to`, which hold the barriers.
class BlockSurvey {
 public:
  void clear(Digits digits) {
    for (u32 i = threadIdx.x; i < 1 << sketch_bits; i += blockDim.x) sketch_[i] = 0;
    histogram_.clear(digits.count << most_digit_bits);
  }

  void add(u64 hash, Digits digits) {
    count(hash, digits, 1);
    u32* seen = sketch_ + (hash >> 32 & ((1 << sketch_bits) - 1));
    u32 rank = leading_zeros(hash << 32 | 1ull << 31) + 1;
    if (rank > *(volatile u32*)seen) atomicMax(seen, rank);
  }

  // Takes a row out of the totals again. Its key stays in the sketch.
  void withdraw(u64 hash, Digits digits) { count(hash, digits, ~0u); }

  void add_to(Survey* survey, bool are_pairs, Digits digits) const {
    histogram_.add_to(survey->totals[are_pairs], digits.count << most_digit_bits);
    for (u32 i = threadIdx.x; i < 1 << sketch_bits; i += blockDim.x)
      if (sketch_[i] > survey->sketch[i]) atomicMax(survey->sketch + i, sketch_[i]);
  }

 private:
  void count(u64 hash, Digits digits, u32 amount) {
    u32 leading = hash >> 32;
#pragma unroll
    for (u32 digit = 0; digit < most_digits; ++digit, leading <<= digits.bits)
      if (digit < digits.count)
        histogram_.count(digit << most_digit_bits | leading >> (32 - digits.bits), amount);
  }

  BlockHistogram<(most_digits << most_digit_bits), 1> histogram_;
  u32 sketch_[1 << sketch_bits];
};
