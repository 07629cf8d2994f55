// Counts that a block gathers in shared memory and adds to global ones.
#pragma once
#include "kernels/kernel.cuh"

// Lives in shared memory. Lanes use different COPIES of a bin, which lie in different banks.
// All threads call `clear` and `add_to`, which hold the barriers that `count` needs.
template <int BINS, int COPIES> struct BlockHistogram {
  u32 counters[BINS * COPIES];

  void clear(u32 bins) {
    for (u32 i = threadIdx.x; i < bins * COPIES; i += blockDim.x) counters[i] = 0;
    __syncthreads();
  }

  void count(u32 bin, u32 amount = 1) {
    atomicAdd(&counters[bin * COPIES + threadIdx.x % COPIES], amount);
  }

  void add_to(u64* totals, u32 bins) const {
    __syncthreads();
    for (u32 bin = threadIdx.x; bin < bins; bin += blockDim.x) {
      u64 sum = 0;
      for (u32 i = 0; i < COPIES; ++i) sum += counters[bin * COPIES + (bin + i) % COPIES];
      if (sum) atomicAdd(&totals[bin], sum);
    }
  }
};
