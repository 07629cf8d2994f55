// Dividing raw text into lines, or into pieces of about one span that end in whitespace.
//
// A line ends after "\n", after a "\r" that no "\n" follows, and at the end of a file. One text may
// hold many files; `file_ends` is sorted, and its last is `size`.
#include "kernels/kernel.cuh"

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

  LastBytes(i64 span, const u8* text, i64 size, const i64* file_ends, i64 files) {
    i64 start = span * span_bytes, length = lesser(span_bytes, size - start);
    u64 feeds = 0, returns = 0, spaces = 0;
#pragma unroll
    for (int at = 0; at < span_bytes; at += 8) {
      u64 word = at < length ? *(const u64*)(text + start + at) : 0;
      feeds |= matches(word, '\n') << at;
      returns |= matches(word, '\r') << at;
      spaces |= (matches(word, ' ') | matches(word, '\t')) << at;
    }
    u64 next_is_feed =
        returns >> 63 && start + span_bytes < size && text[start + span_bytes] == '\n';
    u64 blanks = feeds | returns | spaces, last_of_files = 0;
    i64 file = first_where(files, [&](i64 i) { return file_ends[i] > start; });
    for (; file < files && file_ends[file] <= start + length; ++file)
      last_of_files |= 1ull << (file_ends[file] - 1 - start);

    u64 present = ~0ull >> (span_bytes - length);
    of_lines = (feeds | (returns & ~(feeds >> 1 | next_is_feed << 63)) | last_of_files) & present;
    of_pieces = ((blanks & -blanks) | last_of_files) & present;
  }
};

// A count is of lines in its low half, and of pieces in its high half if they are wanted. `counts`
// has one more entry than there are spans, where the scan leaves the total.
KERNEL count_parts(i64 spans, const u8* text, i64 size, const i64* file_ends, i64 files,
                   i64 with_pieces, u64* counts) {
  for (i64 span : each(spans)) {
    if (with_pieces) {
      LastBytes last(span, text, size, file_ends, files);
      counts[span] = count_ones(last.of_lines) | (u64)count_ones(last.of_pieces) << 32;
    } else {
      counts[span] = count_ones(LastBytes(span, text, size, file_ends, files).of_lines);
    }
    if (span == 0) counts[spans] = 0;
  }
}

// Part i is the bytes from bounds[i] up to bounds[i + 1].
KERNEL bound_parts(i64 spans, const u8* text, i64 size, const i64* file_ends, i64 files,
                   i64 are_pieces, const u64* offsets, i64* bounds) {
  for (i64 span : each(spans)) {
    if (span == 0) bounds[0] = 0;
    i64* next = bounds + (are_pieces ? offsets[span] >> 32 : (u32)offsets[span]) + 1;
    u64 last = are_pieces ? LastBytes(span, text, size, file_ends, files).of_pieces
                          : LastBytes(span, text, size, file_ends, files).of_lines;
    for (; last; last &= last - 1) *next++ = span * span_bytes + trailing_zeros(last) + 1;
  }
}
