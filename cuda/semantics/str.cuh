// Str and Bytes: views that are read a 64-bit word at a time. Their methods are in text.cuh.
//
// A view loads only aligned words that hold at least one of its bytes.
#pragma once
#include "semantics/base.cuh"

constexpr u64 repeated(u8 byte) { return 0x0101010101010101ull * byte; }
inline u64 high_bits(u64 word) { return word & repeated(0x80); }
// The index of the first byte that has a bit set. mask != 0.
inline i32 first_byte(u64 mask) { return trailing_zeros(mask) >> 3; }

// The high bit of each byte that lies in low..high, which are ASCII.
inline u64 bytes_between(u64 word, u8 low, u8 high) {
  u64 seven = word & repeated(0x7f);
  return high_bits((seven + repeated(0x80 - low)) & ~(seven + repeated(0x7f - high)) & ~word);
}

// How many bytes come before the first that is no ASCII digit.
inline i32 leading_digits(u64 word) {
  u64 others = high_bits(~bytes_between(word, '0', '9'));
  return others ? first_byte(others) : 8;
}

inline bool is_continuation(u8 byte) { return (byte & 0xc0) == 0x80; }
inline i32 utf8_width(u8 lead) { return lead < 0x80 ? 1 : lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4; }

// A code point in UTF-8, with the first byte lowest.
struct Encoded {
  u32 bytes;
  i32 width = 1;

  explicit Encoded(u32 c) : bytes(c) {
    if (c < 0x80) return;
    width = c < 0x800 ? 2 : c < 0x10000 ? 3 : 4, bytes = 0;
    for (i32 i = 1; i < width; ++i, c >>= 6) bytes = (bytes | 0x80 | (c & 0x3f)) << 8;
    bytes |= (u8)(0xf00 >> width) | c;
  }
};

// The character whose UTF-8 is in the low bytes of a word.
inline u32 code_point(u32 word) {
  u32 lead = word & 0xff, a = word >> 8 & 0x3f, b = word >> 16 & 0x3f, c = word >> 24 & 0x3f;
  if (lead < 0x80) return lead;
  if (lead < 0xe0) return (lead & 0x1f) << 6 | a;
  if (lead < 0xf0) return (lead & 0x0f) << 12 | a << 6 | b;
  return (lead & 0x07) << 18 | a << 12 | b << 6 | c;
}

// A character's entry in a table of compiler/library/lookup_tables.py: pages of 256, found through
// an index.
inline u32 look_up(const u32* table, u32 character) {
  return table[table[character >> 8] + (character & 0xff)];
}

struct Span {
  const u8* data = nullptr;
  i32 size = 0;

  Span() = default;
  Span(const u8* data, i32 size) : data(data), size(size) {}

  // The stored bytes offset..offset+7, little-endian, zero past the end. 0 <= offset < size.
  u64 stored(i32 offset) const {
    i32 skew = (u64)(data + offset) & 7, count = distance_up_to(8, offset, size);
    const u64* aligned = (const u64*)(data + offset - skew);
    // Bytes that lie in one word load it twice, which is cheaper than a branch.
    u64 word = aligned[0] >> 8 * skew | aligned[skew + count > 8] << 1 << (63 - 8 * skew);
    return word & ~0ull >> (64 - 8 * count);
  }
};

struct Bytes : Span {
  Bytes() = default;
  Bytes(const u8* data, i32 size) : Span(data, size) {}

  u64 word(i32 offset) const { return stored(offset); }
  bool is_plain() const { return true; }
};

// What to XOR into text.stored(offset) to map the case of its characters beyond ASCII.
NOINLINE inline u64 case_changes(Span text, i32 offset, const u32* table) {
  i32 at = offset, stop = lesser(text.size, offset + 8);
  while (is_continuation(text.data[at])) --at;
  u64 changes = 0;
  while (at < stop) {
    u8 lead = text.data[at];
    if (lead >= 0x80) {
      u64 change = look_up(table, code_point(text.stored(at))) & 0x7f7f7f7f;
      changes |= at < offset ? change >> 8 * (offset - at) : change << 8 * (at - offset);
    }
    at += utf8_width(lead);
  }
  return changes;
}

// Valid UTF-8 without surrogates. lower() and upper() copy nothing: they give a view that maps
// each character as it is read, to one of the same width.
struct Str : Span {
  u32 flipped = 0;                  // 'A' in a lowered view, 'a' in an uppered one
  const u32* case_table = nullptr;  // set with `flipped`

  Str() = default;
  Str(const u8* data, i32 size) : Span(data, size) {}

  // As stored(), but the bytes that Python sees.
  u64 word(i32 offset) const {
    u64 word = stored(offset);
    if (is_plain()) return word;
    word ^= bytes_between(word, flipped, flipped + 25) >> 2;
    return high_bits(word) ? word ^ case_changes(*this, offset, case_table) : word;
  }
  bool is_plain() const { return !flipped; }
};

// UTF-8 sorts by code point, so one order of bytes serves both types.
template <class View> int compare_views(const View& a, const View& b) {
  for (i32 at = 0; at < lesser(a.size, b.size); at += 8) {
    u64 x = a.word(at), y = b.word(at);
    if (x == y) continue;
    i32 shift = 8 * first_byte(x ^ y);
    return (u8)(x >> shift) < (u8)(y >> shift) ? -1 : 1;
  }
  return (a.size > b.size) - (a.size < b.size);
}

template <class View> bool equal_views(const View& a, const View& b) {
  if (a.size != b.size) return false;
  for (i32 at = 0; at < b.size; at += 8)
    if (a.word(at) != b.word(at)) return false;
  return true;
}

inline int compare(const Str& a, const Str& b) { return compare_views(a, b); }
inline int compare(const Bytes& a, const Bytes& b) { return compare_views(a, b); }
inline bool equal(const Str& a, const Str& b) { return equal_views(a, b); }
inline bool equal(const Bytes& a, const Bytes& b) { return equal_views(a, b); }

inline bool is_ascii(Span text) {
  if (!text.size) return true;
  i32 skew = (u64)text.data & 7, last = (skew + text.size - 1) >> 3;
  const u64* aligned = (const u64*)(text.data - skew);
  u64 seen = 0, word = aligned[0] & ~0ull << 8 * skew;
  for (i32 i = 1; i <= last; ++i) seen |= word, word = aligned[i];
  return !high_bits(seen | word << 8 * (-(skew + text.size) & 7));
}

NOINLINE inline bool valid_beyond_ascii(Span text) {
  for (i32 at = 0; at < text.size;) {
    u64 word = text.stored(at);
    if (!(word & 0x80)) {
      at += high_bits(word) ? first_byte(high_bits(word)) : 8;
      continue;
    }
    u8 lead = word;
    i32 width = utf8_width(lead);
    u32 tail = 0xc0c0c000u & ~0u >> (32 - 8 * width), character = code_point(word);
    if (lead < 0xc2 || lead > 0xf4 || (word & tail) != (tail & 0x80808080u)) return false;
    if (width == 3 && (character < 0x800 || character >> 11 == 0xd800 >> 11)) return false;
    if (width == 4 && (character < 0x10000 || character > 0x10ffff)) return false;
    at += width;
  }
  return true;
}

// Whether CPython's strict decoder takes these bytes.
inline bool valid_utf8(const u8* data, i32 size) {
  return is_ascii({data, size}) || valid_beyond_ascii({data, size});
}
