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

#if defined(__CUDACC_RTC__) || defined(GPUMR_EMULATED)

#define ON_GPU 1
#define KERNEL extern "C" __global__ void

inline Indices each(i64 count) {
  return {(i64)blockIdx.x * blockDim.x + threadIdx.x, (i64)gridDim.x * blockDim.x, count};
}

#else

#define ON_GPU 0
#define KERNEL extern "C" void

inline Indices each(i64 count) { return {0, 1, count}; }

// A launch on the host has one thread, and the memory that it writes is its own.
template <class T> T atomicAdd(T* at, T value) { T old = *at; *at = old + value; return old; }
template <class T> T atomicCAS(T* at, T expected, T value) {
  T old = *at;
  if (old == expected) *at = value;
  return old;
}

#endif
