// The lanes that happen to be at one place together, in code where a warp's lanes part ways.
//
// Lanes that leave a loop with atomics in it at different times do not meet again by themselves,
// and then each runs all that follows alone. Every lane that made an ActiveLanes makes its calls.
#pragma once
#include "kernels/kernel.cuh"

#if ON_GPU

#include "kernels/warp_lanes.cuh"

class ActiveLanes {
  u32 mask_ = __activemask();

 public:
  u32 count() const { return __popc(mask_); }
  u32 rank() const { return __popc(mask_ & lower_lanes()); }
  bool any(bool vote) const { return __any_sync(mask_, vote); }
  u32 from_first(u32 value) const { return __shfl_sync(mask_, value, __ffs(mask_) - 1); }
};

#else

inline u32 lane_index() { return 0; }
inline void __syncwarp() {}

struct ActiveLanes {
  u32 count() const { return 1; }
  u32 rank() const { return 0; }
  bool any(bool vote) const { return vote; }
  u32 from_first(u32 value) const { return value; }
};

#endif
