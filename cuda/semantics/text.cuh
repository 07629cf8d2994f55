// The methods of str and bytes. `Text` is Str or Bytes; an offset counts bytes, and an index counts
// characters, as Python does.
#pragma once
#include "semantics/sequence.cuh"
#include "semantics/str.cuh"

namespace py {

template <class Text> Text between(Text text, i32 start, i32 stop) {
  text.data += start, text.size = stop - start;
  return text;
}

template <class Text> Text from(const Text& text, i32 start) {
  return between(text, start, text.size);
}

inline bool has_items(Span text) { return text.size; }
inline bool is_byte(i64 x) { return (u64)x < 256; }
inline bool is_plain(const Str& text) { return text.is_plain(); }
inline bool is_valid(Span text) { return valid_utf8(text.data, text.size); }
inline i64 extend_budget(i64 steps, Span text) { return steps + 32ll * text.size; }
// The steps that one scan costs.
inline i64 weight(Span text) { return text.size >> 3; }

// Characters

inline u64 continuations(u64 word) { return high_bits(word & ~(word << 1)); }

inline i64 length(const Bytes& text) { return text.size; }

inline i64 length(const Str& text) {
  i32 count = text.size;
  for (i32 at = 0; at < text.size; at += 8) count -= count_ones(continuations(text.stored(at)));
  return count;
}

// The offset of a character, or the size when there are too few. index >= 0.
inline i32 offset_of(const Bytes& text, i64 index) { return lesser<i64>(index, text.size); }

inline i32 offset_of(const Str& text, i64 index) {
  if (!index) return 0;
  if (index >= text.size) return text.size;
  i32 left = index;
  for (i32 at = 0; at < text.size; at += 8) {
    u64 starts = high_bits(~continuations(text.stored(at)));
    i32 count = count_ones(starts);
    if (left < count) {
      if (count == 8) return lesser(at + left, text.size);
      while (left--) starts &= starts - 1;
      return lesser(at + first_byte(starts), text.size);
    }
    left -= count;
  }
  return text.size;
}

// The first and the last character of text that is not empty.
inline Bytes first_of(const Bytes& text) { return between(text, 0, 1); }
inline Bytes last_of(const Bytes& text) { return from(text, text.size - 1); }
inline Str first_of(const Str& text) { return between(text, 0, utf8_width(*text.data)); }

inline Str last_of(const Str& text) {
  i32 at = text.size - 1;
  while (is_continuation(text.data[at])) --at;
  return from(text, at);
}

inline bool next(Str& text, Str& item) {
  if (!text.size) return false;
  item = first_of(text), text = from(text, item.size);
  return true;
}

inline bool next(Bytes& text, i64& item) {
  if (!text.size) return false;
  item = *text.data, text = from(text, 1);
  return true;
}

inline Str drop(const Str& text, i64 count) { return from(text, offset_of(text, count)); }
inline Bytes drop(const Bytes& text, i64 count) { return from(text, offset_of(text, count)); }

template <class Text> Text slice_text(Text text, i64 start, i64 stop) {
  count_from_start(text, start, stop);
  text = drop(text, start);
  return between(text, 0, offset_of(text, greater<i64>(stop - start, 0)));
}

inline Str slice(const Str& text, i64 start, i64 stop) { return slice_text(text, start, stop); }
inline Bytes slice(const Bytes& text, i64 start, i64 stop) { return slice_text(text, start, stop); }

// Searching

// Of text that is not empty. For a literal this is a constant, which word(0) is not.
template <class Text> u8 leading_byte(const Text& text) {
  return text.is_plain() ? *text.data : text.word(0);
}

template <class Text> bool starts_with(const Text& text, const Text& prefix) {
  return prefix.size <= text.size && equal(between(text, 0, prefix.size), prefix);
}

template <class Text> bool ends_with(const Text& text, const Text& suffix) {
  return suffix.size <= text.size && equal(from(text, text.size - suffix.size), suffix);
}

// The offset of the first `byte` from `at` on. With none, it is the size or more.
template <class Text> i32 search_byte(const Text& text, u8 byte, i32 at) {
  for (; at < text.size; at += 8) {
    u64 word = text.word(at) ^ repeated(byte);
    if (u64 zeros = high_bits((word - repeated(1)) & ~word)) return at + first_byte(zeros);
  }
  return at;
}

// The offset of the first match, or -1. Valid UTF-8 can match only at a character.
template <class Text> i32 search(const Text& text, const Text& needle) {
  if (!needle.size) return 0;
  u8 lead = leading_byte(needle);
  for (i32 at = 0;; ++at) {
    at = search_byte(text, lead, at);
    if (at > text.size - needle.size) return -1;
    if (needle.size == 1 || starts_with(from(text, at), needle)) return at;
  }
}

template <class Text> bool contains(const Text& text, const Text& needle) {
  return search(text, needle) >= 0;
}

// The offset of the last match, or -1.
template <class Text> i32 search_back(const Text& text, const Text& needle) {
  i32 at = text.size - needle.size;
  while (at >= 0 && !starts_with(from(text, at), needle)) --at;
  return greater(at, -1);
}

template <class Text>
i64 find(const Text& text, const Text& needle, i64 start, i64 stop, bool is_from_end) {
  count_from_start(text, start, stop);
  if (stop < start || (!needle.size && start > length(text))) return -1;
  Text part = slice(text, start, stop);
  i32 at = is_from_end ? search_back(part, needle) : search(part, needle);
  return at < 0 ? -1 : start + length(between(part, 0, at));
}

inline bool is_found(i64 index) { return index >= 0; }

template <class Text> i64 count(Text text, const Text& needle) {
  if (!needle.size) return length(text) + 1;
  i64 found = 0;
  for (i32 at; (at = search(text, needle)) >= 0; ++found) text = from(text, at + needle.size);
  return found;
}

template <class Text> i64 count(const Text& text, const Text& needle, i64 start, i64 stop) {
  if (!needle.size && find(text, needle, start, stop, false) < 0) return 0;
  return count(slice(text, start, stop), needle);
}

// Where partition() and rpartition() cut: the separator's two offsets, in the halves of a word.
// Without a match, it is empty at one end.
template <class Text> i64 first_cut(const Text& text, const Text& separator) {
  i32 at = search(text, separator);
  return at < 0 ? (i64)text.size << 32 | text.size : (i64)at << 32 | (at + separator.size);
}

template <class Text> i64 last_cut(const Text& text, const Text& separator) {
  i32 at = search_back(text, separator);
  return at < 0 ? 0 : (i64)at << 32 | (at + separator.size);
}

template <class Text> Text before_cut(Text text, i64 cut) { return between(text, 0, cut >> 32); }
template <class Text> Text in_cut(Text text, i64 cut) { return between(text, cut >> 32, cut); }
template <class Text> Text after_cut(const Text& text, i64 cut) { return from(text, cut); }

template <class Text> Text without_prefix(const Text& text, const Text& prefix) {
  return starts_with(text, prefix) ? from(text, prefix.size) : text;
}

template <class Text> Text without_suffix(const Text& text, const Text& suffix) {
  return ends_with(text, suffix) ? between(text, 0, text.size - suffix.size) : text;
}

// Whitespace, which no case mapping makes or changes

NOINLINE inline bool is_wide_space(Span character) {
  u32 c = code_point(character.stored(0));
  return c == 0x85 || c == 0xa0 || c == 0x1680 || (c >= 0x2000 && c <= 0x200a) || c == 0x2028 ||
         c == 0x2029 || c == 0x202f || c == 0x205f || c == 0x3000;
}

// The width of the space at an offset, or 0 if something else is there.
inline i32 space_width(const Bytes& text, i32 at) {
  u8 byte = text.data[at];
  return byte == ' ' || (u8)(byte - '\t') < 5;
}

inline i32 space_width(const Str& text, i32 at) {
  u8 lead = text.data[at];
  if (lead != 0xc2 && (u8)(lead - 0xe1) > 2) return (u8)(lead - 0x1c) < 5 || (u8)(lead - '\t') < 5;
  return is_wide_space(from(text, at)) ? utf8_width(lead) : 0;
}

template <class Text> Text strip_left(Text text) {
  for (i32 width; text.size && (width = space_width(text, 0));) text = from(text, width);
  return text;
}

template <class Text> Text strip_right(Text text) {
  for (i32 width; text.size && (width = space_width(last_of(text), 0));) text.size -= width;
  return text;
}

template <class Text> Text strip_left(Text text, const Text& unwanted) {
  while (text.size && contains(unwanted, first_of(text))) text = from(text, first_of(text).size);
  return text;
}

template <class Text> Text strip_right(Text text, const Text& unwanted) {
  while (text.size && contains(unwanted, last_of(text))) text.size -= last_of(text).size;
  return text;
}

// Case. The flags in an entry of lookup_tables.case_table():
constexpr u32 changes_width = 0x80, needs_context = 0x8000, is_cased = 0x800000;

// Whether each character maps, by itself, to one of its own width. A capital sigma does unless it
// ends a word.
NOINLINE inline bool maps_in_place(Span text, const u32* table) {
  for (i32 at = 0; at < text.size;) {
    u64 word = text.stored(at);
    if (!(word & 0x80)) {
      at += high_bits(word) ? first_byte(high_bits(word)) : 8;
      continue;
    }
    i32 width = utf8_width(word);
    u32 entry = look_up(table, code_point(word));
    if (entry & changes_width) return false;
    if (entry & needs_context && at && text.data[at - 1] != ' ' &&
        !(look_up(table, code_point(word >> 8 * width)) & is_cased))
      return false;
    at += width;
  }
  return true;
}

inline bool map_case(const Str& text, u32 flipped, const u32* table, Str& result) {
  result = text, result.flipped = flipped, result.case_table = table;
  if (text.flipped == flipped || is_ascii(text)) return true;
  return text.is_plain() && maps_in_place(text, table);
}

inline bool lower(const Str& text, const u32* table, Str& result) {
  return map_case(text, 'A', table, result);
}

inline bool upper(const Str& text, const u32* table, Str& result) {
  return map_case(text, 'a', table, result);
}

}  // namespace py
