// One pass of the radix sort, over whole rows, by a digit of their keys' hashes. Generated code
// defines `Shape`, `width` and `key_shape`.
#include "kernels/block_memory.cuh"
#include "kernels/block_partition.cuh"
#include "kernels/keys.cuh"

struct ByHash {
  using Item = Words<width>;
  const u64* __restrict__ source;
  u64* __restrict__ target;
  int shift;

  Item load(u64 index) const {
    Item row;
    copy_row<width>(row.at, source + index * width);
    return row;
  }

  u32 digit(const Item& row) const {
    return (u32)(hash_key(key_shape, row.at) >> 32) >> shift & ((1 << Shape::BITS) - 1);
  }

  void store(u64 index, const Item& row) const { copy_row<width>(target + index * width, row.at); }
};

// Digit 0 is the hash's highest. `done` counts the earlier passes with these tickets and chains.
KERNEL __launch_bounds__(Shape::THREADS, Shape::BLOCKS)
sort_by_hash(i64 count, const u64* source, u64* target, i64 digit, const u64* totals, u32* tickets,
             Shape::Offset* chains, i64 done) {
  using Partition = BlockPartition<Shape, ByHash>;
  static_assert(sizeof(Partition) <= Shape::SHARED_BYTES);
  ByHash policy{source, target, (int)(32 - (digit + 1) * Shape::BITS)};
  ((Partition*)dynamic_shared())->run(policy, count, totals, tickets + done, chains, done);
}
