// CUB's radix sort behind a C interface, for benchmarks/sort.py.
#include <cstdint>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>

// With null `scratch` this only sets `scratch_bytes`. Returns a cudaError_t.
// The three shapes are uint32 keys alone, and keys and values that are both uint32 or both uint64.
extern "C" int cub_sort(void* scratch, size_t* scratch_bytes, const void* keys, void* keys_out,
                        const void* values, void* values_out, size_t count, size_t key_bytes,
                        size_t bits, cudaStream_t stream) {
  auto pairs = [&](auto word) {
    using T = decltype(word);
    return cub::DeviceRadixSort::SortPairs(scratch, *scratch_bytes, (const T*)keys, (T*)keys_out,
                                           (const T*)values, (T*)values_out, int(count), 0, bits,
                                           stream);
  };
  if (values) return key_bytes == 4 ? pairs(uint32_t()) : pairs(uint64_t());
  return cub::DeviceRadixSort::SortKeys(scratch, *scratch_bytes, (const uint32_t*)keys,
                                        (uint32_t*)keys_out, int(count), 0, bits, stream);
}

// Sorts 64-bit keys with their values, and sums the values of each run. `sorted` has room for both
// columns, and so has `reduced`. With null `scratch`, it only says how much that takes.
extern "C" int cub_sum_by_key(void* scratch, size_t* scratch_bytes, const long long* keys,
                              const long long* values, long long* sorted, long long* reduced,
                              int* distinct, size_t count, cudaStream_t stream) {
  size_t sort_bytes = *scratch_bytes, reduce_bytes = *scratch_bytes;
  cudaError_t error = cub::DeviceRadixSort::SortPairs(scratch, sort_bytes, keys, sorted, values,
                                                      sorted + count, (int)count, 0, 64, stream);
  if (error) return error;
  error = cub::DeviceReduce::ReduceByKey(scratch, reduce_bytes, sorted, reduced, sorted + count,
                                         reduced + count, distinct, cuda::std::plus<>(), (int)count,
                                         stream);
  *scratch_bytes = sort_bytes > reduce_bytes ? sort_bytes : reduce_bytes;
  return error;
}
