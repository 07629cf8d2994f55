// What rsplit() and splitlines() return. See split.cuh.
#pragma once
#include "semantics/characters.cuh"
#include "semantics/split.cuh"

namespace py {

// What rsplit() leaves whole, and then the pieces that it cuts off, found again from the left.
template <class Pieces> struct Headed {
  using Item = typename Pieces::Item;
  Item head;
  Pieces rest;
  bool has_head;
};

template <class Pieces> bool next(Headed<Pieces>& pieces, typename Pieces::Item& item) {
  if (!pieces.has_head) return next(pieces.rest, item);
  return item = pieces.head, pieces.has_head = false, true;
}

template <class Pieces> i64 weight(const Headed<Pieces>& pieces) { return weight(pieces.rest); }

template <class Text> bool split_from_end(Text text, i64 splits, Headed<Words<Text>>& words) {
  Text head = splits < 0 ? between(text, 0, 0) : strip_right(text);
  for (; head.size && splits; --splits) {
    while (head.size && !space_width(last_of(head), 0)) head.size -= last_of(head).size;
    head = strip_right(head);
  }
  return words = {head, split_words(from(text, head.size), -1), head.size > 0}, true;
}

// Gives up where matches overlap, so that the search from the left would find another.
template <class Text>
bool split_from_end(Text text, Text separator, i64 splits, Headed<Fields<Text>>& fields) {
  Text head = text;
  for (i32 at; splits && (at = search_back(head, separator)) >= 0; splits -= splits > 0) {
    i32 start = at + separator.size;
    bool is_last = head.size == text.size;
    if (!is_last && separator.size > 1 && start + search(from(text, start), separator) != head.size)
      return false;
    head.size = at;
  }
  Text rest = from(text, lesser(head.size + separator.size, text.size));
  fields = {head, split_fields(rest, separator, -1), true};
  fields.rest.spent = head.size == text.size;
  return true;
}

template <class Text> struct TextLines {
  using Item = Text;
  Text rest;
  bool keeps_ends;
};

template <class Text> TextLines<Text> split_lines(const Text& text, i64 keeps_ends) {
  return {text, keeps_ends != 0};
}

inline bool ends_line(const Bytes& text, i32 at) {
  return text.data[at] == '\n' || text.data[at] == '\r';
}

inline bool ends_line(const Str& text, i32 at) {
  u32 c = code_point(text.stored(at));
  return c - '\n' < 4 || c - 0x1c < 3 || c == 0x85 || c - 0x2028 < 2;
}

template <class Text> bool next(TextLines<Text>& lines, Text& line) {
  Text rest = lines.rest;
  if (!rest.size) return false;
  i32 end = 0, gap = 0;
  while (end < rest.size) {
    u64 word = rest.stored(end);  // Controls, and the first bytes of wide characters.
    u64 found = bytes_between(word, '\n', 0x1e) | high_bits(word & word << 1);
    end = lesser(end + (found ? first_byte(found) : 8), rest.size);
    if (!found) continue;
    if (ends_line(rest, end)) {
      gap = (u16)rest.stored(end) == ('\n' << 8 | '\r') ? 2 : width_at(rest, end);
      break;
    }
    ++end;
  }
  line = between(rest, 0, end + lines.keeps_ends * gap), lines.rest = from(rest, end + gap);
  return true;
}

template <class Text> i64 weight(const TextLines<Text>& lines) { return weight(lines.rest); }

}  // namespace py
