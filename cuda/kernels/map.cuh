// The map, in two passes: count what each record emits, and once the counts are scanned, write it.
// Pairs keep their input order.
#pragma once
#include "kernels/mapper.cuh"

struct PairCounter {
  u64 pairs = 0;
  HeapCounter heap;

  void operator()(const Key& key, const Value& value) {
    pair_of(key, value, heap);
    ++pairs;
  }
};

struct PairWriter {
  u64* next;
  HeapWriter heap;

  void operator()(const Key& key, const Value& value) {
    copy_row<pair_width>(next, pair_of(key, value, heap).at);
    next += pair_width;
  }
};

// A record that is given up counts as empty, and joins the unordered list `given_up`. Both arrays
// of counts have an extra entry for the scan's total. Without strings, `heap_sizes` is null.
KERNEL count_pairs(i64 count, i64, const u64* buffers, const u64* arguments, Halt* halt,
                   py::ArenaPool* pool, u64* pair_counts, u64* heap_sizes, u32* given_up,
                   u32* given_up_count) {
  Watch watch(halt);
  py::Arena arena(pool);
  for (i64 i : each(count)) {
    if (watch.is_halted()) return;
    PairCounter counter;
    if (!Input(buffers, i).map(arguments, arena, counter)) {
      counter = {};
      given_up[atomicAdd(given_up_count, 1u)] = i;
    }
    pair_counts[i] = counter.pairs;
    if (heap_sizes) heap_sizes[i] = counter.heap.size;
    if (i == 0) pair_counts[count] = 0;
    if (i == 0 && heap_sizes) heap_sizes[count] = 0;
  }
}

// Writes the pairs of `count` records, from record `first` on.
KERNEL emit_pairs(i64 count, i64 first, const u64* buffers, const u64* arguments, Halt* halt,
                  py::ArenaPool* pool, const u64* pair_offsets, const u64* heap_offsets, u64* rows,
                  u8* heap) {
  Watch watch(halt);
  py::Arena arena(pool);
  for (i64 n : each(count)) {
    if (watch.is_halted()) return;
    i64 i = first + n;
    if (pair_offsets[i] == pair_offsets[i + 1]) continue;
    PairWriter writer{rows + (pair_offsets[i] - pair_offsets[first]) * pair_width,
                      {heap, heap_offsets ? heap_offsets[i] - heap_offsets[first] : 0}};
    // Whether the arena has room depends on the records that its thread has met before.
    if (!Input(buffers, i).map(arguments, arena, writer)) arena.spoil();
  }
}
