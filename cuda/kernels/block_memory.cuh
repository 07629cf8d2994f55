// A block's dynamic shared memory: as many bytes as the launch asked for, aligned to 16.
#pragma once
#include "kernels/kernel.cuh"

#ifdef GPUMR_EMULATED

inline u8* dynamic_shared() { return emulator::current.dynamic_shared; }

#else

inline u8* dynamic_shared() {
  extern __shared__ __align__(16) u8 dynamic_bytes[];
  return dynamic_bytes;
}

#endif
