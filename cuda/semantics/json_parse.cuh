// json.loads: one pass that validates a text, and writes a tape of its tokens in the arena.
// Strings and numbers are decoded only when they are read.
#pragma once
#include "semantics/json_tokens.cuh"

namespace py::json {

struct Value {
  const u8* text = nullptr;
  Token* node = nullptr;  // Where the token is on the tape.
  Token token;

  Span bytes() const { return {text + token.place(), token.size()}; }
  Value at(Token* other) const { return {text, other, *other}; }
};

// Moves a document to a text without escapes, since keys are compared by their bytes.
NOINLINE inline const u8* decode_all(Arena* arena, const u8* text, Token* tape, i32 count) {
  Writer writer{arena};
  for (i32 at = 0; at < count; ++at) {
    Value value{text, tape + at, tape[at]};
    Kind kind = value.token.kind();
    if (value.token.is_container()) continue;
    i32 start = writer.size;
    if (kind == Kind::escaped) kind = unescape(value.bytes(), writer) ? Kind::text : Kind::unheld;
    else writer.put(Bytes(value.bytes().data, value.bytes().size));
    if (writer.capacity < 0) return nullptr;
    Span made(writer.data + start, writer.size - start);
    tape[at] = Token(kind, start, made.size, made.size ? mark_of(made.stored(0), made.size) : 0);
  }
  Bytes decoded;
  return writer.finish(decoded) ? decoded.data : nullptr;
}

// A turn of the loop takes one value, with its key and with the brackets that close after it.
// The token of an open container holds its parent's place and count, so there is no stack.
NOINLINE inline Value parse(Arena* arena, Span text) {
  constexpr i32 deepest = 64;
  const Value unsure{nullptr, nullptr, {Kind::unsure, 0, 0}};
  i32 capacity = 32, used = 0, open = 0, count = 0, depth = 0;
  Token* tape = text.size <= Token::longest ? (Token*)arena->take(8 * capacity) : nullptr;
  if (!tape) return unsure;
  u64 are_dicts = 0;  // A bit for each open container, the innermost lowest.
  bool has_escaped_key = false;
  Scanner scanner(text);
  scanner.skip_blanks();
  do {
    if (are_dicts & 1) {
      Token key = tape[used++] = scanner.string();
      has_escaped_key |= key.kind() == Kind::escaped;
      scanner.skip_blanks(), scanner.take(':');
    }
    ++count;
    u8 first = scanner.byte();
    bool is_first_item = first == '[' || first == '{';
    if (is_first_item) {
      tape[used] = Token(Kind::list, open, count);
      open = used++, count = 0, are_dicts = are_dicts << 1 | (first == '{');
      if (++depth > deepest) scanner.give_up();
      scanner.take(first);
    } else {
      tape[used++] = first == '"' ? scanner.string() : scanner.atom();
      scanner.skip_blanks();
    }
    for (; depth && scanner.byte() == (are_dicts & 1 ? '}' : ']'); is_first_item = false) {
      Token parent = tape[open];
      tape[open] = Token(are_dicts & 1 ? Kind::dict : Kind::list, used - open - 1, count);
      open = parent.place(), count = parent.size(), are_dicts >>= 1, --depth;
      scanner.take(scanner.byte());
    }
    if (depth && !is_first_item) scanner.take(',');
    if (used + 2 > capacity) {
      i32 more = capacity / 2;
      tape = (Token*)arena->grow((u8*)tape, 8ull * capacity, 8ull * used, 8ull * (capacity + more));
      capacity += more;
      if (!tape) scanner.give_up();
    }
  } while (depth && !scanner.has_failed());

  if (scanner.is_unsure()) return unsure;
  arena->shrink((u8*)tape, 8 * capacity, 8 * used);
  if (!scanner.is_at_end()) return {nullptr, nullptr, {Kind::broken, 0, 0}};
  const u8* data = has_escaped_key ? decode_all(arena, text.data, tape, used) : text.data;
  return data ? Value{data, tape, *tape} : unsure;
}

NOINLINE inline Value parse_mapped(Arena* arena, Str text) {
  Writer writer{arena};
  writer.put(text);
  return writer.finish(text) ? parse(arena, text) : Value{nullptr, nullptr, {Kind::unsure, 0, 0}};
}

// The result may be broken.
inline bool loads(Arena* arena, Str text, Value& result) {
  result = text.is_plain() ? parse(arena, text) : parse_mapped(arena, text);
  return result.token.kind() != Kind::unsure;
}

// A zero in the first two bytes, or a BOM, would have CPython choose another encoding.
inline bool loads(Arena* arena, Bytes text, Value& result) {
  bool has_zero = text.size > 1 && !(text.data[0] && text.data[1]);
  if (has_zero || (text.size && text.data[0] >= 0x80) || !valid_utf8(text.data, text.size))
    return false;
  return loads(arena, Str(text.data, text.size), result);
}

inline bool is_valid(Value value) { return value.token.kind() != Kind::broken; }

}  // namespace py::json
