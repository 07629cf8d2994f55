// A stable partition by a digit, which reads and writes each item once: a pass of Onesweep
// (Adinets and Merrill, arXiv 2206.01784).
//
// A block orders its tile in shared memory, so that it writes runs. It learns where each run goes
// by look-back, along one chain for each digit.
//
// Shape holds the tuning: THREADS, ITEMS for each thread, digit BITS, the look-back WINDOW, and
// Offset, an unsigned type in which the item count leaves two bits free.
//
// Policy is a small plain struct that says what is moved:
//   using Item = ...;
//   Item load(u64 index) const;
//   u32 digit(const Item&) const;
//   void store(u64 index, const Item&) const;
#pragma once
#include "kernels/block_rank.cuh"
#include "kernels/block_scan.cuh"
#include "kernels/lookback.cuh"

// Lives in shared memory.
template <class Shape, class Policy> class BlockPartition {
  using Item = typename Policy::Item;
  using Offset = typename Shape::Offset;
  static constexpr int THREADS = Shape::THREADS, ITEMS = Shape::ITEMS, TILE = THREADS * ITEMS;
  static constexpr int DIGITS = 1 << Shape::BITS;
  static_assert(WARP <= DIGITS && DIGITS <= THREADS, "a thread looks after each digit");

 public:
  // All threads call, in a block for each tile. `totals` holds each digit's count over all items.
  // `tickets` is zero, and `chains` has DIGITS words for each tile, ready for Lookback's `round`.
  void run(const Policy& policy, Offset count, const u64* totals, u32* tickets, Offset* chains,
           u32 round) {
    if (threadIdx.x == 0) policy_ = policy;
    rank_.clear();
    u32 tile = take_ticket(tickets);
    Offset first = (Offset)tile * TILE;

    Item items[ITEMS];
    load(policy, first, count, items);
#pragma unroll
    for (int i = 0; i < ITEMS; ++i) rank_.count(policy.digit(items[i]));
    __syncthreads();

    // Publishing before the slow step, placing, means that later tiles seldom wait.
    u32 digit = threadIdx.x;
    bool has_digit = digit < DIGITS;
    Lookback<Offset, DIGITS> chain(chains + digit, round);
    u32 in_tile = has_digit ? rank_.total(digit) : 0;
    if (tile == 0) {
      find_digit_starts(has_digit ? totals[digit] : 0);
      if (has_digit) chain.publish_complete(0, targets_[digit] + in_tile);
    } else if (has_digit) {
      chain.publish_own(tile, in_tile);
    }
    u32 start = tile_scan_.over_threads(in_tile).before;
    if (has_digit) rank_.start_at(digit, start);
    __syncthreads();

    // With `policy` itself the compiler would keep every digit since counting, and spill registers.
    Policy reread = policy_;
#pragma unroll
    for (int i = 0; i < ITEMS; ++i) ordered_[rank_.place(reread.digit(items[i]))] = items[i];

    if (has_digit) {
      if (tile) {
        targets_[digit] = chain.template thread_sum_before<Shape::WINDOW>(tile);
        chain.publish_complete(tile, targets_[digit] + in_tile);
      }
      targets_[digit] -= start;
    }
    __syncthreads();

    if (count - first >= TILE) store_whole(policy);
    else store_last(policy, count, first + TILE - count);
  }

 private:
  // Tile 0 starts each chain at the place of that digit in the output.
  void find_digit_starts(Offset total) {
    Offset before = totals_scan_.over_threads(total).before;
    if (threadIdx.x < DIGITS) targets_[threadIdx.x] = before;
  }

  // The last tile is filled up with copies of the last item, so that ranking checks no bounds.
  // They spoil only that tile's published sums, which nobody reads.
  static void load(const Policy& policy, Offset first, Offset count, Item (&items)[ITEMS]) {
    u32 present = lesser<Offset>(count - first, TILE);
    if (present < TILE) {
      Item last = policy.load(count - 1);
#pragma unroll
      for (int i = 0; i < ITEMS; ++i) items[i] = last;
    }
    i32 mine = warp_index() * WARP * ITEMS + lane_index(), remaining = present - mine;
    u64 index = first + mine;
#pragma unroll
    for (int i = 0; i < ITEMS; ++i)
      if (i * WARP < remaining) items[i] = policy.load(index + i * WARP);
  }

  void store(const Policy& policy, u32 place) const {
    Item item = ordered_[place];
    policy.store(targets_[policy.digit(item)] + place, item);
  }

  void store_whole(const Policy& policy) const {
#pragma unroll
    for (int i = 0; i < ITEMS; ++i) store(policy, i * THREADS + threadIdx.x);
  }

  // Ranking is stable, so the copies come last in the run of their digit.
  void store_last(const Policy& policy, Offset count, u32 copies) const {
    u32 end = rank_.end(policy.digit(policy.load(count - 1)));
#pragma unroll 1
    for (u32 place = threadIdx.x; place < TILE; place += THREADS)
      if (place < end - copies || place >= end) store(policy, place);
  }

  Item ordered_[TILE];
  Policy policy_;
  Offset targets_[DIGITS];  // Added to a place in the tile, it gives the index in the output.
  BlockRank<THREADS, Shape::BITS> rank_;
  BlockScan<Offset, THREADS> totals_scan_;
  BlockScan<u32, THREADS> tile_scan_;
};
