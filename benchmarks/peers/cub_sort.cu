// CUB's radix sort behind a C interface, for benchmarks/sort.py.
#include <cstdint>
#include <cub/device/device_radix_sort.cuh>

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
