// The steps for which a GPU's threads cooperate, as plain loops for the cpu engine.
#include "kernels/kernel.cuh"

KERNEL scan(i64 count, u64* values) {
  u64 total = 0;
  for (i64 i = 0; i < count; ++i) {
    u64 value = values[i];
    values[i] = total;
    total += value;
  }
}

// A radix sort with one digit: the whole group number. `starts` is zeroed, with a word per group.
KERNEL sort_groups(i64 count, const u32* groups, i64 group_count, u64* starts, u32* sorted,
                   u32* order) {
  for (i64 i = 0; i < count; ++i) ++starts[groups[i]];
  scan(group_count, starts);
  for (i64 i = 0; i < count; ++i) {
    u64 place = starts[groups[i]]++;
    sorted[place] = groups[i];
    order[place] = i;
  }
}
