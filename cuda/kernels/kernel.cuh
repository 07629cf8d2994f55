// How a kernel is declared. Every parameter is a pointer or a 64-bit integer, so that Python passes
// plain integers to every device.
//
// A kernel whose threads never cooperate takes its item count first and loops over `each(count)`.
// It then serves the cpu engine too, where one thread takes all items.
#pragma once
#include "semantics/base.cuh"

struct Indices {
  i64 index, step, stop;

  Indices begin() const { return *this; }
  i64 end() const { return stop; }
  bool operator!=(i64 end) const { return index < end; }
  i64 operator*() const { return index; }
  void operator++() { index += step; }
};

// The first index below `count` from which on `holds` is true, or else `count`.
template <class Test> i64 first_where(i64 count, Test holds) {
  i64 low = 0;
  while (low < count) {
    i64 middle = (low + count) / 2;
    if (holds(middle)) count = middle;
    else low = middle + 1;
  }
  return low;
}

#if defined(__CUDACC_RTC__) || defined(GPUMR_EMULATED)

#define ON_GPU 1
// What a multiprocessor's threads make up, for kernels that would rather have them than registers.
#if __CUDA_ARCH__ == 800 || __CUDA_ARCH__ == 900 || __CUDA_ARCH__ == 1000
#define BLOCKS_OF_1024 2
#else
#define BLOCKS_OF_1024 1
#endif
#define KERNEL extern "C" __global__ void

inline Indices each(i64 count) {
  return {(i64)blockIdx.x * blockDim.x + threadIdx.x, (i64)gridDim.x * blockDim.x, count};
}

#ifdef __CUDACC_RTC__
// By a clock that all multiprocessors share.
inline u64 nanoseconds() {
  u64 now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}
#endif

#else

#define ON_GPU 0
#define KERNEL extern "C" __attribute__((flatten)) void  // All is inlined, as on a GPU.

inline Indices each(i64 count) { return {0, 1, count}; }

// A block on the host has one thread, and the memory that it writes is its own.
#define __shared__
#define __launch_bounds__(...)
constexpr struct { u32 x; } threadIdx{0}, blockIdx{0}, blockDim{1};
inline void __syncthreads() {}
inline bool __syncthreads_or(bool vote) { return vote; }
inline void __threadfence_block() {}
inline u64 nanoseconds() { return 0; }

template <class T> T atomicExch(T* at, T value) { T old = *at; *at = value; return old; }
template <class T> T atomicAdd(T* at, T value) { return atomicExch(at, (T)(*at + value)); }
template <class T> T atomicMax(T* at, T value) { return atomicExch(at, greater(*at, value)); }
template <class T> T atomicCAS(T* at, T expected, T value) {
  return *at == expected ? atomicExch(at, value) : *at;
}

#endif
