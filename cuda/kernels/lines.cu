// Dividing raw text into lines, into pieces of about one span that end in whitespace, or at a
// delimiter.
//
// A line ends after "\n", after a "\r" that no "\n" follows, and at the end of a file. One text may
// hold many files; `file_ends` is sorted, and its last is `size`. Where there is no delimiter, the
// text may be in UTF-16, whose byte order `wide` gives.
#include "kernels/kernel.cuh"
#include "kernels/utf16.cuh"

constexpr i64 span_bytes = 64;

// Bit i says that byte i of `word` is `byte`.
inline u64 matches(u64 word, u8 byte) {
  constexpr u64 low_seven = 0x7f7f7f7f7f7f7f7full;
  u64 difference = word ^ 0x0101010101010101ull * byte;
  u64 high_bits = ~(((difference & low_seven) + low_seven) | difference | low_seven);
  return high_bits * 0x0002040810204081ull >> 56;
}

// Bit i says that byte i of a span is the last of a line, or of a piece.
struct LastBytes {
  u64 of_lines, of_pieces;

  LastBytes(i64 span, const u8* text, i64 size, const i64* file_ends, i64 files, Wide wide) {
    i64 start = span * span_bytes, length = lesser(span_bytes, size - start);
    u64 feeds = 0, returns = 0, spaces = 0, zeros = 0;
#pragma unroll
    for (int at = 0; at < span_bytes; at += 8) {
      u64 word = at < length ? *(const u64*)(text + start + at) : 0;
      feeds |= matches(word, '\n') << at;
      returns |= matches(word, '\r') << at;
      spaces |= (matches(word, ' ') | matches(word, '\t')) << at;
      if (wide) zeros |= matches(word, 0) << at;
    }
    if (wide) {
      auto units = [&](u64 found) {
        constexpr u64 second_bytes = 0xaaaaaaaaaaaaaaaaull;
        return (wide == big_endian ? found & zeros << 1 : found << 1 & zeros) & second_bytes;
      };
      feeds = units(feeds), returns = units(returns), spaces = units(spaces);
    }
    const u8* next = text + start + span_bytes;
    u64 next_is_feed =
        returns >> 63 && start + span_bytes < size && (wide ? unit_at(next, wide) : *next) == '\n';
    u64 blanks = feeds | returns | spaces, last_of_files = 0;
    i64 file = first_where(files, [&](i64 i) { return file_ends[i] > start; });
    for (; file < files && file_ends[file] <= start + length; ++file)
      last_of_files |= 1ull << (file_ends[file] - 1 - start);

    u64 before_feeds = feeds >> (wide ? 2 : 1) | next_is_feed << 63;
    u64 present = ~0ull >> (span_bytes - length);
    of_lines = (feeds | (returns & ~before_feeds) | last_of_files) & present;
    of_pieces = ((blanks & -blanks) | last_of_files) & present;
  }
};

// A count is of lines in its low half, and of pieces in its high half if they are wanted. `counts`
// has one more entry than there are spans, where the scan leaves the total.
KERNEL count_parts(i64 spans, const u8* text, i64 size, const i64* file_ends, i64 files,
                   Wide wide, i64 with_pieces, u64* counts) {
  for (i64 span : each(spans)) {
    if (with_pieces) {
      LastBytes last(span, text, size, file_ends, files, wide);
      counts[span] = count_ones(last.of_lines) | (u64)count_ones(last.of_pieces) << 32;
    } else {
      counts[span] = count_ones(LastBytes(span, text, size, file_ends, files, wide).of_lines);
    }
    if (span == 0) counts[spans] = 0;
  }
}

// Part i is the bytes from bounds[i] up to bounds[i + 1].
KERNEL bound_parts(i64 spans, const u8* text, i64 size, const i64* file_ends, i64 files,
                   Wide wide, i64 are_pieces, const u64* offsets, i64* bounds) {
  for (i64 span : each(spans)) {
    if (span == 0) bounds[0] = 0;
    i64* next = bounds + (are_pieces ? offsets[span] >> 32 : (u32)offsets[span]) + 1;
    u64 last = are_pieces ? LastBytes(span, text, size, file_ends, files, wide).of_pieces
                          : LastBytes(span, text, size, file_ends, files, wide).of_lines;
    for (; last; last &= last - 1) *next++ = span * span_bytes + trailing_zeros(last) + 1;
  }
}

