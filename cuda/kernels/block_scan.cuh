// Sums across a block of whole warps.
#pragma once
#include "kernels/warp_scan.cuh"

// Lives in shared memory. All threads call, and a barrier must come between two uses.
template <class T, int THREADS> struct BlockScan {
  static_assert(THREADS % WARP == 0);
  T warp_totals[THREADS / WARP];

  Sums<T> over_threads(T value) {
    Sums<T> lanes = warp_scan(value), warps = over_warps(lanes.total);
    return {warps.before + lanes.before, warps.total};
  }

  // `value` is the same in all lanes, and counts once for each warp.
  Sums<T> over_warps(T value) {
    if (lane_index() == 0) warp_totals[warp_index()] = value;
    __syncthreads();
    Sums<T> warps = warp_scan(lane_index() < THREADS / WARP ? warp_totals[lane_index()] : T(0));
    return {__shfl_sync(ALL_LANES, warps.before, warp_index()), warps.total};
  }
};
