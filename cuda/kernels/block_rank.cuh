// Where each item of a tile goes when the tile is ordered stably by a digit. Items are in the order
// of their warps, then of the calls to `place`, then of lanes.
#pragma once
#include "kernels/warp_lanes.cuh"

// Lives in shared memory. The steps come in this order, with a barrier after all but `total`.
template <int THREADS, int BITS> struct BlockRank {
  static constexpr int WARPS = THREADS / WARP, DIGITS = 1 << BITS;

  // First a warp's count of a digit, then the place of its next item with that digit.
  u32 counters[WARPS][DIGITS];

  // All threads call.
  void clear() {
#pragma unroll
    for (int i = 0; i < DIGITS / WARP; ++i) counters[warp_index()][i * WARP + lane_index()] = 0;
  }

  // Once for each item.
  void count(u32 digit) { atomicAdd(&counters[warp_index()][digit], 1u); }

  u32 total(u32 digit) const {
    u32 sum = 0;
#pragma unroll
    for (int warp = 0; warp < WARPS; ++warp) sum += counters[warp][digit];
    return sum;
  }

  // Once for each digit, with the total of the lower ones.
  void start_at(u32 digit, u32 place) {
#pragma unroll
    for (int warp = 0; warp < WARPS; ++warp) {
      u32 count = counters[warp][digit];
      counters[warp][digit] = place;
      place += count;
    }
  }

  // Once for each item, by all lanes together.
  u32 place(u32 digit) {
    u32 peers = warp_match<BITS>(digit);
    u32& next = counters[warp_index()][digit];
    u32 mine = next + __popc(peers & lower_lanes());
    __syncwarp();  // All peers have read what the last of them overwrites.
    if (!(peers & higher_lanes())) next = mine + 1;
    __syncwarp();
    return mine;
  }

  // The place after a digit's last item.
  u32 end(u32 digit) const { return counters[WARPS - 1][digit]; }
};
