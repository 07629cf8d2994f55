// The parts of a text in UTF-16 or in a code page, written again as UTF-8. What the encoding does
// not allow comes out as invalid UTF-8, so that CPython takes the record.
#include "kernels/kernel.cuh"
#include "kernels/utf16.cuh"
#include "semantics/str.cuh"

// Entry i of `table` is for the byte 128 + i: up to three bytes, and in the highest their number.
template <class Put> void from_code_page(const u8* text, const u8* end, const u32* table, Put put) {
  for (; text < end; text += 8) {
    i32 count = lesser<i64>(8, end - text);
    u64 word = Bytes(text, count).word(0);
    if (!high_bits(word)) {
      put(word, count);
      continue;
    }
    for (; count--; word >>= 8) {
      u32 entry = word & 0x80 ? table[word & 0x7f] : (word & 0x7f) | 1 << 24;
      put(entry, entry >> 24);
    }
  }
}

template <class Put> void from_utf16(const u8* text, const u8* end, Wide wide, Put put) {
  while (text < end) {
    if (end - text >= 8) {
      u64 word = Bytes(text, 8).word(0);
      if (wide == big_endian) word = word >> 8 | word << 56;
      if (!(word & 0xff80ff80ff80ff80ull)) {  // Four characters of ASCII.
        word = (word | word >> 8) & 0x0000ffff0000ffffull;
        put(word | word >> 16, 4);
        text += 8;
        continue;
      }
    }
    u32 c = unit_at(text, wide);
    text += 2;
    if (c >> 10 == 0xd800 >> 10 && text < end && unit_at(text, wide) >> 10 == 0xdc00 >> 10) {
      c = 0x10000 + ((c & 0x3ff) << 10 | (unit_at(text, wide) & 0x3ff));
      text += 2;
    }
    Encoded encoded(c);
    put(encoded.bytes, encoded.width);
  }
}

// Calls `put(bytes, count)` for runs of up to eight.
template <class Put>
void in_utf8(const u8* text, const i64* bounds, Wide wide, const u32* table, Put put) {
  if (wide) from_utf16(text + bounds[0], text + bounds[1], wide, put);
  else from_code_page(text + bounds[0], text + bounds[1], table, put);
}

// `sizes` has one more entry than there are parts, where the scan leaves the total.
KERNEL measure_parts(i64 count, const u8* text, const i64* bounds, Wide wide, const u32* table,
                     u64* sizes) {
  for (i64 i : each(count)) {
    u64 size = 0;
    in_utf8(text, bounds + i, wide, table, [&](u64, i32 bytes) { size += bytes; });
    sizes[i] = size;
  }
}

KERNEL transcode_parts(i64 count, const u8* text, const i64* bounds, Wide wide, const u32* table,
                       const u64* starts, u8* target) {
  for (i64 i : each(count)) {
    // Neighbouring threads write far apart, so each store costs as much as one of eight bytes.
    u8* next = target + starts[i];
    u64 held = 0;
    i32 used = 0;
    in_utf8(text, bounds + i, wide, table, [&](u64 word, i32 bytes) {
      for (; bytes--; word >>= 8) {
        if ((u64)next & 7) *next++ = word;
        else held |= (word & 0xff) << 8 * used++;
        if (used == 8) *(u64*)next = held, next += 8, held = used = 0;
      }
    });
    for (; used--; held >>= 8) *next++ = held;
  }
}
