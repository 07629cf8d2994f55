// Replacing characters one by one, by the tables of compiler/library/character_tables.py.
#pragma once
#include "semantics/building.cuh"

namespace py {

inline Str replacement(const u32* table, u32 entry) {
  return Str((const u8*)(table + entry + 1), table[entry]);
}

// `choose(at, character, with)` says whether a character is replaced, and sets with what.
template <class Choose> bool replace_each(Arena* arena, Str text, Choose choose, Str& result) {
  Writer writer{arena};
  i32 kept = 0;
  for (i32 at = 0, width; at < text.size; at += width) {
    u32 word = text.word(at);
    width = utf8_width(word);
    Str with;
    if (!choose(at, code_point(word), with)) continue;
    writer.put(between(text, kept, at)), writer.put(with);
    kept = at + width;
  }
  return finish_with(writer, text, kept, result);
}

inline bool find_replacement(const u32* table, u32 character, Str& with) {
  u32 entry = look_up(table, character);
  return entry && (with = replacement(table, entry), true);
}

inline bool translate(Arena* arena, Str text, const u32* table, Str& result) {
  auto choose = [=](i32, u32 c, Str& with) { return find_replacement(table, c, with); };
  return replace_each(arena, text, choose, result);
}

// Whether the sigma at an offset ends a word. `context` is case_context().
NOINLINE inline bool is_final_sigma(Str text, i32 at, const u32* context) {
  u32 before = 2, after = 2;
  for (Str head = between(text, 0, at); before & 2; head.size -= last_of(head).size)
    if (!head.size || !(before = look_up(context, code_at(last_of(head), 0)))) return false;
  for (at += 2; after & 2 && at < text.size; at += width_at(text, at))
    after = look_up(context, code_at(text, at));
  return after != 1;
}

// title(), capitalize() and swapcase(). The table `first` is for the first character, or for each
// one after an uncased one if `is_by_word`. `rest` makes a sigma small.
inline bool change_case(Arena* arena, Str text, const u32* first, const u32* rest,
                        const u32* context, bool is_by_word, Str final_sigma, Str& result) {
  bool is_first = true;
  auto choose = [&](i32 at, u32 character, Str& with) {
    bool was_first = is_first;
    is_first = is_by_word && !(look_up(context, character) & 1);
    if (character == 0x3a3 && !was_first && is_final_sigma(text, at, context))
      return with = final_sigma, true;
    return find_replacement(was_first ? first : rest, character, with);
  };
  return replace_each(arena, text, choose, result);
}

// As in text.cuh, but for any text.
inline bool lower(const Str& text, Arena* arena, const u32* usual, const u32* table,
                  const u32* context, Str final_sigma, Str& result) {
  return lower(text, usual, result) ||
         change_case(arena, text, table, table, context, false, final_sigma, result);
}

inline bool upper(const Str& text, Arena* arena, const u32* usual, const u32* table, Str& result) {
  return upper(text, usual, result) || translate(arena, text, table, result);
}

// unicodedata.normalize(). Gives up where marks would have to be reordered or composed.
inline bool normalize(Arena* arena, Str text, const u32* table, const u32* joints, Str& result) {
  if (is_ascii(text)) return result = text, true;
  u8 last = 0;
  bool is_sure = true;
  auto choose = [&](i32 at, u32 character, Str& with) {
    u32 joint = look_up(joints, character);
    is_sure &= !(at && joint >> 16) && !((u8)joint && (u8)joint < last);
    last = joint >> 8;
    return find_replacement(table, character, with);
  };
  return replace_each(arena, text, choose, result) && is_sure;
}

inline bool property_of(const Str& character, const u32* table, i64& entry) {
  return is_one_character(character) && (entry = look_up(table, code_at(character, 0)), true);
}

// `names` has two letters for each.
inline Str category_name(const Str& names, i64 at) { return between(names, 2 * at, 2 * at + 2); }

// Bytes

inline bool is_byte_table(Span table) { return table.size == 256; }

// An empty `table` leaves bytes as they are.
inline bool translate(Arena* arena, Bytes text, Bytes table, Bytes unwanted, Bytes& result) {
  Writer writer{arena};
  for (i32 at = 0; at < text.size; ++at) {
    u8 byte = text.data[at];
    if (search_byte(unwanted, byte, 0) < unwanted.size) continue;
    writer.put_byte(table.size ? table.data[byte] : byte);
  }
  return writer.finish(result);
}

}  // namespace py
