// Reading the values that json.loads gives. A function takes only the kinds that it is named for.
#pragma once
#include "semantics/containers.cuh"
#include "semantics/json_parse.cuh"

namespace py::json {

inline bool is_among(Value value, Kind first, Kind last) {
  return first <= value.token.kind() && value.token.kind() <= last;
}

inline bool is_none(Value value) { return value.token.kind() == Kind::null; }
inline bool is_bool(Value value) { return is_among(value, Kind::no, Kind::yes); }
inline bool is_int(Value value) { return value.token.kind() == Kind::integer; }
inline bool is_float(Value value) { return value.token.kind() == Kind::real; }
inline bool is_number(Value value) { return is_among(value, Kind::no, Kind::real); }
inline bool is_str(Value value) { return is_among(value, Kind::text, Kind::unheld); }
inline bool is_list(Value value) { return value.token.kind() == Kind::list; }
inline bool is_dict(Value value) { return value.token.kind() == Kind::dict; }
inline bool is_sized(Value value) { return value.token.kind() >= Kind::text; }
inline bool are_of_a_kind(Value a, Value b) { return a.token.kind() == b.token.kind(); }

// The steps that it takes to decode a value, or to find something in it.
inline i64 weight(Value value) {
  if (!value.token.is_container()) return value.token.size() >> 3;
  return value.token.place() == value.token.size() ? 0 : value.token.size();
}

// Numbers and strings

inline bool as_bool(Value value) { return value.token.kind() == Kind::yes; }

struct ParsedInt { i64 value; bool valid; };

NOINLINE inline ParsedInt parse_integer(Span text) {
  bool is_negative = *text.data == '-';
  text.data += is_negative, text.size -= is_negative;
  if (text.size > 19) return {0, false};
  i32 at = (text.size - 1) % 8 + 1;
  u64 value = eight_digits(text.stored(0) << (64 - 8 * at));
  for (; at < text.size; at += 8) value = value * 100000000 + eight_digits(text.stored(at));
  return {(i64)(is_negative ? -value : value), value <= 0x7fffffffffffffffull + is_negative};
}

// Also of a bool.
inline bool as_int(Value value, i64& result) {
  ParsedInt parsed = is_int(value) ? parse_integer(value.bytes()) : ParsedInt{as_bool(value), true};
  return result = parsed.value, parsed.valid;
}

NOINLINE inline ParsedFloat parse_real(Span text, const u64* fives) {
  ParsedFloat parsed;
  parsed.valid = parse_float(text, fives, parsed.value);
  return parsed;
}

inline bool as_float(Value value, const u64* fives, f64& result) {
  ParsedFloat parsed = parse_real(value.bytes(), fives);
  return result = parsed.value, parsed.valid;
}

// Null if it cannot be held.
NOINLINE inline Span decoded(Arena* arena, Span text) {
  Writer writer{arena};
  Bytes result;
  return unescape(text, writer) && writer.finish(result) ? result : Span();
}

inline bool as_str(Arena* arena, Value value, Str& result) {
  Span text = value.token.kind() == Kind::escaped ? decoded(arena, value.bytes()) : value.bytes();
  result = Str(text.data, text.size);
  return text.data && value.token.kind() != Kind::unheld;
}

// The keys of a dict have been decoded.
inline bool as_key(Value key, Str& result) {
  return result = Str(key.bytes().data, key.bytes().size), key.token.kind() == Kind::text;
}

inline Value of_text(Span text) { return {text.data, nullptr, {Kind::text, 0, (u32)text.size}}; }

// Of all but a float.
inline bool is_true(Value value) {
  if (!is_int(value)) return is_sized(value) ? value.token.size() : as_bool(value);
  const u8* digits = value.bytes().data;
  return digits[*digits == '-'] != '0';
}

// Lists and dicts

inline Token* after(Token* node) { return node + 1 + (node->is_container() ? node->place() : 0); }
inline Value value_of(Value key) { return key.at(key.node + 1); }
inline i64 size_of(Value container) { return container.token.size(); }

inline Value item_at(Value list, i64 at) {
  Token* node = list.node + 1;
  if (list.token.place() == list.token.size()) return list.at(node + at);
  for (; at; --at) node = after(node);
  return list.at(node);
}

// The last value for a key, or null.
NOINLINE inline Token* search(const u8* text, Token* dict, Str key) {
  if (key.size > Token::longest) return nullptr;
  Token wanted(Kind::text, 0, key.size, key.size ? mark_of(key.word(0), key.size) : 0);
  Token *found = nullptr, *end = after(dict);
  for (Token* node = dict + 1; node < end; node = after(node + 1))
    if (node->is_like(wanted) && equal(Str(text + node->place(), key.size), key)) found = node + 1;
  return found;
}

inline bool find(Value dict, Str key, Value& result) {
  Token* found = search(dict.text, dict.node, key);
  return found && (result = dict.at(found), true);
}

// Enters the keys in a table that is dropped at once. False also if too many of them collide.
NOINLINE inline bool has_distinct_keys(Arena* arena, Value dict) {
  i32 size = dict.token.size(), slot_count = 4 << (63 - leading_zeros(size));
  i32 probes = 4 * size + 64, *slots = (i32*)arena->take(sizeof(i32) * slot_count);
  if (!slots) return false;
  for (i32 slot = 0; slot < slot_count; ++slot) slots[slot] = 0;
  auto key_at = [=](Token* node) { return Bytes(dict.text + node->place(), node->size()); };
  for (Token* node = dict.node + 1; size--; node = after(node + 1)) {
    i32 slot = hash_text(key_at(node)) & (slot_count - 1);
    for (; slots[slot]; slot = (slot + 1) & (slot_count - 1))
      if (!probes-- || equal(key_at(node), key_at(dict.node + slots[slot]))) return false;
    slots[slot] = node - dict.node;
  }
  arena->shrink((u8*)slots, sizeof(i32) * slot_count, 0);
  *dict.node = Token(Kind::dict, dict.token.place(), dict.token.size(), 1);
  return true;
}

// Whether a container's tokens are its items, as they are unless a dict repeats a key.
inline bool is_countable(Arena* arena, Value value) {
  return !is_dict(value) || size_of(value) < 2 || value.node->mark() ||
         has_distinct_keys(arena, value);
}

// A sequence of a list's items, a dict's keys or a string's characters.
struct Members {
  using Item = Value;
  const u8* text;
  Token* node;  // Null for a string.
  i32 left;
  bool has_keys;
};

inline bool members(Arena* arena, Value value, Members& result) {
  result = {value.text, nullptr, value.token.size(), is_dict(value)};
  if (value.token.is_container()) return result.node = value.node + 1, is_countable(arena, value);
  Str text;
  return as_str(arena, value, text) && (result.text = text.data, result.left = text.size, true);
}

inline bool next(Members& members, Value& item) {
  if (!members.left) return false;
  if (members.node) {
    item = {members.text, members.node, *members.node};
    members.node = after(members.node + members.has_keys), --members.left;
    return true;
  }
  i32 width = utf8_width(*members.text);
  item = of_text({members.text, width});
  return members.text += width, members.left -= width, true;
}

inline i64 weight(const Members& members) { return members.node ? 0 : members.left >> 3; }

}  // namespace py::json

namespace py {
using json::next;
using json::weight;
}  // namespace py
