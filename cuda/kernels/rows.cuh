// How a value lies in a table: as a row of 64-bit words, with its long strings in a heap.
//
// A number or bool is one word, None is none, and a tuple is its fields in order. A string is two
// words, as in Arrow's view layout: a 32-bit size, then its bytes padded with zeros if 12 hold them,
// and otherwise its first 4 bytes and a 64-bit position in the heap.
#pragma once
#include "semantics/str.cuh"
#include "semantics/tuple.cuh"

constexpr i32 inline_bytes = 12;

template <class T> constexpr bool is_string = false;
template <> constexpr bool is_string<Str> = true;
template <> constexpr bool is_string<Bytes> = true;

template <class T> constexpr int width_of = is_string<T> ? 2 : 1;
template <> constexpr int width_of<None> = 0;
template <class... Items> constexpr int width_of<Tuple<Items...>> = (0 + ... + width_of<Items>);

// Words that a thread keeps to itself: registers, as long as every index is a constant.
template <int count> struct Words {
  u64 at[count ? count : 1];
};

template <int count> void copy_words(u64* target, const u64* source) {
#pragma unroll
  for (int i = 0; i < count; ++i) target[i] = source[i];
}

inline bool is_long(u64 first_word) { return (i32)first_word > inline_bytes; }
inline u64 heap_bytes(i32 size) { return size > inline_bytes ? ((u64)size + 7) & ~7ull : 0; }

// A loaded string points into the row or the heap, so they must outlive it.
inline void load(None&, const u64*, const u8*) {}
inline void load(Tuple<>&, const u64*, const u8*) {}
inline void load(bool& value, const u64* row, const u8*) { value = *row; }
inline void load(i64& value, const u64* row, const u8*) { value = *row; }
inline void load(f64& value, const u64* row, const u8*) { value = from_bits(*row); }

template <class String> void load(String& value, const u64* row, const u8* heap) {
  value = String(is_long(row[0]) ? heap + row[1] : (const u8*)row + 4, (i32)row[0]);
}

template <class Head, class... Tail>
void load(Tuple<Head, Tail...>& value, const u64* row, const u8* heap) {
  load(value.head, row, heap);
  load(value.tail, row + width_of<Head>, heap);
}

template <class T> T loaded(const u64* row, const u8* heap) {
  T value;
  load(value, row, heap);
  return value;
}

// `heap.place(string)` finds a long string its position.
template <class Heap> void store(const None&, u64*, Heap&) {}
template <class Heap> void store(const Tuple<>&, u64*, Heap&) {}
template <class Heap> void store(const bool& value, u64* row, Heap&) { *row = value; }
template <class Heap> void store(const i64& value, u64* row, Heap&) { *row = value; }
template <class Heap> void store(const f64& value, u64* row, Heap&) { *row = to_bits(value); }

template <class String, class Heap> void store(const String& value, u64* row, Heap& heap) {
  row[0] = value.size ? value.word(0) << 32 | value.size : 0;
  if (value.size > inline_bytes) row[1] = heap.place(value);
  else row[1] = value.size > 4 ? value.word(4) : 0;
}

template <class Head, class... Tail, class Heap>
void store(const Tuple<Head, Tail...>& value, u64* row, Heap& heap) {
  store(value.head, row, heap);
  store(value.tail, row + width_of<Head>, heap);
}

// Measures what a HeapWriter would write.
struct HeapCounter {
  u64 size = 0;

  template <class String> u64 place(const String& string) {
    size += heap_bytes(string.size);
    return 0;
  }
};

struct HeapWriter {
  u8* heap;
  u64 position;  // A multiple of 8.

  template <class String> u64 place(const String& string) {
    u64 start = position;
    for (i64 at = 0; at < string.size; at += 8) *(u64*)(heap + start + at) = string.word(at);
    position += heap_bytes(string.size);
    return start;
  }
};

// Writes nothing, and notes whether every string was in the heap already.
struct HeapReferrer {
  const u8* heap;
  u64 size;
  bool found = true;

  template <class String> u64 place(const String& string) {
    u64 position = (u64)string.data - (u64)heap;
    found &= string.is_plain() && position < size;
    return position;
  }
};
