// The operators and methods that make a new str or bytes. They return a view if nothing changes.
#pragma once
#include "semantics/characters.cuh"
#include "semantics/writer.cuh"

namespace py {

template <class Text> void put_copies(Writer& writer, const Text& text, i64 count) {
  if (count <= 0 || !text.size || !writer.reserve(lesser(count, 1ll << 30) * text.size)) return;
  while (count--) writer.put(text);
}

// For an edit that has written all that replaces the text before the offset `kept`.
template <class Text> bool finish_with(Writer& writer, const Text& text, i32 kept, Text& result) {
  if (!writer.capacity) return result = from(text, kept), true;
  writer.put(from(text, kept));
  return writer.finish(result);
}

template <class Text> bool concatenate(Arena* arena, Text head, Text tail, Text& result) {
  if (!head.size || !tail.size) return result = head.size ? head : tail, true;
  Writer writer{arena};
  writer.reserve((i64)head.size + tail.size);
  writer.put(head), writer.put(tail);
  return writer.finish(result);
}

// `+` in a loop. One text at a time has spare room after it, which makes `s += piece` linear
// whatever else is built meanwhile. Other sums wear that claim down by their size, then take it.
template <class Text> bool lengthen(Arena* arena, Text head, Text tail, Text& result) {
  i64 size = (i64)head.size + tail.size;
  if (head.data + head.size == arena->spare && head.is_plain() &&
      tail.size + 8 <= arena->spare_size) {
    i32 skew = (u64)arena->spare & 7;
    Writer{arena, arena->spare - skew, skew, skew + arena->spare_size}.put(tail);
    arena->spare += tail.size, arena->spare_size -= tail.size;
    return result = Text(head.data, size), true;
  }
  if (size < arena->spare_size) {
    arena->spare_size -= size;
    return concatenate(arena, head, tail, result);
  }
  Writer writer{arena};
  if (!writer.reserve(2 * size)) return false;
  writer.put(head), writer.put(tail);
  arena->spare = writer.data + size, arena->spare_size = writer.capacity - size;
  return result = Text(writer.data, size), true;
}

// The steps that it took to make `result` from `text`, beyond those for what was added.
inline i64 weight_of_copy(Span text, Span result) {
  return text.data == result.data ? 0 : weight(text);
}

inline i64 weight_of_copies(Span text, i64 count) {
  return text.size ? lesser(greater(count, 0ll), 1ll << 30) * (weight(text) + 1) : 0;
}

template <class Text> bool repeat_text(Arena* arena, Text text, i64 count, Text& result) {
  Writer writer{arena};
  put_copies(writer, text, count);
  return writer.finish(result);
}

// A negative `count` sets no limit.
template <class Text>
bool replace(Arena* arena, Text text, Text old, Text with, i64 count, Text& result) {
  Writer writer{arena};
  bool has_changed = false;
  for (; count && writer.capacity >= 0; count -= count > 0, has_changed = true) {
    i32 at = old.size || !has_changed ? search(text, old) : text.size ? first_of(text).size : -1;
    if (at < 0) break;
    writer.put(between(text, 0, at)), writer.put(with);
    text = from(text, at + old.size);
  }
  return finish_with(writer, text, 0, result);
}

// Padding

// `align` is that of a format, or 'c' for center(), which places an odd character in its own way.
template <class Text>
NOINLINE bool pad_text(Arena* arena, Text text, i64 width, Text fill, i64 align, Text& result) {
  i64 missing = greater(width, 0ll) - length(text);
  if (missing <= 0) return result = text, true;
  i64 before = align == '<' ? 0 : align == '>' ? missing : missing / 2;
  if (align == 'c') before += missing & width & 1;
  Writer writer{arena};
  put_copies(writer, fill, before), writer.put(text), put_copies(writer, fill, missing - before);
  return writer.finish(result);
}

template <class Text>
NOINLINE bool fill_with_zeros(Arena* arena, Text text, i64 width, Text zero, Text& result) {
  i64 missing = greater(width, 0ll) - length(text);
  if (missing <= 0) return result = text, true;
  bool has_sign = text.size && (*text.data == '+' || *text.data == '-');
  Writer writer{arena};
  writer.put(between(text, 0, has_sign));
  put_copies(writer, zero, missing), writer.put(from(text, has_sign));
  return writer.finish(result);
}

template <class Text>
NOINLINE bool expand_tabs(Arena* arena, Text text, i64 stride, Text space, Text& result) {
  if (magnitude(stride) > 256) return false;
  Writer writer{arena};
  i32 kept = 0, column = 0;
  for (i32 at = 0; at < text.size; at += width_at(text, at)) {
    u8 byte = text.data[at];
    i32 advance = byte != '\t' ? 1 : stride > 0 ? stride - column : 0;
    column = byte == '\n' || byte == '\r' || column + advance >= stride ? 0 : column + advance;
    if (byte != '\t') continue;
    writer.put(between(text, kept, at)), put_copies(writer, space, advance);
    kept = at + 1;
  }
  return finish_with(writer, text, kept, result);
}

// Characters

inline bool is_no_character(Arena*, i64 code) { return code == (i32)code && (u32)code > 0x10ffff; }

inline bool character_of(Arena* arena, i64 code, Str& result) {
  if ((u64)code > 0x10ffff || code >> 11 == 0xd800 >> 11) return false;
  Writer writer{arena};
  writer.put_character(code);
  return writer.finish(result);
}

}  // namespace py
