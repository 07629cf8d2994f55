// What split() returns: sequences that find each piece when it is asked for.
#pragma once
#include "semantics/text.cuh"

namespace py {

// The high bit of each byte that may begin a space, or lies past the end.
inline u64 possible_spaces(u64 word) {
  u64 found = bytes_between(word, 0, ' ');
  if (!high_bits(word)) return found;
  word ^= repeated(0x80);
  return found | bytes_between(word, 0x42, 0x42) | bytes_between(word, 0x61, 0x63);
}

// Split at runs of whitespace. `limited` says whether there is a maxsplit, so that the usual
// call counts nothing.
template <class Text> struct Words {
  using Item = Text;
  Text rest;
  bool limited;
  i64 splits;
};

template <class Text> Words<Text> split_words(const Text& text, i64 splits) {
  return {text, splits >= 0, splits};
}

template <class Text> bool next(Words<Text>& words, Text& word) {
  Text rest = strip_left(words.rest);
  if (!rest.size) return false;
  i32 end = words.limited && !words.splits-- ? rest.size : 0, gap = 0;
  while (end < rest.size) {
    u64 found = possible_spaces(rest.stored(end));
    end += found ? first_byte(found) : 8;
    if (!found || end == rest.size) continue;
    if ((gap = space_width(rest, end))) break;
    ++end;
  }
  word = between(rest, 0, end), words.rest = from(rest, end + gap);
  return true;
}

// Split at a separator, which is not empty.
template <class Text> struct Fields {
  using Item = Text;
  Text rest, separator;
  bool limited, spent;
  i64 splits;
};

template <class Text>
Fields<Text> split_fields(const Text& text, const Text& separator, i64 splits) {
  return {text, separator, splits >= 0, false, splits};
}

template <class Text> bool next(Fields<Text>& fields, Text& field) {
  if (fields.spent) return false;
  i32 at = fields.limited && !fields.splits-- ? -1 : search(fields.rest, fields.separator);
  fields.spent = at < 0;
  field = between(fields.rest, 0, fields.spent ? fields.rest.size : at);
  if (!fields.spent) fields.rest = from(fields.rest, at + fields.separator.size);
  return true;
}

template <class Text> i64 length(Fields<Text> fields) {
  const Text& text = fields.rest;
  u8 byte = leading_byte(fields.separator);
  if (fields.separator.size > 1 || !byte || byte >= 0x80 || fields.limited || fields.spent)
    return count_items(fields);
  i32 count = 1;
  for (i32 at = 0; at < text.size; at += 8)
    count += count_ones(bytes_between(text.word(at), byte, byte));
  return count;
}

template <class Text> i64 weight(const Words<Text>& words) { return weight(words.rest); }
template <class Text> i64 weight(const Fields<Text>& fields) { return weight(fields.rest); }

}  // namespace py
