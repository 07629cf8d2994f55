// strftime(), isoformat() and str().
#pragma once
#include "semantics/dates_names.cuh"
#include "semantics/writer.cuh"

namespace py {

// The steps of a format. Each writes at most `longest` bytes, or returns false to give up.
namespace writing {

constexpr i32 longest = 16;

// At most `width` digits. `padding` fills that width, unless it is 0.
template <i32 width, u8 padding> void put_digits(Writer& writer, u32 value) {
  u64 word = 0;
  i32 count = 0;
  for (i32 i = 0; i < width; ++i, value /= 10) {
    u8 byte = !i || value ? '0' + value % 10 : padding;
    if (byte) word = word << 8 | byte, ++count;
  }
  writer.put_reserved(word, count);
}

inline void put_sixtieths(Writer& writer, bool has_colon, u32 value) {
  if (has_colon) writer.put_reserved(':', 1);
  put_digits<2, '0'>(writer, value % 60);
}

inline void put_fraction(Writer& writer, u32 microseconds) {
  if (microseconds) writer.put_reserved('.', 1), put_digits<6, '0'>(writer, microseconds);
}

template <u64 word, i32 count> struct Letters {
  static bool put(Writer& writer, Moment) { return writer.put_reserved(word, count), true; }
};

template <Part which, i32 width, u8 padding, i32 least = 0> struct Number {
  static bool put(Writer& writer, Moment moment) {
    i32 value = part<which>(moment);
    return put_digits<width, padding>(writer, value), value >= least;
  }
};

template <Part which, bool is_short> struct Name {
  static bool put(Writer& writer, Moment moment) {
    return writer.put(name_of<which, is_short>(part<which>(moment))), true;
  }
};

struct Milliseconds {
  static bool put(Writer& writer, Moment moment) {
    return put_digits<3, '0'>(writer, part<Part::microsecond>(moment) / 1000), true;
  }
};

struct AnyFraction {
  static bool put(Writer& writer, Moment moment) {
    return put_fraction(writer, part<Part::microsecond>(moment)), true;
  }
};

template <bool has_colons> struct Offset {
  static bool put(Writer& writer, Moment moment) {
    if (!is_aware(moment)) return true;
    u32 seconds = magnitude(utc_offset(moment.zone)) / one_second;
    writer.put_reserved(moment.zone < 0 ? '-' : '+', 1);
    put_digits<2, '0'>(writer, seconds / 3600);
    put_sixtieths(writer, has_colons, seconds / 60);
    if (seconds % 60) put_sixtieths(writer, has_colons, seconds);
    return true;
  }
};

struct ZoneName {
  static bool put(Writer& writer, Moment moment) {
    if (is_aware(moment)) writer.put_reserved('U' | 'T' << 8 | 'C' << 16, 3);
    if (utc_offset(moment.zone)) Offset<true>::put(writer, moment);
    return moment.zone != with_name(moment.zone);
  }
};

}  // namespace writing

template <class... Steps> bool write_time(Arena* arena, Moment moment, Str& text) {
  Writer writer{arena};
  return writer.reserve(writing::longest * sizeof...(Steps)) &&
         (... && Steps::put(writer, moment)) && writer.finish(text);
}

inline bool write_duration(Arena* arena, i64 duration, Str& text) {
  using namespace writing;
  Writer writer{arena};
  if (!writer.reserve(3 * longest)) return false;
  i64 days, rest;
  divmod(duration, one_day, days, rest);
  if (magnitude(days) > 99999999) return false;
  if (days) {
    if (days < 0) writer.put_reserved('-', 1);
    put_digits<8, 0>(writer, magnitude(days));
    writer.put_reserved(' ' | 'd' << 8 | 'a' << 16 | 'y' << 24, 4);
    if (magnitude(days) > 1) writer.put_reserved('s', 1);
    writer.put_reserved(',' | ' ' << 8, 2);
  }
  u32 seconds = rest / one_second;
  put_digits<2, 0>(writer, seconds / 3600);
  put_sixtieths(writer, true, seconds / 60);
  put_sixtieths(writer, true, seconds);
  put_fraction(writer, rest % one_second);
  return writer.finish(text);
}

}  // namespace py
