// Memory for what a record builds: strings, lists and dicts. It is all dropped with the record.
#pragma once
#include "semantics/base.cuh"

namespace py {

// What the threads of a launch share. If `taken` passes `capacity`, records were given up for no
// fault of their own. No thread asks for more than a quarter at once, so one alone always fits.
struct ArenaPool {
  u8* memory;
  u64 capacity, taken;
};

// One thread's. Of the pool's blocks it keeps its latest, which is its largest, for later records.
class Arena {
 public:
  static constexpr u64 first_block = 2048;

  explicit Arena(ArenaPool* pool) : pool_(pool) {}

  // Bytes that are taken and unused, right after a text that may grow. See building.cuh.
  u8* spare = nullptr;
  i32 spare_size = 0;

  // For a new record, which uses `room` before any block.
  void begin(void* room, u64 size) { use((u8*)room, size), spare_size = 0; }

  // Voids the launch, as if the pool had run out.
  void spoil() { if (pool_) pool_->taken = pool_->capacity + 1; }

  // Aligned to 8, or null if the record must be given up.
  u8* take(u64 size) {
    if (size >= room() && !open_block(size)) return nullptr;
    u8* taken = next_;
    next_ += padded(size);
    return taken;
  }

  // The same `kept` bytes with room for `size`, in place if `old` was the last to be taken.
  NOINLINE u8* grow(u8* old, u64 old_size, u64 kept, u64 size) {
    if (is_last(old, old_size) && size < (u64)(end_ - old)) return next_ = old + padded(size), old;
    u8* moved = take(size);
    for (u64 at = 0; moved && at < kept; at += 8) *(u64*)(moved + at) = *(const u64*)(old + at);
    return moved;
  }

  // Gives back all but `size` bytes, if `old` was the last to be taken.
  void shrink(u8* old, u64 old_size, u64 size) {
    if (is_last(old, old_size)) next_ = old + padded(size);
  }

 private:
  static u64 padded(u64 size) { return (size + 7) & ~7ull; }
  u64 room() const { return end_ - next_; }
  bool is_last(u8* old, u64 size) const {
    return old && old >= start_ && old + padded(size) == next_;
  }

  static u8* claim(ArenaPool* pool, u64 size) {
    if (size > lesser(pool->capacity / 4, 1ull << 30)) return nullptr;
#ifdef __CUDACC_RTC__
    u64 start = atomicAdd(&pool->taken, size);
#else
    u64 start = __atomic_fetch_add(&pool->taken, size, __ATOMIC_RELAXED);
#endif
    return start + size <= pool->capacity ? pool->memory + start : nullptr;
  }

  void use(u8* block, u64 size) { start_ = next_ = block, end_ = block + size; }

  NOINLINE bool open_block(u64 least) {
    if (least >> 30) return false;
    if (start_ == kept_ || least >= kept_size_) {
      u64 size = greater(first_block, 2 * kept_size_);
      while (size <= least) size *= 2;
      u8* block = claim(pool_, size);
      if (!block) return false;
      kept_ = block, kept_size_ = size;
    }
    return use(kept_, kept_size_), true;
  }

  ArenaPool* pool_;
  u8 *start_ = nullptr, *next_ = nullptr, *end_ = nullptr, *kept_ = nullptr;
  u64 kept_size_ = 0;
};

}  // namespace py
