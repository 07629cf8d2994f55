// CUDA's built-ins for the host compiler, which reads this before every kernel source.
#pragma once
#include <time.h>
#include "scheduler.h"

#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))

// A module has no other thread-local variables, so the scheduler finds all of its shared memory in
// one segment, and keeps a copy of that for each block.
#define __shared__ static thread_local

#define threadIdx (emulator::current.thread)
#define blockIdx (emulator::current.block)
#define blockDim (emulator::current.threads)
#define gridDim (emulator::current.blocks)

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __ffs(unsigned x) { return __builtin_ffs(x); }
inline int __clz(unsigned x) { return x ? __builtin_clz(x) : 32; }

// A loop that waits for another thread must call one of these, or an atomic.
inline void __threadfence() { emulator::yield(); }
inline void __threadfence_block() { emulator::yield(); }
inline void __nanosleep(unsigned) { emulator::yield(); }

inline int __syncthreads_count(int vote, int line = __builtin_LINE()) {
  return emulator::block_barrier(line, vote);
}
inline int __syncthreads_or(int vote, int line = __builtin_LINE()) {
  return emulator::block_barrier(line, vote) > 0;
}
inline void __syncthreads(int line = __builtin_LINE()) { emulator::block_barrier(line, false); }

namespace emulator {

inline unsigned lane() { return threadIdx.x % 32; }

template <class T> Word to_word(T value) {
  static_assert(sizeof(T) <= sizeof(Word));
  Word word = 0;
  __builtin_memcpy(&word, &value, sizeof(T));
  return word;
}

// Reading a lane that takes no part gives garbage, as on a GPU.
template <class T> T shuffle(unsigned mask, T value, unsigned source) {
  const Exchange& all = warp_exchange(mask, to_word(value));
  Word word = all.lanes >> source & 1 ? all.values[source] : 0xA5A5A5A5A5A5A5A5;
  __builtin_memcpy(&value, &word, sizeof(T));
  return value;
}

inline unsigned lanes_with(const Exchange& all, Word value) {
  unsigned lanes = 0;
  for (int lane = 0; lane < 32; ++lane) lanes |= unsigned(all.values[lane] == value) << lane;
  return lanes & all.lanes;
}

template <class T, class Update> T atomic(T* at, Update update) {
  yield();
  T old = *at;
  *at = update(old);
  yield();
  return old;
}

}  // namespace emulator

// Lanes never run in step here.
inline unsigned __activemask() { return 1u << emulator::lane(); }
inline void __syncwarp(unsigned mask = ~0u) { emulator::warp_exchange(mask, 0); }

inline unsigned __ballot_sync(unsigned mask, int vote) {
  return emulator::lanes_with(emulator::warp_exchange(mask, vote != 0), 1);
}
inline int __any_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote) != 0; }
inline int __all_sync(unsigned mask, int vote) { return __ballot_sync(mask, !vote) == 0; }

template <class T> unsigned __match_any_sync(unsigned mask, T value) {
  emulator::Word word = emulator::to_word(value);
  return emulator::lanes_with(emulator::warp_exchange(mask, word), word);
}

template <class T> T __shfl_sync(unsigned mask, T value, int source) {
  return emulator::shuffle(mask, value, source & 31);
}
template <class T> T __shfl_xor_sync(unsigned mask, T value, int flip) {
  return emulator::shuffle(mask, value, (emulator::lane() ^ flip) & 31);
}
template <class T> T __shfl_up_sync(unsigned mask, T value, unsigned distance) {
  unsigned lane = emulator::lane();
  return emulator::shuffle(mask, value, lane >= distance ? lane - distance : lane);
}
template <class T> T __shfl_down_sync(unsigned mask, T value, unsigned distance) {
  unsigned lane = emulator::lane();
  return emulator::shuffle(mask, value, lane + distance < 32 ? lane + distance : lane);
}

// Only the overloads that CUDA has, so that what compiles here compiles there.
#define ATOMIC(name, T, updated) \
  inline T name(T* at, T value) { return emulator::atomic(at, [=](T old) { return updated; }); }
#define ORDERED_ATOMICS(T)                          \
  ATOMIC(atomicMin, T, value < old ? value : old)   \
  ATOMIC(atomicMax, T, value > old ? value : old)
#define INTEGER_ATOMICS(T)                                                            \
  ORDERED_ATOMICS(T)                                                                  \
  ATOMIC(atomicAdd, T, old + value)                                                   \
  ATOMIC(atomicAnd, T, old & value)                                                   \
  ATOMIC(atomicOr, T, old | value)                                                    \
  ATOMIC(atomicXor, T, old ^ value)                                                   \
  ATOMIC(atomicExch, T, value)                                                        \
  inline T atomicCAS(T* at, T expected, T value) {                                    \
    return emulator::atomic(at, [=](T old) { return old == expected ? value : old; }); \
  }

INTEGER_ATOMICS(int)
INTEGER_ATOMICS(unsigned)
INTEGER_ATOMICS(unsigned long long)
ORDERED_ATOMICS(long long)
ATOMIC(atomicSub, int, old - value)
ATOMIC(atomicSub, unsigned, old - value)

#undef ATOMIC
#undef ORDERED_ATOMICS
#undef INTEGER_ATOMICS

inline unsigned long long nanoseconds() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000ull + now.tv_nsec;
}
