// Numbers as text. First come the digits, after any minus; `lay_out_number` adds what else a format
// asks for. `type` is the format's letter.
#pragma once
#include "semantics/building.cuh"
#include "semantics/decimal.cuh"
#include "semantics/parse.cuh"

namespace py {

// Writes text from its last byte to its first, into room that is known to suffice.
struct Backwards {
  u8 *end, *at;

  bool open(Arena* arena, i32 room) { return (at = arena->take(room)) && (end = at += room); }
  void put(u8 byte) { *--at = byte; }
  Str text() const { return Str(at, end - at); }

  template <u32 base> void put_number(u64 value, i32 least, u8 ten = 'a') {
    for (; value || least > 0; value /= base, --least) {
      u8 digit = value % base;
      put(digit < 10 ? '0' + digit : ten + digit - 10);
    }
  }
};

// With at `least` so many digits, which is 1 or more.
template <u32 base> bool int_text(Arena* arena, i64 x, i64 least, i64 type, Str& result) {
  Backwards out;
  if (!out.open(arena, greater<i32>(least, base < 10 ? 64 : 20) + 1)) return false;
  out.put_number<base>(magnitude(x), least, type == 'X' ? 'A' : 'a');
  if (x < 0) out.put('-');
  return result = out.text(), true;
}

// `type` may also be 'r' for repr(), or 'n' for none with a precision. Empty to give up.
NOINLINE inline Str spell_float(Arena* arena, f64 x, u8 type, i32 precision, bool is_alternate,
                                bool drops_minus_zero, const u64* fives) {
  Backwards out;
  u8 kind = type | 0x20, capital = kind ^ type;
  if (!is_finite(x)) {
    if (!out.open(arena, 4)) return {};
    for (u32 name = is_nan(x) ? 0x6e616e : 0x696e66; name; name >>= 8) out.put(name ^ capital);
    if (x < 0) out.put('-');
    return out.text();
  }
  bool is_general = kind != 'e' && kind != 'f', needs_fraction = kind == 'r' || kind == 'n';
  if (is_general) precision = kind == 'r' ? 17 : greater(precision, 1);
  Binary binary = binary_of(x);
  Decimal number = x == 0        ? Decimal{0, 0, true}
                   : kind == 'r' ? shortest_decimal(binary, fives)
                   : kind == 'f' ? fixed_decimal(binary, precision, fives)
                                 : significant_decimal(binary, precision + !is_general, fives);
  if (!number.is_valid) return {};
  u64 digits = number.digits;
  i32 last = digits ? number.exponent : 0;  // The powers of ten of the last digit and of the first.
  for (; digits && digits % 10 == 0; digits /= 10) ++last;
  i32 first = last;
  for (u64 rest = digits; rest >= 10; rest /= 10) ++first;

  bool is_scientific = is_general ? first < -4 || first >= precision - needs_fraction : kind == 'e';
  i32 units = is_scientific ? first : 0, places = precision;
  if (is_general) {
    places = is_alternate && kind != 'r' ? precision - 1 - (first - units) : units - last;
    places = greater<i32>(places, needs_fraction && !is_scientific);
  }
  if (!out.open(arena, greater(first, units) - units + places + 8)) return {};
  if (is_scientific) {
    out.put_number<10>(magnitude(first), 2);
    out.put(first < 0 ? '-' : '+'), out.put('e' ^ capital);
  }
  bool has_minus = to_bits(x) >> 63 && (digits || !drops_minus_zero);
  for (i32 power = units - places; power <= greater(first, units); ++power) {
    if (power == units && (places || is_alternate)) out.put('.');
    out.put('0' + (power < last ? 0 : digits % 10));
    if (power >= last) digits /= 10;
  }
  if (has_minus) out.put('-');
  return out.text();
}

inline bool float_text(Arena* arena, f64 x, i64 type, i64 precision, bool is_alternate,
                       bool drops_minus_zero, const u64* fives, Str& result) {
  result = spell_float(arena, x, type, precision, is_alternate, drops_minus_zero, fives);
  return result.size;
}

// Puts `plus` where there is no minus, then `prefix`, then `fill` up to `width`. A `separator`
// parts the leading digits into groups. Those of 4 are of another base, where all are digits.
NOINLINE inline bool lay_out_number(Arena* arena, Str text, Str plus, Str prefix, Str fill,
                                    i64 width, i64 separator, i64 group, Str& result) {
  Writer writer{arena};
  bool has_minus = *text.data == '-';
  writer.put(has_minus ? between(text, 0, 1) : plus), writer.put(prefix);
  text = from(text, has_minus);
  i32 count = 0, room = width - writer.size;
  while (separator && count < text.size && (group == 4 || is_digit(text.data[count]))) ++count;
  room -= text.size - count;
  i32 shown = count;
  if (count && *fill.data == '0') shown = greater<i32>(count, room - (room - 1) / (group + 1));
  put_copies(writer, fill, room - shown - (shown - 1) / group);
  for (i32 left = shown; left--;) {
    writer.put_byte(left < count ? text.data[count - 1 - left] : '0');
    if (left && left % group == 0) writer.put_byte(separator);
  }
  writer.put(from(text, count));
  return writer.finish(result);
}

}  // namespace py
