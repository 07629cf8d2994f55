// How a value lies in a table: as a row of 64-bit words, with its long strings in a heap.
//
// A number or bool is one word, None is none, and a tuple is its fields in order. A string is two
// words, as in Arrow's view layout: a 32-bit size, then its bytes padded with zeros if 12 hold
// them, and otherwise a 32-bit hash of them and their 64-bit position in the heap.
#pragma once
#include "semantics/str.cuh"
#include "semantics/tuple.cuh"

constexpr i32 inline_bytes = 12;

#ifndef HASH_BITS  // The tests ask for few, so that keys collide.
#define HASH_BITS 64
#endif

inline u64 mix(u64 hash, u64 word) {
  hash = (hash ^ word) * 0x9e3779b97f4a7c15ull;
  return hash ^ hash >> 32;
}

inline u64 sealed(u64 hash) { return hash * 0xd6e8feb86659fd93ull & ~0ull << (64 - HASH_BITS); }

template <class T> constexpr bool is_string = false;
template <> constexpr bool is_string<Str> = true;
template <> constexpr bool is_string<Bytes> = true;

template <class T> constexpr int width_of = is_string<T> ? 2 : 1;
template <> constexpr int width_of<None> = 0;
template <class... Items> constexpr int width_of<Tuple<Items...>> = (0 + ... + width_of<Items>);

// Words that a thread keeps to itself: registers, as long as every index is a constant.
template <int count> struct alignas(count % 2 ? 8 : 16) Words {
  u64 at[count ? count : 1];
};

template <int count> void copy_words(u64* target, const u64* source) {
#pragma unroll
  for (int i = 0; i < count; ++i) target[i] = source[i];
}

// Between Words and the rows of tables, which are aligned alike, in the widest steps.
template <int width> void copy_row(u64* target, const u64* source) {
  if constexpr (width > 0) *(Words<width>*)target = *(const Words<width>*)source;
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

// `heap.place(string, hash)` finds a long string its position, and may mix its words into the hash.
template <class Heap> void store(const None&, u64*, Heap&) {}
template <class Heap> void store(const Tuple<>&, u64*, Heap&) {}
template <class Heap> void store(const bool& value, u64* row, Heap&) { *row = value; }
template <class Heap> void store(const i64& value, u64* row, Heap&) { *row = value; }
template <class Heap> void store(const f64& value, u64* row, Heap&) { *row = to_bits(value); }

template <class String, class Heap> void store(const String& value, u64* row, Heap& heap) {
  u64 head = 0;
  if (value.size > inline_bytes) {
    row[1] = heap.place(value, head);
    head = sealed(head) >> 32;
  } else {
    if (value.size) head = value.word(0);
    row[1] = head >> 32 | (value.size > 8 ? value.word(8) << 32 : 0);
  }
  row[0] = head << 32 | value.size;
}

template <class Head, class... Tail, class Heap>
void store(const Tuple<Head, Tail...>& value, u64* row, Heap& heap) {
  store(value.head, row, heap);
  store(value.tail, row + width_of<Head>, heap);
}

// Measures what a HeapWriter would write.
struct HeapCounter {
  u64 size = 0;

  template <class String> u64 place(const String& string, u64&) {
    size += heap_bytes(string.size);
    return 0;
  }
};

struct HeapWriter {
  u8* heap;
  u64 position;  // A multiple of 8.

  template <class String> u64 place(const String& string, u64& hash) {
    u64 start = position, *target = (u64*)(heap + start);
    for (u32 at = 0; at < (u32)string.size; at += 8) hash = mix(hash, *target++ = string.word(at));
    position += heap_bytes(string.size);
    return start;
  }
};

// Writes nothing, and notes whether every string was in the heap already. Not for keys.
struct HeapReferrer {
  const u8* heap;
  u64 size;
  bool found = true;

  template <class String> u64 place(const String& string, u64&) {
    u64 position = (u64)string.data - (u64)heap;
    found &= string.is_plain() && position < size;
    return position;
  }
};

// For a value without strings.
template <class T> Words<width_of<T>> words_of(const T& value) {
  Words<width_of<T>> words;
  HeapCounter none;
  store(value, words.at, none);
  return words;
}
