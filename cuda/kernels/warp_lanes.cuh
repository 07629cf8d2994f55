// A thread's place in its warp, and which lanes agree with it.
#pragma once
#include "kernels/kernel.cuh"

constexpr int WARP = 32;
constexpr u32 ALL_LANES = ~0u;

inline u32 lane_index() { return threadIdx.x % WARP; }
inline u32 warp_index() { return threadIdx.x / WARP; }
inline u32 lower_lanes() { return (1u << lane_index()) - 1; }

// The lanes whose `value` has the same `bit` as the caller's. All lanes call.
inline u32 warp_match_bit(u32 value, u32 bit) {
#ifdef GPUMR_EMULATED
  return __match_any_sync(ALL_LANES, value & bit);
#else
  // From C++ the compiler tests each bit twice. From this it sets all predicates at once.
  u32 lanes;
  asm volatile(
      "{ .reg .pred set; and.b32 %0, %1, %2; setp.ne.u32 set, %0, 0;"
      "  vote.sync.ballot.b32 %0, set, 0xffffffff; @!set not.b32 %0, %0; }"
      : "=r"(lanes) : "r"(value), "r"(bit));
  return lanes;
#endif
}

// The lanes whose `value` has the same low BITS as the caller's. All lanes call.
// __match_any_sync takes a step for each distinct value; this costs the same on any data.
template <int BITS> u32 warp_match(u32 value) {
  u32 lanes = ALL_LANES;
#pragma unroll
  for (int bit = 0; bit < BITS; ++bit) lanes &= warp_match_bit(value, 1u << bit);
  return lanes;
}
