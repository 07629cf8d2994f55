// What all of this project's C++ stands on. NVRTC compiles it with every function on the device by
// default, and the host compiler takes it as it is, so nothing here includes a standard header.
#pragma once

using i8 = signed char;
using i16 = short;
using i32 = int;
using i64 = long long;
using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;
using f32 = float;
using f64 = double;

template <class T> constexpr T lesser(T a, T b) { return b < a ? b : a; }
template <class T> constexpr T greater(T a, T b) { return a < b ? b : a; }
template <class T> constexpr T ceil_div(T a, T b) { return (a + b - 1) / b; }

// lesser(stop - start, most). Spelled that way, ptxas 13 fuses it into one VIADDMNMX, and then gets
// the signs wrong if `stop` turns out to be a constant argument of a function that is not inlined.
inline i32 distance_up_to(i32 most, i32 start, i32 stop) { return lesser(stop, start + most) - start; }

#ifdef __CUDACC_RTC__

#define NOINLINE __noinline__
inline int count_ones(u64 x) { return __popcll(x); }
inline int leading_zeros(u64 x) { return __clzll(x); }       // x != 0
inline int trailing_zeros(u64 x) { return __ffsll(x) - 1; }  // x != 0
inline u64 multiply_high(u64 a, u64 b) { return __umul64hi(a, b); }
inline u64 to_bits(f64 x) { return __double_as_longlong(x); }
inline f64 from_bits(u64 x) { return __longlong_as_double(x); }

#else

#define NOINLINE __attribute__((noinline))
inline int count_ones(u64 x) { return __builtin_popcountll(x); }
inline int leading_zeros(u64 x) { return __builtin_clzll(x); }
inline int trailing_zeros(u64 x) { return __builtin_ctzll(x); }
inline u64 multiply_high(u64 a, u64 b) { return (unsigned __int128)a * b >> 64; }
inline u64 to_bits(f64 x) { u64 bits; __builtin_memcpy(&bits, &x, 8); return bits; }
inline f64 from_bits(u64 bits) { f64 x; __builtin_memcpy(&x, &bits, 8); return x; }

#endif
