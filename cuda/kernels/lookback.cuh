// Decoupled look-back (Merrill and Garland, 2016): a prefix sum across tiles within one launch.
//
// A tile publishes its own sum as soon as it knows it. It then adds up its predecessors' sums,
// nearest first, until it meets one that covers all earlier tiles, and publishes such a sum itself.
#pragma once
#include "kernels/warp_scan.cuh"

// The block's tile, from a counter that starts at zero. Blocks start in no promised order, but a
// tile with a lower ticket is already running, so waiting for it is safe.
// All threads call, once, and it is a barrier.
inline u32 take_ticket(u32* counter) {
  __shared__ u32 ticket;
  if (threadIdx.x == 0) ticket = atomicAdd(counter, 1u);
  __syncthreads();
  return ticket;
}

// One chain of tiles. A tile's state and sum share a Word, so no fence is needed, and sums have two
// bits less than a Word. The words are zero before round 0. Each round leaves them ready for the
// next one over the same tiles, because its last state is the next one's first.
template <class Word, int STRIDE = 1> class Lookback {
 public:
  Lookback(Word* words, u32 round = 0) : words_(words), origin_(Word(round) * COMPLETE) {}

  void publish_own(u32 tile, Word sum) const { publish(tile, OWN + sum); }
  void publish_complete(u32 tile, Word sum) const { publish(tile, COMPLETE + sum); }

  // The sum before a tile other than 0, found by one thread with WINDOW loads in flight.
  template <int WINDOW> Word thread_sum_before(u32 tile) const {
    Word sum = 0;
    for (i32 nearest = tile - 1;; nearest -= WINDOW) {
      Word seen[WINDOW];
#pragma unroll
      for (int i = 0; i < WINDOW; ++i) seen[i] = peek(greater(nearest - i, 0));
#pragma unroll
      for (int i = 0; i < WINDOW; ++i) {
        while (seen[i] < OWN) seen[i] = peek(nearest - i);
        sum += seen[i] % OWN;
        if (seen[i] >= COMPLETE) return sum;
      }
    }
  }

  // The same, found by a whole warp.
  Word warp_sum_before(u32 tile) const {
    Word sum = 0;
    for (i32 mine = tile - 1 - lane_index();; mine -= WARP) {
      Word seen;
      do seen = peek(greater(mine, 0));
      while (__any_sync(ALL_LANES, seen < OWN));
      u32 complete = __ballot_sync(ALL_LANES, seen >= COMPLETE);
      sum += warp_scan(complete & lower_lanes() ? 0 : seen % OWN).total;
      if (complete) return sum;
    }
  }

 private:
  static constexpr Word OWN = Word(1) << (8 * sizeof(Word) - 2), COMPLETE = 2 * OWN;

  void publish(u32 tile, Word word) const { words_[(u64)tile * STRIDE] = word ^ origin_; }

  Word peek(u32 tile) const {
#ifdef GPUMR_EMULATED
    emulator::yield();
#endif
    return words_[(u64)tile * STRIDE] ^ origin_;
  }

  volatile Word* words_;
  Word origin_;
};
