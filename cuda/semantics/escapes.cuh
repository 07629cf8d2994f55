// repr() and ascii() of text, and the codecs between str and bytes.
#pragma once
#include "semantics/building.cuh"

namespace py {

inline void put_hex_escape(Writer& writer, u32 c) {
  i32 count = c < 0x100 ? 2 : c < 0x10000 ? 4 : 8;
  writer.put_byte('\\'), writer.put_byte(count == 2 ? 'x' : count == 4 ? 'u' : 'U');
  while (count--) {
    u8 digit = c >> 4 * count & 15;
    writer.put_byte(digit < 10 ? '0' + digit : 'a' + digit - 10);
  }
}

inline bool may_show(const Str&, u32) { return true; }
inline bool may_show(const Bytes&, u32 byte) { return byte < 0x80; }

template <class Text>
NOINLINE bool quote_text(Arena* arena, Text text, const u32* printable, Str& result) {
  bool has_single = search_byte(text, '\'', 0) < text.size;
  u8 quote = has_single && search_byte(text, '"', 0) >= text.size ? '"' : '\'';
  Writer writer{arena};
  writer.put_byte(quote);
  for (i32 at = 0; at < text.size; at += width_at(text, at)) {
    u32 c = code_at(text, at);
    u8 letter = c == '\n' ? 'n' : c == '\r' ? 'r' : c == '\t' ? 't' : 0;
    if (c == quote || c == '\\') letter = c;
    if (letter) writer.put_byte('\\'), writer.put_byte(letter);
    else if (may_show(text, c) && look_up(printable, c)) writer.put_character(c);
    else put_hex_escape(writer, c);
  }
  writer.put_byte(quote);
  return writer.finish(result);
}

NOINLINE inline bool escape_beyond_ascii(Arena* arena, Str text, Str& result) {
  if (is_ascii(text)) return result = text, true;
  Writer writer{arena};
  for (i32 at = 0; at < text.size; at += width_at(text, at)) {
    u32 c = code_at(text, at);
    c < 0x80 ? writer.put_byte(c) : put_hex_escape(writer, c);
  }
  return writer.finish(result);
}

// Codecs. ASCII and Latin-1 hold the characters below a `limit`. `substitute` stands for any other.

inline Bytes stored_bytes(Span text) { return Bytes(text.data, text.size); }
inline Str as_decoded(Span text) { return Str(text.data, text.size); }

inline bool encode_utf8(Arena* arena, Str text, Bytes& result) {
  if (text.is_plain()) return result = stored_bytes(text), true;
  Writer writer{arena};
  writer.put(text);
  return writer.finish(result);
}

template <class Text> bool is_below(const Text& text, i64 limit) {
  if (is_ascii(text)) return true;
  for (i32 at = 0; at < text.size; at += width_at(text, at))
    if (code_at(text, at) >= limit) return false;
  return true;
}

inline void put_code(Writer& writer, u32 c, const Bytes&) { writer.put_byte(c); }
inline void put_code(Writer& writer, u32 c, const Str&) { writer.put_character(c); }

template <class From, class To>
bool recode(Arena* arena, From text, i64 limit, To substitute, To& result) {
  if (text.is_plain() && is_ascii(text)) return result = To(text.data, text.size), true;
  Writer writer{arena};
  for (i32 at = 0; at < text.size; at += width_at(text, at)) {
    u32 c = code_at(text, at);
    c < limit ? put_code(writer, c, substitute) : writer.put(substitute);
  }
  return writer.finish(result);
}

// An error is as long as the longest run of bytes that could begin a character, or one byte.
inline bool decode_leniently(Arena* arena, Bytes text, Str substitute, Str& result) {
  if (is_valid(text)) return result = as_decoded(text), true;
  Writer writer{arena};
  for (i32 at = 0, taken; at < text.size; at += taken) {
    u64 word = text.stored(at);
    u8 lead = word, second = word >> 8;
    bool is_lead = lead < 0x80 || (lead >= 0xc2 && lead <= 0xf4);
    bool is_in_range = second >= (lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80) &&
                       second <= (lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf);
    i32 width = utf8_width(lead);
    for (taken = 1; is_lead && is_in_range && taken < width && is_continuation(word >> 8 * taken);)
      ++taken;
    writer.put(is_lead && taken == width ? Str(text.data + at, width) : substitute);
  }
  return writer.finish(result);
}

}  // namespace py
