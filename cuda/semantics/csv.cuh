// csv.reader, a line at a time. A pass over its words shows that a line is of the usual kind,
// whose fields are views. Any other is written again, in a form that is as easy to cut.
#pragma once
#include "semantics/writer.cuh"

namespace py {

// Its characters are distinct, ASCII and no line ends. Zero stands for none.
struct CsvDialect {
  u8 delimiter, quote, escape;
  bool doubles_quotes, skips_spaces, is_strict;
};

// A field that starts with `quote` ends at the next, which a separator or the end follows.
struct CsvRow {
  using Item = Str;
  Str rest;
  bool has_more = false;
  u8 separator = 0, quote = 0;
};

inline bool next(CsvRow& row, Str& field) {
  if (!row.has_more) return false;
  const Str rest = row.rest;
  bool is_quoted = row.quote && rest.size && leading_byte(rest) == row.quote;
  i32 end = lesser(search_byte(rest, is_quoted ? row.quote : row.separator, is_quoted), rest.size);
  field = between(rest, is_quoted, end);
  row.has_more = end + is_quoted < rest.size;
  if (row.has_more) row.rest = from(rest, end + is_quoted + 1);
  return true;
}

inline i64 weight(const CsvRow& row) { return weight(row.rest); }

inline bool is_line_end(u8 byte) { return byte == '\n' || byte == '\r'; }

// Whether only its delimiters have a meaning.
inline bool is_bare(const Str& text, CsvDialect dialect) {
  u64 found = 0;
  for (i32 at = 0; at < text.size; at += 8) {
    u64 word = text.word(at);
    // This borrows only from bytes after one that is found.
    auto bytes = [=](u8 c) { return c ? ((word ^ repeated(c)) - repeated(1)) & ~word : 0; };
    found |= bytes(dialect.quote) | bytes(dialect.escape) | bytes('\n') | bytes('\r');
  }
  return !high_bits(found) && !dialect.skips_spaces;
}

// Whether quotes only enclose whole fields, and nothing is to be left out of those.
inline bool is_usual(const Str& text, CsvDialect dialect) {
  // Each mask has the high bit of some bytes. These three are of the word before.
  u64 inside = 0, delimiters = repeated(0x80), closing = 0, faults = 0;
  for (i32 at = 0; at < text.size; at += 8) {
    u64 word = text.word(at);
    auto bytes = [=](u8 byte) { return byte ? bytes_between(word, byte, byte) : 0; };
    u64 quotes = bytes(dialect.quote);
    inside = inside >> 56 ^ quotes;
    inside ^= inside << 8, inside ^= inside << 16, inside ^= inside << 32;
    u64 starts = delimiters >> 56, closed = closing >> 56;
    delimiters = bytes(dialect.delimiter) & ~inside, closing = quotes & ~inside;
    starts |= delimiters << 8, closed |= closing << 8;
    closed &= ~0ull >> (64 - 8 * distance_up_to(8, at, text.size));
    faults |= (quotes & inside & ~starts) | (closed & ~delimiters) | bytes(dialect.escape);
    faults |= (bytes('\n') | bytes('\r')) & ~inside;
    if (dialect.skips_spaces) faults |= starts & bytes(' ');
  }
  return !faults && !(inside >> 63);
}

// The fields of any line, with a byte between them that UTF-8 never has. The line's ending starts
// at `end`. Gives no fields where the reader would raise, or go on to a further line.
NOINLINE inline CsvRow rewritten(Arena* arena, Str line, i32 end, CsvDialect dialect,
                                 bool is_last) {
  constexpr u8 separator = 0xff;
  enum { starting, bare, quoted, after_quote } state = starting;
  Writer writer{arena};
  CsvRow row{{}, true, separator, 0};
  if (!writer.reserve(line.size)) return {};
  bool is_escaped = false;
  u64 word = 0;
  for (i32 at = 0; at < (state == quoted ? line.size : end); ++at) {
    word = at & 7 ? word >> 8 : line.word(at);
    u8 byte = word;
    bool is_quote = byte && byte == dialect.quote;
    if (is_line_end(byte) && state != quoted) return {};
    if (is_escaped) {
      is_escaped = false;
    } else if (byte && byte == dialect.escape && state != after_quote) {
      is_escaped = true, state = state == quoted ? quoted : bare;
      continue;
    } else if (is_quote && state != bare) {
      bool is_doubled = state == after_quote;
      state = state != quoted ? quoted : dialect.doubles_quotes ? after_quote : bare;
      if (!is_doubled) continue;
    } else if (state == starting && dialect.skips_spaces && byte == ' ') {
      continue;
    } else if (state != quoted && byte == dialect.delimiter) {
      byte = separator, state = starting;
    } else if (state != quoted) {
      if (state == after_quote && dialect.is_strict) return {};
      state = bare;
    }
    writer.data[writer.size++] = byte;
  }
  if (is_escaped || (state == quoted && (dialect.is_strict || !is_last))) return {};
  writer.finish(row.rest);
  return row;
}

// No field of a line within `limit` bytes can pass csv.field_size_limit().
template <u8 delimiter, u8 quote, u8 escape, bool... options>
bool read_csv(Arena* arena, const Str& line, i64 limit, bool is_last, CsvRow& row) {
  constexpr CsvDialect dialect{delimiter, quote, escape, options...};
  if (line.size > limit) return false;
  i32 end = line.size;
  while (end && is_line_end(line.data[end - 1])) --end;
  row = {between(line, 0, end), end > 0, delimiter, 0};
  if (is_bare(row.rest, dialect)) return true;
  if (is_usual(row.rest, dialect)) return row.quote = quote, true;
  row = rewritten(arena, line, end, dialect, is_last);
  return row.has_more;
}

// What iterating an io.StringIO gives.
struct FileLines {
  using Item = Str;
  Str rest;
};

inline FileLines file_lines(const Str& text) { return {text}; }
inline i64 weight(const FileLines& lines) { return weight(lines.rest); }

inline bool next(FileLines& lines, Str& line) {
  i32 end = lesser(search_byte(lines.rest, '\n', 0) + 1, lines.rest.size);
  line = between(lines.rest, 0, end), lines.rest = from(lines.rest, end);
  return end;
}

}  // namespace py
