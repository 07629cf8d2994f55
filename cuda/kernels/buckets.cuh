// The reduce for folds that ignore order. Rows are sorted by just enough of their hash's leading
// bits that a bucket's keys fit a table on chip, and then a block reduces each bucket.
#pragma once
#include "kernels/block_survey.cuh"
#include "kernels/block_table.cuh"

KERNEL __launch_bounds__(1024)
survey_rows(i64 count, const u64* __restrict__ rows, i64 are_pairs, i64 digit_count, i64 digit_bits,
            Survey* survey) {
  __shared__ BlockSurvey found;
  Digits digits{(u32)digit_count, (u32)digit_bits};
  found.clear(digits);
  constexpr int batch = 4;  // Loads in flight.
  Indices indices = each(count);
  for (i64 first = *indices; first < count; first += batch * indices.step) {
    u64 hashes[batch];
#pragma unroll
    for (int i = 0; i < batch; ++i) {
      i64 row = lesser(first + i * indices.step, count - 1);
      hashes[i] = hash_key(key_shape, rows + row * row_width(are_pairs));
    }
#pragma unroll
    for (int i = 0; i < batch; ++i)
      if (first + i * indices.step < count) found.add(hashes[i], digits);
  }
  found.add_to(survey, are_pairs, digits);
}

// Bucket b is the rows from bounds[b] up to bounds[b + 1]; `bound_count` is 2**bits + 1.
KERNEL bound_buckets(i64 bound_count, i64 bits, i64 count, const u64* rows, i64 are_pairs,
                     i64* bounds) {
  for (i64 bucket : each(bound_count)) {
    bounds[bucket] = first_where(count, [&](i64 row) {
      return hash_key(key_shape, rows + row * row_width(are_pairs)) >> (64 - bits) >= (u64)bucket;
    });
  }
}

// This block's bucket of one table.
template <bool are_pairs> class Bucket {
  static constexpr int width = row_width(are_pairs);
  static constexpr int lead = ON_GPU ? 8 : 16;  // A thread's rows on their way to the cache.
  const u64* rows_;
  i64 start_, stop_;

 public:
  // Without bounds, all rows are one bucket.
  Bucket(const u64* rows, i64 count, const i64* bounds)
      : rows_(rows), start_(bounds ? bounds[blockIdx.x] : 0),
        stop_(bounds ? bounds[blockIdx.x + 1] : count) {
    i64 ahead = lesser<i64>(stop_, start_ + lead * blockDim.x);
    for (i64 i = start_ + threadIdx.x; i < ahead; i += blockDim.x) prefetch(rows + i * width);
  }

  i64 length() const { return stop_ - start_; }

  // False if some of this thread's rows found the table full.
  bool add_to(BlockTable& table, const u8* heap) const {
    for (i64 i = start_ + threadIdx.x; i < stop_; i += blockDim.x) {
      Words<width> row;
      copy_row<width>(row.at, rows_ + i * width);
      if (i64 later = i + lead * blockDim.x; later < stop_) {
        if (ON_GPU) {
          prefetch(rows_ + later * width);
        } else {
          table.expect_slot(group_of(rows_ + later * width, are_pairs, heap));
          table.expect_row(group_of(rows_ + (i + lead / 2) * width, are_pairs, heap));
        }
      }
      Group group = group_of(row.at, are_pairs, heap);
      if (table.add(group, state_of(row.at, are_pairs, heap)) == Outcome::full) return false;
    }
    return true;
  }
};

// A block for each bucket. One with too many keys, or with more than `longest` rows, writes nothing
// and joins `skipped`. `counts` holds the lengths of `reduced` and of `skipped`.
KERNEL __launch_bounds__(1024, reduced_width <= 3 ? BLOCKS_OF_1024 : 1)
reduce_buckets(const u64* states, i64 state_count, const i64* state_bounds, const u64* pairs,
               i64 pair_count, const i64* pair_bounds, const u8* heap, i64 table_rows, i64 longest,
               u64* reduced, u32* skipped, u64* counts) {
  __shared__ u64 first;
  Bucket<false> merging(states, state_count, state_bounds);
  Bucket<true> starting(pairs, pair_count, pair_bounds);
  i64 length = merging.length() + starting.length();
  if (!length) return;
  BlockTable table(dynamic_shared(), lesser(table_rows, length), heap);
  bool done = length <= longest && starting.add_to(table, heap) && merging.add_to(table, heap);
  u32 rows = table.close();
  if (__syncthreads_or(!done)) {
    if (threadIdx.x == 0) skipped[atomicAdd(counts + 1, 1ull)] = blockIdx.x;
    return;
  }
  if (threadIdx.x == 0) first = atomicAdd(counts, (u64)rows);
  __syncthreads();
  table.write(reduced + first * reduced_width, rows);
}
