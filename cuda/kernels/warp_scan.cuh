// Sums across a warp. All lanes call.
#pragma once
#include "kernels/warp_lanes.cuh"

template <class T> T warp_inclusive_sum(T value) {
#pragma unroll
  for (int distance = 1; distance < WARP; distance *= 2) {
    T lower = __shfl_up_sync(ALL_LANES, value, distance);
    if (lane_index() >= distance) value += lower;
  }
  return value;
}

template <class T> struct Sums {
  T before;  // Over the lower threads.
  T total;
};

template <class T> Sums<T> warp_scan(T value) {
  T inclusive = warp_inclusive_sum(value);
  return {inclusive - value, __shfl_sync(ALL_LANES, inclusive, WARP - 1)};
}
