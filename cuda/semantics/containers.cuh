// Lists, dicts and sets in a record's arena, and the lookups in captured ones. Generated code knows
// the types of the items, and compares keys itself.
#pragma once
#include "semantics/arena.cuh"
#include "semantics/sequence.cuh"

namespace py {

template <class T> T blank() { return {}; }

// For List and Table.
template <class Header> bool make_empty(Arena* arena, Header*& made) {
  made = (Header*)arena->take(sizeof(Header));
  return made && (*made = {}, true);
}

struct List {
  u8* items;
  i32 size, capacity;
};

inline i64 length(List* list) { return list->size; }

template <class Item> Item item_of(List* list, i64 at) { return ((Item*)list->items)[at]; }
template <class Item> void set_item(List* list, i64 at, Item item) { ((Item*)list->items)[at] = item; }

NOINLINE inline bool make_room(Arena* arena, List* list, u64 item_size) {
  u64 held = list->capacity * item_size;
  list->capacity = greater(2 * list->capacity, 4);
  return (list->items = arena->grow(list->items, held, held, list->capacity * item_size));
}

template <class Item> bool append(Arena* arena, List* list, Item item) {
  if (list->size == list->capacity && !make_room(arena, list, sizeof(Item))) return false;
  return set_item(list, list->size++, item), true;
}

// Returns the steps that this took.
template <class Item> i64 erase(List* list, i64 at) {
  --list->size;
  for (i64 i = at; i < list->size; ++i) set_item(list, i, item_of<Item>(list, i + 1));
  return list->size - at;
}

inline bool next_place(List* list, i64& cursor, i64& at) { return (at = cursor++) < list->size; }

// A stable merge sort that asks its caller for each comparison: while `next_pair` finds two items,
// `take_one` must be told whether the later goes first.
struct Sorter {
  i32 *from, *to;
  i32 size, width, left, middle, right, stop, done;
};

inline bool start_sort(Arena* arena, List* list, Sorter& sorter) {
  i32 size = list->size, *order = (i32*)arena->take(2 * sizeof(i32) * size);
  if (!order) return false;
  for (i32 at = 0; at < size; ++at) order[at] = at;
  sorter = {order + size, order, size, 0, 0, 0, 0, 0, size};
  return true;
}

inline bool next_pair(Sorter& s, i64& earlier, i64& later) {
  while (s.left == s.middle || s.right == s.stop) {
    while (s.left < s.middle) s.to[s.done++] = s.from[s.left++];
    while (s.right < s.stop) s.to[s.done++] = s.from[s.right++];
    if (s.done == s.size) {
      i32* merged = s.to;
      s.to = s.from, s.from = merged, s.done = 0, s.width = greater(2 * s.width, 1);
      if (s.width >= s.size) return false;
    }
    s.left = s.done, s.right = s.middle = lesser(s.done + s.width, s.size);
    s.stop = lesser(s.middle + s.width, s.size);
  }
  return earlier = s.from[s.left], later = s.from[s.right], true;
}

inline void take_one(Sorter& s, bool is_later) {
  s.to[s.done++] = s.from[is_later ? s.right++ : s.left++];
}

template <class Item> bool finish_sort(Arena* arena, Sorter sorter, List* list) {
  Item* sorted = (Item*)arena->take(sizeof(Item) * list->size);
  if (!sorted || sorter.size != list->size) return false;
  for (i32 at = 0; at < list->size; ++at) sorted[at] = item_of<Item>(list, sorter.from[at]);
  list->items = (u8*)sorted, list->capacity = list->size;
  return true;
}

// Hashes. Keys that Python takes for equal have the same. compiler/frozen.py has the twins.

inline i64 scrambled(u64 word) {
  word = (word ^ word >> 32) * 0x9e3779b97f4a7c15ull;
  word = (word ^ word >> 29) * 0xd6e8feb86659fd93ull;
  return word ^ word >> 32;
}

inline i64 hash_of(f64 number) { return scrambled(to_bits(number + 0.0)); }
inline i64 hash_with(i64 hash, i64 part) { return scrambled(3 * (u64)hash + part); }

template <class Text> i64 hash_text(const Text& text) {
  u64 hash = text.size;
  for (i32 at = 0; at < text.size; at += 8) hash += scrambled(text.word(at) + at);
  return hash;
}

// A dict, or a set: entries in the order of their arrival. A few are found by reading all their
// hashes, and more through slots that hold an entry's index plus one.
struct Table {
  static constexpr i32 few = 8;
  List keys, values, hashes;
  i32* slots;
  i32 mask, version;
};

inline List* keys_of(Table* table) { return &table->keys; }
inline List* values_of(Table* table) { return &table->values; }
inline i64 version_of(Table* table) { return table->version; }

inline void give_slot(Table* table, i32 entry) {
  u32 slot = item_of<u32>(&table->hashes, entry);
  while (table->slots[slot & table->mask]) ++slot;
  table->slots[slot & table->mask] = entry + 1;
}

inline void fill_slots(Table* table) {
  for (i32 slot = 0; slot <= table->mask; ++slot) table->slots[slot] = 0;
  for (i32 entry = 0; entry < table->hashes.size; ++entry) give_slot(table, entry);
}

// Files the key and the value that were last appended.
NOINLINE inline bool enter(Arena* arena, Table* table, i64 hash) {
  ++table->version;
  if (!append(arena, &table->hashes, (u32)hash)) return false;
  i32 size = table->hashes.size;
  if (table->slots && 2 * size <= table->mask) return give_slot(table, size - 1), true;
  if (size <= Table::few) return true;
  table->mask = 4 * table->hashes.capacity - 1;
  table->slots = (i32*)arena->take(sizeof(i32) * (table->mask + 1ull));
  return table->slots && (fill_slots(table), true);
}

// Unfiles an entry whose key and value were erased. Returns the steps that this took.
NOINLINE inline i64 withdraw(Table* table, i64 entry) {
  ++table->version;
  erase<u32>(&table->hashes, entry);
  if (table->slots) fill_slots(table);
  return table->mask >> 3;
}

// A sequence of the entries that have one hash.
struct Candidates {
  using Item = i64;
  Table* table;
  u32 hash, step;
};

inline Candidates candidates(Table* table, i64 hash) { return {table, (u32)hash, 0}; }

inline bool next(Candidates& search, i64& entry) {
  Table* table = search.table;
  for (;;) {
    u32 step = search.step++;
    entry = table->slots ? table->slots[(search.hash + step) & table->mask] - 1 : (i64)step;
    if (entry < 0 || entry == table->hashes.size) return false;
    if (item_of<u32>(&table->hashes, entry) == search.hash) return true;
  }
}

inline i64 weight(const Candidates&) { return 0; }

// Captured containers are arrays of words. See compiler/frozen.py.

template <class T> T word_at(const u64* words, i64 at) { return ((const T*)words)[at]; }

// Each of `places` is an offset in words, above a size in bytes.
template <class Text> Text text_at(const u64* words, const u64* places, i64 at) {
  return Text((const u8*)(words + (places[at] >> 32)), (i32)places[at]);
}

inline Range span_at(const u64* bounds, i64 at) {
  return {(i64)bounds[at], 1, (i64)(bounds[at + 1] - bounds[at])};
}

inline bool is_in_span(const u64* bounds, i64 span, i64 at) {
  return bounds[span] <= at && at < bounds[span + 1];
}

// `buckets` is a mask, and then their bounds.
inline Range bucket_of(const u64* buckets, i64 hash) { return span_at(buckets + 1, hash & *buckets); }

}  // namespace py
