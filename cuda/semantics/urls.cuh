// Percent-decoding. The rest of urllib.parse is in the compiler's prelude.
#pragma once
#include "semantics/writer.cuh"

namespace py {

// Or -1.
inline i32 hex_digit_value(u8 byte) {
  if ((u8)(byte - '0') < 10) return byte - '0';
  return (u8)((byte | 0x20) - 'a') < 6 ? (byte | 0x20) - 'a' + 10 : -1;
}

// Gives up where CPython would put a replacement character.
inline bool unquote(Arena* arena, const Str& text, bool plus_is_space, Str& result) {
  u64 special = 0;
  for (i32 at = 0; at < text.size; at += 8) {
    u64 word = text.stored(at);
    special |= bytes_between(word, '%', '%') | (plus_is_space ? bytes_between(word, '+', '+') : 0);
  }
  if (!special) return result = text, true;
  Writer writer{arena};
  if (!writer.reserve(text.size)) return false;
  for (i32 at = 0; at < text.size; ++at) {
    u64 word = text.word(at);
    u8 byte = word;
    i32 high = hex_digit_value(word >> 8), low = hex_digit_value(word >> 16);
    if (byte == '%' && (high | low) >= 0) byte = 16 * high + low, at += 2;
    else if (byte == '+' && plus_is_space) byte = ' ';
    writer.data[writer.size++] = byte;
  }
  return writer.finish(result) && is_valid(result);
}

}  // namespace py
