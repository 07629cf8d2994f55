// Hands out places for rows, in no order, to threads that ask at any time. A block takes whole
// pages from a global counter, which would be too slow to ask for each row.
//
// Each block starts on a spare page of its own. At the end it tops its last page up from there, so
// the shared pages have no gaps, and the caller deals with what is left on the spare one.
#pragma once
#include "kernels/block_memory.cuh"
#include "kernels/warp_active.cuh"

// Lives in shared memory.
template <int width> class BlockPages {
  // The cursor is a page number and, below it, the rows asked for on that page. A block's threads
  // overshoot a full page by one each at most. Page 0 is the spare.
  static constexpr u32 offset_bits = 12, offset_mask = (1u << offset_bits) - 1;

 public:
  struct Memory {
    u64 *pages, *spare;
    u32 page_rows, capacity;  // At most 2048 rows; the capacity counts pages, fewer than 2**20.
    u64* taken;               // It passes the capacity if rows were lost.

    u64* row(u32 page, u32 offset) const {
      return page ? pages + ((u64)(page - 1) * page_rows + offset) * width : spare + offset * width;
    }
  };

  // A barrier must follow.
  void clear() { cursor_ = 0; }

  u64* next_row(const Memory& memory) {
    ActiveLanes lanes;
    u32 cursor = 0, next_page = 0;
    if (lanes.rank() == 0) cursor = take(memory, lanes.count(), next_page);
    cursor = lanes.from_first(cursor), next_page = lanes.from_first(next_page);
    u32 page = cursor >> offset_bits, offset = (cursor & offset_mask) + lanes.rank();
    if (offset >= memory.page_rows) page = next_page, offset -= memory.page_rows;
    return memory.row(page, offset);
  }

  // All threads call, after a barrier. Returns the number of rows left on the spare page.
  u32 close(const Memory& memory) const {
    u32 page = cursor_ >> offset_bits, used = cursor_ & offset_mask;
    if (page)
      for (u32 i = used * width + threadIdx.x; i < memory.page_rows * width; i += blockDim.x)
        memory.row(page, 0)[i] = memory.spare[i];
    return used;
  }

 private:
  // The cursor at which `rows` rows begin. Whoever runs over the end of the page opens the next.
  u32 take(const Memory& memory, u32 rows, u32& next_page) {
    u32 cursor;
    while (((cursor = atomicAdd(&cursor_, rows)) & offset_mask) > memory.page_rows)
      while ((load_acquire(&cursor_) & offset_mask) > memory.page_rows) {}
    u32 end = (cursor & offset_mask) + rows;
    if (end > memory.page_rows) {
      u64 taken = atomicAdd(memory.taken, 1ull);
      next_page = taken < memory.capacity ? taken + 1 : 0;
      atomicExch(&cursor_, next_page << offset_bits | (end - memory.page_rows));
    }
    return cursor;
  }

  u32 cursor_;
};
