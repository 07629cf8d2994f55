// int() and float() of text. Underscores, and digits or spaces beyond ASCII, give up. Letters count
// in either case, so the stored bytes of a lowered view serve.
#pragma once
#include "semantics/number.cuh"
#include "semantics/str.cuh"

namespace py {

inline bool is_blank(u8 byte) { return byte == ' ' || (u8)(byte - '\t') < 5; }
inline bool is_digit(u8 byte) { return (u8)(byte - '0') < 10; }

// Drops the blanks around a number, and its sign. Returns whether that was a minus.
inline bool take_sign(Span& text) {
  while (text.size && is_blank(text.data[text.size - 1])) --text.size;
  while (text.size && is_blank(*text.data)) ++text.data, --text.size;
  u8 sign = text.size ? *text.data : 0;
  if (sign == '-' || sign == '+') ++text.data, --text.size;
  return sign == '-';
}

inline bool parse_int(Span text, i64 base, i64& result) {
  bool negative = take_sign(text);
  if (!text.size || text.size > 64 || base < 2 || base > 36) return false;
  u64 value = 0;
  for (i32 at = 0; at < text.size; ++at) {
    u8 byte = text.data[at], letter = (byte | 0x20) - 'a';
    u32 digit = is_digit(byte) ? byte - '0' : letter < 26 ? letter + 10 : 36;
    if (digit >= base) return false;
    if (value >> 58 && value > ((1ull << 63) - digit) / base) return false;
    value = value * base + digit;
  }
  result = negative ? -value : value;
  return value <= 0x7fffffffffffffffull + negative;
}

// digits * 10**exponent by Eisel and Lemire's method ("Number Parsing at a Gigabyte per Second"),
// or 0 outside the normal floats. `fives` is tables.powers_of_five(). digits != 0.
inline f64 scale_decimal(u64 digits, i32 exponent, const u64* fives) {
  if (exponent < -342 || exponent > 308) return 0;
  i32 zeros = leading_zeros(digits);
  digits <<= zeros;
  const u64* five = fives + 2 * (exponent + 342);
  u64 high = multiply_high(digits, five[0]), low = digits * five[0];
  if ((high & 0x1ff) == 0x1ff) {
    u64 more = multiply_high(digits, five[1]);
    low += more, high += low < more;
  }
  i32 top = high >> 63, binary = (217706 * exponent >> 16) + 63 + top - zeros + 1023;
  u64 mantissa = high >> (top + 9);
  bool tie = low <= 1 && exponent >= -4 && exponent <= 23 && mantissa << (top + 9) == high;
  if (tie && (mantissa & 3) == 1) --mantissa;
  mantissa = (mantissa + 1) >> 1;
  if (binary <= 0 || binary + (mantissa >> 53) >= 0x7ff) return 0;
  return from_bits(((u64)(binary - 1) << 52) + mantissa);  // the leading bit adds the 1 back
}

// The float that unsigned text spells, or -1 to give up.
inline f64 parse_magnitude(Span text, const u64* fives) {
  if (text.size == 3 || text.size == 8) {
    u64 name = text.stored(0) | repeated(0x20) >> (64 - 8 * text.size);
    constexpr u64 inf = 0x666e69, infinity = 0x7974696e69666e69, nan = 0x6e616e;  // as spelled
    if (name == inf || name == infinity) return from_bits(0x7ffull << 52);
    if (name == nan) return from_bits(0xfffull << 51);
  }
  u64 digits = 0;
  i32 at = 0, exponent = 0;
  bool point = false, cut = false;
  for (; at < text.size; ++at) {
    u8 byte = text.data[at];
    if (byte == '.' && !point) point = true;
    else if (!is_digit(byte)) break;
    else if (digits < 1000000000000000000) digits = 10 * digits + (byte - '0'), exponent -= point;
    else cut |= byte != '0', exponent += !point;
  }
  if (at == point) return -1;
  if (at < text.size) {
    if ((text.data[at++] | 0x20) != 'e' || at == text.size) return -1;
    u8 sign = text.data[at];
    at += sign == '-' || sign == '+';
    if (at == text.size || text.size - at > 6) return -1;
    i32 written = 0;
    for (; at < text.size; ++at) {
      if (!is_digit(text.data[at])) return -1;
      written = 10 * written + (text.data[at] - '0');
    }
    exponent += sign == '-' ? -written : written;
  }
  if (!digits) return 0;
  if (!(digits >> 53) && exponent >= -22 && exponent <= 22)
    return exponent < 0 ? digits / power_of_ten(-exponent) : digits * power_of_ten(exponent);
  f64 value = scale_decimal(digits, exponent, fives);
  return value == 0 || (cut && value != scale_decimal(digits + 1, exponent, fives)) ? -1 : value;
}

struct ParsedFloat { f64 value; bool valid; };

NOINLINE inline ParsedFloat parse_any_float(Span text, const u64* fives) {
  bool negative = take_sign(text);
  f64 value = parse_magnitude(text, fives);
  return {negative ? -value : value, value != -1};
}

// The number that eight ASCII digits spell, where a zero byte counts as "0".
inline u32 eight_digits(u64 word) {
  word = (word & repeated(0x0f)) * (10 << 8 | 1) >> 8;
  word = (word & 0x00ff00ff00ff00ff) * (100 << 16 | 1) >> 16;
  return (word & 0x0000ffff0000ffff) * (10000ull << 32 | 1) >> 32;
}

// Text like "-12.3" that fits one word takes no loop, so the lanes of a warp stay together.
inline bool parse_short_float(u64 word, i32 size, f64& result) {
  bool negative = (u8)word == '-';
  word >>= 8 * negative, size -= negative;
  u64 others = high_bits(~bytes_between(word, '0', '9'));
  i32 whole = others ? first_byte(others) : 8;
  if (whole < size) {
    if ((u8)(word >> 8 * whole) != '.') return false;
    u64 after = ~0ull << 8 * whole;
    word = (word & ~after) | (word >> 8 & after), --size;
  }
  if (!size || bytes_between(word, '0', '9') != repeated(0x80) >> (64 - 8 * size)) return false;
  f64 value = eight_digits(word << (64 - 8 * size)) / power_of_ten(size - whole);
  return result = negative ? -value : value, true;
}

inline bool parse_float(Span text, const u64* fives, f64& result) {
  if (text.size && text.data[text.size - 1] == '\n') --text.size;
  if (text.size && text.size <= 8 && parse_short_float(text.stored(0), text.size, result))
    return true;
  ParsedFloat parsed = parse_any_float(text, fives);
  return result = parsed.value, parsed.valid;
}

// After a failure to parse: whether CPython is sure to raise ValueError.

// Such a byte may be a digit, a space or an underscore that only CPython reads.
inline bool is_doubtful(u8 byte) { return byte >= 0x80 || byte == '_' || (u8)(byte - 0x1c) < 4; }

inline bool is_doubtful(Span text) {
  bool found = false;
  for (i32 at = 0; at < text.size; ++at) {
    u8 byte = text.data[at], letter = byte | 0x20;
    found |= is_doubtful(byte);
    bool is_named = (u8)(letter - 'a') < 26 && 0x1082131 >> (letter - 'a') & 1;  // a e f i n t y
    bool is_mark = byte == '+' || byte == '-' || byte == '.';
    if (!(is_doubtful(byte) || is_digit(byte) || is_blank(byte) || is_named || is_mark)) return false;
  }
  return found;
}

inline bool take_digits(Span& text) {
  i32 size = text.size;
  while (text.size && is_digit(*text.data)) ++text.data, --text.size;
  return text.size < size;
}

inline bool take_either(Span& text, u8 one, u8 other) {
  return text.size && (*text.data == one || *text.data == other) && (++text.data, text.size--);
}

NOINLINE inline bool is_no_int(Span text, i64 base) {
  if (base != 10 || is_doubtful(text)) return false;
  take_sign(text);
  return !take_digits(text) || text.size;
}

NOINLINE inline bool is_no_float(Span text, const u64*) {
  if (is_doubtful(text)) return false;
  take_sign(text);
  bool has_digits = take_digits(text);
  if (take_either(text, '.', '.')) has_digits |= take_digits(text);
  if (has_digits && take_either(text, 'e', 'E'))
    take_either(text, '+', '-'), has_digits = take_digits(text);
  return !has_digits || text.size;
}

}  // namespace py
