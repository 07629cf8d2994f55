// How the map kernels get record i of a chunk. `buffers` holds the addresses of its buffers.
// A reader returns false for a record that only CPython can read.
#pragma once
#include "kernels/kernel.cuh"
#include "kernels/rows.cuh"

// Buffers: a text in UTF-8, the bounds of its parts as they were read, and their bounds in it.
template <bool are_lines> struct TextReader {
  static constexpr i64 longest = 1 << 24;  // A longer part would keep its one thread too long.

  static bool read(const u64* buffers, i64 i, Str& part) {
    const i64* bounds = (const i64*)buffers[2];
    u8* text = (u8*)buffers[0] + bounds[i];
    i64 size = bounds[i + 1] - bounds[i];
    if (size > longest) return false;
    // The line's own thread rewrites its end in place: "\r" as "\n", and "\r\n" as "\n\n" with the
    // last byte unused. No line ends in "\n\n" otherwise, so a second pass reads the same line.
    if (are_lines && size > 1 && (text[size - 2] == '\r' || text[size - 2] == '\n')) --size;
    if (are_lines && text[size - 1] == '\r') text[size - 1] = '\n';
    part = Str(text, size);
    return valid_utf8(text, size);
  }
};

using LineReader = TextReader<true>;
using VerbatimReader = TextReader<false>;

// Buffers: a byte for each record that says whether the others hold it, or null if they hold all.
// Then for each field its values. A string has three: codes, bounds and text. A record's code is
// the number of its string, and if the codes are null, that is the record's own number.
struct ColumnReader {
  template <class Record> static bool read(const u64* buffers, i64 i, Record& record) {
    return take(buffers, i, record);
  }

  // Moves `buffers` past the column's.
  template <class Record> static bool take(const u64*& buffers, i64 i, Record& record) {
    const u8* fits = (const u8*)*buffers++;
    field(buffers, i, record);
    return !fits || fits[i];
  }

 private:
  static void field(const u64*&, i64, None&) {}
  static void field(const u64*&, i64, Tuple<>&) {}

  template <class T> static void field(const u64*& buffers, i64 i, T& value) {
    if constexpr (is_string<T>) {
      const i32* codes = (const i32*)*buffers++;
      const i64* bounds = (const i64*)*buffers++ + (codes ? codes[i] : i);
      value = T((const u8*)*buffers++ + bounds[0], bounds[1] - bounds[0]);
    } else {
      value = ((const T*)*buffers++)[i];
    }
  }

  template <class Head, class... Tail>
  static void field(const u64*& buffers, i64 i, Tuple<Head, Tail...>& value) {
    field(buffers, i, value.head);
    field(buffers, i, value.tail);
  }
};

// Buffers: a ColumnReader's for each field of a tuple.
struct ColumnsReader {
  template <class Head, class... Tail>
  static bool read(const u64* buffers, i64 i, Tuple<Head, Tail...>& record) {
    bool fits = ColumnReader::take(buffers, i, record.head);
    return read(buffers, i, record.tail) && fits;
  }

  static bool read(const u64*, i64, Tuple<>&) { return true; }
};

// Buffers: a text's, the number of its files followed by their ends, and a ColumnReader's with a
// label for each file. A record is a line and then the fields of its file's label.
template <class Text> struct LabelledReader {
  template <class Record> static bool read(const u64* buffers, i64 i, Record& record) {
    const i64 stop = ((const i64*)buffers[1])[i + 1], *files = (const i64*)buffers[3];
    i64 file = first_where(files[0], [&](i64 at) { return files[at + 1] >= stop; });
    return ColumnReader::read(buffers + 4, file, record.tail) &&
           Text::read(buffers, i, record.head);
  }
};

// Buffers: an array, or each of a tuple of arrays.
struct ArrayReader {
  template <class Record> static bool read(const u64* buffers, i64 i, Record& record) {
    record = Record::at((const u8*)buffers[0], i);
    return true;
  }

  template <class Head, class... Tail>
  static bool read(const u64* buffers, i64 i, Tuple<Head, Tail...>& record) {
    return read(buffers, i, record.head) && read(buffers + 1, i, record.tail);
  }

  static bool read(const u64*, i64, Tuple<>&) { return true; }
};

template <class Reader> constexpr bool reads_text = false;
template <bool are_lines> constexpr bool reads_text<TextReader<are_lines>> = true;
template <class Text> constexpr bool reads_text<LabelledReader<Text>> = true;