// The parts that str.split makes of each file, with their delimiters. Occurrences that overlap form
// a chain, in which only the first is sure to be taken, so the span in which a chain starts owns all
// of its parts.
struct Delimited {
  static constexpr i64 longest_chain = 1 << 20;  // A longer one would keep its thread too long.
  const u8* text;
  i64 size;
  const i64* file_ends;
  i64 files;
  const u8* delimiter;
  i64 length, overlaps_itself;
  const u8* has_empty_last;  // For each file: whether a part follows a delimiter that ends it.

  // Calls `found` with the end of each part that the span owns, in order. False for a long chain.
  template <class Found> bool each_end(i64 span, Found found) const {
    i64 start = span * span_bytes, stop = lesser(start + span_bytes, size);
    u64 candidates = 0;
#pragma unroll
    for (int at = 0; at < span_bytes; at += 8)
      if (start + at < stop)
        candidates |= matches(*(const u64*)(text + start + at), *delimiter) << at;

    i64 file = first_where(files, [&](i64 i) { return file_ends[i] > start; });
    for (i64 low = file ? file_ends[file - 1] : 0; low < stop; low = file_ends[file++]) {
      i64 high = file_ends[file];
      for (; candidates; candidates &= candidates - 1) {
        i64 at = start + trailing_zeros(candidates);
        if (at >= high) break;
        if (starts_chain(at, low, high) && !follow_chain(at, file, found)) return false;
      }
      if (high <= stop && !(high - length >= low && occurs(high - length, high))) found(high);
    }
    return true;
  }

  bool occurs(i64 at, i64 high) const {
    if (at + length > high) return false;
    for (i64 i = 0; i < length; ++i)
      if (text[at + i] != delimiter[i]) return false;
    return true;
  }

  bool starts_chain(i64 at, i64 low, i64 high) const {
    if (!occurs(at, high)) return false;
    for (i64 before = at - 1; overlaps_itself && before > at - length && before >= low; --before)
      if (occurs(before, high)) return false;
    return true;
  }

  template <class Found> bool follow_chain(i64 first, i64 file, Found& found) const {
    i64 high = file_ends[file], last = first, end = first + length;
    found(end);
    for (i64 at = first + 1; overlaps_itself && at < last + length; ++at) {
      if (!occurs(at, high)) continue;
      if (at - first > longest_chain) return false;
      last = at;
      if (at >= end) found(end = at + length);
    }
    if (last + length == high && (end < high || has_empty_last[file])) found(high);
    return true;
  }
};

// As count_parts. The high half of a count says that a chain is too long.
KERNEL count_delimited(i64 spans, const u8* text, i64 size, const i64* file_ends, i64 files,
                       const u8* delimiter, i64 length, i64 overlaps_itself,
                       const u8* has_empty_last, u64* counts) {
  Delimited parts{text, size, file_ends, files, delimiter, length, overlaps_itself, has_empty_last};
  for (i64 span : each(spans)) {
    u64 count = 0;
    bool is_whole = parts.each_end(span, [&](i64) { ++count; });
    counts[span] = is_whole ? count : 1ull << 32;
    if (span == 0) counts[spans] = 0;
  }
}

KERNEL bound_delimited(i64 spans, const u8* text, i64 size, const i64* file_ends, i64 files,
                       const u8* delimiter, i64 length, i64 overlaps_itself,
                       const u8* has_empty_last, const u64* offsets, i64* bounds) {
  Delimited parts{text, size, file_ends, files, delimiter, length, overlaps_itself, has_empty_last};
  for (i64 span : each(spans)) {
    if (span == 0) bounds[0] = 0;
    i64* next = bounds + offsets[span] + 1;
    if (offsets[span] != offsets[span + 1]) parts.each_end(span, [&](i64 end) { *next++ = end; });
  }
}
