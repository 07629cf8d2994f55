// A thread's place in its warp, and which lanes agree with it.
#pragma once
#include "kernels/kernel.cuh"

constexpr int WARP = 32;
constexpr u32 ALL_LANES = ~0u;

inline u32 lane_index() { return threadIdx.x % WARP; }
inline u32 warp_index() { return threadIdx.x / WARP; }
inline u32 lower_lanes() { return (1u << lane_index()) - 1; }
inline u32 higher_lanes() { return ~1u << lane_index(); }

// The lanes whose `value` is the caller's, where all values are below 2**BITS. All lanes call.
// __match_any_sync takes a step for each distinct value; a vote on each bit is faster.
template <int BITS> u32 warp_match(u32 value) {
#ifdef GPUMR_EMULATED
  return __match_any_sync(ALL_LANES, value);
#else
  // From this PTX, unlike from C++, one instruction turns several bits into predicates. The opaque
  // shift keeps that to four: with seven, ptxas can run out of predicates and fail (C7600).
  u32 same = ALL_LANES;
#pragma unroll
  for (int bit = 0; bit < BITS; ++bit) {
    if (bit && bit % 4 == 0) asm volatile("shr.u32 %0, %0, 4;" : "+r"(value));
    u32 lanes;
    asm volatile(
        "{ .reg .pred set; and.b32 %0, %1, %2; setp.ne.u32 set, %0, 0;"
        "  vote.sync.ballot.b32 %0, set, 0xffffffff; @!set mad.lo.s32 %0, %0, -1, -1; }"
        : "=r"(lanes) : "r"(value), "r"(1u << bit % 4));
    same &= lanes;
  }
  return same;
#endif
}
