// A stable radix sort: one kernel counts every digit, then one partitions by each, lowest first.
//
// The includer defines Order (from radix_sort_keys.cuh), Value (None for keys alone), and Shape,
// which holds BlockPartition's tuning and that of the kernels here.
#include "kernels/block_histogram.cuh"
#include "kernels/block_memory.cuh"
#include "kernels/block_partition.cuh"

using Key = Order::Key;
constexpr int DIGITS = 1 << Shape::BITS;
constexpr int MAX_PASSES = ceil_div<int>(8 * sizeof(Key), Shape::BITS);

inline u32 digit_of(Key key, u32 shift, u32 mask) { return Order::ordinal(key) >> shift & mask; }

using Histogram = BlockHistogram<MAX_PASSES * DIGITS, Shape::COUNT_COPIES>;

// Adds to totals[pass][digit], for digits of `width` bits, which is at most Shape::BITS.
// Unless `unsorted` is null, it is set if a key exceeds the next one.
KERNEL __launch_bounds__(Shape::COUNT_THREADS)
count_digits(i64 count, const Key* keys, i64 passes, i64 width, u64* totals, u64* unsorted) {
  constexpr int THREADS = Shape::COUNT_THREADS, ITEMS = Shape::COUNT_ITEMS, TILE = THREADS * ITEMS;
  Histogram& histogram = *(Histogram*)dynamic_shared();
  histogram.clear(passes * DIGITS);

  bool checking = unsorted;  // Until this thread has seen keys out of order.
  auto visit = [&](auto& mine, const Key* at) {
    constexpr int SIZE = sizeof(mine) / sizeof(Key);
#pragma unroll
    for (int i = 0; i < SIZE; ++i) mine[i] = at[i * THREADS];
    if (checking && at != keys + count - 1) {
#pragma unroll
      for (int i = 0; i < SIZE; ++i)
        checking &= Order::ordinal(mine[i]) <= Order::ordinal(at[i * THREADS + 1]);
    }
#pragma unroll
    for (int pass = 0; pass < MAX_PASSES; ++pass) {
      if (pass >= passes) break;
#pragma unroll
      for (int i = 0; i < SIZE; ++i)
        histogram.count(pass * DIGITS + digit_of(mine[i], pass * width, (1u << width) - 1));
    }
  };

  // The last key has no next one, so it is kept out of the whole tiles.
  i64 whole = (count - 1) / TILE * TILE;
  Key many[ITEMS], one[1];
  for (i64 first = (i64)blockIdx.x * TILE; first < whole; first += (i64)gridDim.x * TILE)
    visit(many, keys + first + threadIdx.x);
  for (i64 i : each(count - whole)) visit(one, keys + whole + i);

  if (unsorted && __syncthreads_or(!checking) && threadIdx.x == 0) atomicOr(unsorted, 1ull);
  histogram.add_to(totals, passes * DIGITS);
}

template <class V> struct Columns {
  struct alignas(2 * greater(sizeof(Key), sizeof(V))) Item {
    Key key;
    V value;
  };
  const Key* keys;
  const V* values;  // Null stands for the row numbers.
  Key* keys_out;
  V* values_out;

  Item load(u64 index) const { return {keys[index], values ? values[index] : V(index)}; }
  void store(u64 index, Item item) const {
    keys_out[index] = item.key;
    values_out[index] = item.value;
  }
};

template <> struct Columns<None> {
  struct Item {
    Key key;
  };
  const Key* keys;
  const None* values;
  Key* keys_out;
  None* values_out;

  Item load(u64 index) const { return {keys[index]}; }
  void store(u64 index, Item item) const { keys_out[index] = item.key; }
};

struct ByDigit : Columns<Value> {
  u32 shift, mask;
  u32 digit(Item item) const { return digit_of(item.key, shift, mask); }
};

using Partition = BlockPartition<Shape, ByDigit>;
static_assert(sizeof(Partition) <= Shape::SHARED_BYTES);

// A block for each tile. `round` counts the earlier launches with these `tickets` and `chains`.
KERNEL __launch_bounds__(Shape::THREADS, Shape::BLOCKS)
sort_by_digit(i64 count, const Key* keys, const Value* values, Key* keys_out, Value* values_out,
              i64 shift, i64 mask, const u64* totals, u32* tickets, Shape::Offset* chains,
              i64 round) {
  ByDigit policy{{keys, values, keys_out, values_out}, (u32)shift, (u32)mask};
  Partition& partition = *(Partition*)dynamic_shared();
  partition.run(policy, count, totals, tickets + round, chains, round);
}
