// What kind of characters a str has, by the table of compiler/tables.py's character_classes().
#pragma once
#include "semantics/text.cuh"

namespace py {

inline bool ord(const Str& text, i64& code) {
  if (!text.size || utf8_width(*text.data) != text.size) return false;
  code = code_point(text.word(0));
  return true;
}

// Whether some character is in `some`, each is in all of `each`, and none is in any of `none`.
inline bool has_classes(const Str& text, const u32* table, i64 some, i64 each, i64 none) {
  u32 seen = 0;
  for (i32 at = 0; at < text.size; at += utf8_width(text.data[at])) {
    u32 classes = look_up(table, code_point(text.word(at)));
    if ((classes & each) != each || classes & none) return false;
    seen |= classes;
  }
  return seen & some;
}

// A view maps no character into or out of ASCII, since that would change its width.
inline bool is_all_ascii(Span text) { return is_ascii(text); }

}  // namespace py
