// Stands in for the real arena under AddressSanitizer, which knows only malloc's bounds.
#pragma once
#include "semantics/base.cuh"

namespace py {

struct ArenaPool;

class Arena {
 public:
  explicit Arena(ArenaPool*) {}
  ~Arena() { clear(); }

  void begin(void*, u64) { clear(); }

  u8* spare = nullptr;
  i32 spare_size = 0;

  void clear() {
    spare_size = 0;
    while (count_) __builtin_free(blocks_[--count_]);
  }

  void spoil() {}

  u8* take(u64 size) {
    if (count_ == most || size >> 24) return nullptr;
    size = (size + 7) & ~7ull;
    return blocks_[count_++] = (u8*)__builtin_memset(__builtin_malloc(size), 0xa5, size);
  }

  u8* grow(u8* old, u64, u64 kept, u64 size) {
    u8* moved = take(size);
    return moved && kept ? (u8*)__builtin_memcpy(moved, old, kept) : moved;
  }

  void shrink(u8*, u64, u64) {}

 private:
  static constexpr int most = 1 << 16;
  u8* blocks_[most];
  int count_ = 0;
};

// A copy with nothing around it but the rest of its first and last words.
template <class Text> Text isolated(Arena* arena, Text text, i64 number) {
  u8* data = arena->take(number % 8 + text.size) + number % 8;
  __builtin_memcpy(data, text.data, text.size);
  return Text(data, text.size);
}

}  // namespace py
