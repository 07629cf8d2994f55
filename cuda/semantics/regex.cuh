// What the matchers of compiler/library/regex_code.py are made of. Positions are offsets in bytes.
#pragma once
#include "semantics/arena.cuh"
#include "semantics/text.cuh"

namespace py {
namespace re {

// Sets of characters

// The members of a set beyond ASCII: all or none of them, or else a generated type with a table.
template <bool all> struct Uniform {
  static constexpr bool has_all = all, has_none = !all;
  static bool has(u32) { return all; }
};

struct Mixed {
  static constexpr bool has_all = false, has_none = false;

  // Pages of 512 bits, of which the last stands for all further ones.
  template <u32 count> static bool is_in(const u16 (&pages)[count], const u32* bits, u32 c) {
    return bits[16 * pages[lesser(c >> 9, count - 1)] + (c >> 5 & 15)] >> (c & 31) & 1;
  }
};

// An ASCII character is a member if an odd number of the `edges` are at or below it.
template <class Beyond, int... edges> struct Set {
  using Wide = Beyond;

  // The high bit of each byte that is an ASCII member.
  static u64 narrow_members(u64 word) {
    u64 seven = word & repeated(0x7f);
    return high_bits((0 ^ ... ^ (seven + repeated(0x80 - edges))) & ~word);
  }
};

// As text.word(at) for ASCII. Other bytes only stay other bytes, but that takes no table.
inline u64 narrow_word(const Str& text, i32 at) {
  u64 word = text.stored(at);
  return text.is_plain() ? word : word ^ bytes_between(word, text.flipped, text.flipped + 25) >> 2;
}

inline u8 narrow_byte(const Str& text, i32 at) {
  u8 byte = text.data[at];
  return !text.is_plain() && byte - text.flipped < 26 ? byte ^ 0x20 : byte;
}

template <class Wide> NOINLINE i32 width_by_table(Span rest, const u32* case_table) {
  u32 bytes = rest.stored(0);
  if (case_table) bytes ^= look_up(case_table, code_point(bytes)) & 0x7f7f7f7f;
  return Wide::has(code_point(bytes)) ? utf8_width(bytes) : 0;
}

// The width of the character at `at`, which is beyond ASCII, or 0 unless it is a member.
template <class Wide> i32 wide_width(const Str& text, i32 at) {
  if constexpr (Wide::has_none) return 0;
  else if constexpr (Wide::has_all) return utf8_width(text.data[at]);
  else return width_by_table<Wide>(from(text, at), text.case_table);
}

// Passes one member, if there is one.
template <class Set> bool take_one(const Str& text, i32& at) {
  if (at >= text.size) return false;
  u8 byte = narrow_byte(text, at);
  i32 width = byte < 0x80 ? Set::narrow_members(byte) >> 7 & 1
                          : wide_width<typename Set::Wide>(text, at);
  at += width;
  return width;
}

// Passes up to `most` members, and gives their number.
template <class Set> i32 take(const Str& text, i32& at, i32 most, i64& steps) {
  i32 left = most;
  while (left && at < text.size) {
    u64 word = narrow_word(text, at), stops = high_bits(~Set::narrow_members(word));
    i32 run = distance_up_to(lesser(stops ? first_byte(stops) : 8, left), at, text.size);
    at += run, left -= run;
    if (run == 8) continue;
    if (!left || !(word >> 8 * run & 0x80)) break;
    i32 width = wide_width<typename Set::Wide>(text, at);
    if (!width) break;
    at += width, --left;
  }
  if (most > 8) steps -= (most - left) >> 3;
  return most - left;
}

// Passes all members.
template <class Set> void take_all(const Str& text, i32& at, i64& steps) {
  using Wide = typename Set::Wide;
  i32 start = at;
  while (at < text.size) {
    u64 word = narrow_word(text, at);
    u64 stops = high_bits(~(Set::narrow_members(word) | (Wide::has_all ? word : 0)));
    i32 run = stops ? first_byte(stops) : 8;
    at += run;
    if (!stops) continue;
    if (Wide::has_all || Wide::has_none || !(word >> 8 * run & 0x80)) break;
    i32 width = wide_width<Wide>(text, at);
    if (!width) break;
    at += width;
  }
  at = lesser(at, text.size);
  steps -= (at - start) >> 3;
}

// Other things to match

// Whether the next `count` bytes are the low ones of `bytes`.
template <i32 count, u64 bytes> bool begins(const Str& text, i32 at) {
  if (!count || count > text.size - at) return !count;
  u64 word = bytes & repeated(0x80) ? text.word(at)
             : count > 1            ? narrow_word(text, at)
                                    : narrow_byte(text, at);
  return (word & ~0ull >> (-8 * count & 63)) == bytes;
}

template <i32 count, u64 bytes> bool take_bytes(const Str& text, i32& at) {
  return begins<count, bytes>(text, at) && (at += count);
}

// Goes back to the nearest character that may be a member and begins the `bytes`, unless that lies
// before `floor`. Testing those here keeps a warp's threads in one loop until each has a place.
template <class Set, i32 count, u64 bytes>
bool give_back(const Str& text, i32 floor, i32& at, i64& steps) {
  bool is_there = false;
  for (; !is_there && at > floor; --steps) {
    i32 passed = distance_up_to(8, floor, at);
    at -= passed;
    u64 word = narrow_word(text, at), leads = Set::Wide::has_none ? 0 : high_bits(word & word << 1);
    u64 found = (Set::narrow_members(word) | leads) << (64 - 8 * passed);
    if (!found) continue;
    at += passed - 1 - (leading_zeros(found) >> 3);
    is_there = begins<count, bytes>(text, at);
  }
  return is_there;
}

// One of 32 bits, the same for both cases of a letter, by which to rule options out quickly.
inline i32 lead_bit(const Str& text, i32 at) {
  return at < text.size && text.data[at] < 0x80 ? 1u << (text.data[at] & 31) : 1;
}

// As take_one and take_bytes, for a pattern that is too large to inline them. Each gives the new
// position, or -1.
template <class Set> NOINLINE i32 after_one(Str text, i32 at) {
  return take_one<Set>(text, at) ? at : -1;
}

NOINLINE inline i32 after_bytes(Str text, i32 at, i32 count, u64 bytes) {
  bool is_there = count <= text.size - at && !((text.word(at) ^ bytes) << (64 - 8 * count));
  return is_there ? at + count : -1;
}

inline bool step_back(const Str& text, i32& at, i32 count) {
  for (; count && at; --count) at -= last_of(between(text, 0, at)).size;
  return !count;
}

inline bool is_line_start(const Str& text, i32 at) { return !at || text.data[at - 1] == '\n'; }
inline bool is_line_end(const Str& text, i32 at) { return at == text.size || text.data[at] == '\n'; }
inline bool is_last_end(const Str& text, i32 at) { return at >= text.size - 1 && is_line_end(text, at); }

template <class Set> bool is_boundary(const Str& text, i32 at) {
  i32 before = at;
  return (step_back(text, before, 1) && take_one<Set>(text, before)) != take_one<Set>(text, at);
}

// A backreference. Whether two characters beyond ASCII differ only in case is left to CPython.
template <bool ignores_case>
bool take_again(const Str& text, i32& at, i32 start, i32 end, i64& steps) {
  if (end < 0) return false;
  Str wanted = between(text, start, end), rest = from(text, at);
  at += wanted.size, steps -= weight(wanted);
  if (!ignores_case) return starts_with(rest, wanted);
  for (i32 i = 0; i < wanted.size; ++i) {
    if (i == rest.size) return false;
    u8 a = wanted.data[i], b = rest.data[i];
    if (a == b || ((a ^ b) == 0x20 && (u8)((a | 0x20) - 'a') < 26)) continue;
    if ((a | b) & 0x80) steps = -1;
    return false;
  }
  return true;
}

// What each turn of a loop must remember, for the few patterns that can go back into a turn.
struct Stack {
  Arena* arena;
  i32* data = nullptr;
  i32 size = 0, capacity = 0;

  ~Stack() { arena->shrink((u8*)data, 4ull * capacity, 0); }

  template <class... Slots> bool push(Slots... slots) {
    if (size + (i32)sizeof...(slots) > capacity) {
      i32 wanted = 2 * (size + sizeof...(slots)) + 32;
      data = (i32*)arena->grow((u8*)data, 4ull * capacity, 4ull * size, 4ull * wanted);
      if (!data) return false;
      capacity = wanted;
    }
    ((data[size++] = slots), ...);
    return true;
  }

  template <class... Slots> void pop(Slots&... slots) {
    const i32* frame = data + (size -= sizeof...(slots));
    ((slots = *frame++), ...);
  }
};

// Matches

// Group g lies between marks 2g and 2g + 1, which are -1 if it took no part. The last mark is
// `lastindex`. A matcher starts where the match ends, and replaces it if it finds another.
template <int groups> struct Match {
  Str text;
  i32 marks[2 * groups + 3];
};

template <int groups> Match<groups> unmatched(const Str& text) { return {text, {-1, 0}}; }

template <int groups> bool unmatched(const Str& text, i64 pos, i64 endpos, Match<groups>& match) {
  pos = greater(pos, 0ll), endpos = greater(endpos, 0ll);
  match = {between(text, 0, offset_of(text, endpos)), {-1, offset_of(text, pos)}};
  return pos <= endpos;
}

// For a pattern that treats each word by itself: see compiler/word_wise.py.
template <int groups> Match<groups> unmatched_words(const Str& text) {
  return unmatched<groups>(text);
}

template <int mark, class Match> i64 mark_of(const Match& match) { return match.marks[mark]; }
template <class Match> Str subject(const Match& match) { return match.text; }

NOINLINE inline i64 index_at(const u8* data, i32 at) { return at < 0 ? -1 : length(Str(data, at)); }

template <int mark, class Match> i64 index_of(const Match& match) {
  return index_at(match.text.data, match.marks[mark]);
}

// Empty if the group took no part.
template <int group, bool is_optional, class Match> Str group_of(const Match& match) {
  i32 start = match.marks[2 * group], end = match.marks[2 * group + 1];
  return is_optional && end < 0 ? between(match.text, 0, 0) : between(match.text, start, end);
}

template <class Match> Str gap(const Match& earlier, const Match& later) {
  return between(earlier.text, earlier.marks[1], later.marks[0]);
}

template <class Match> Str rest_after(const Match& match) { return from(match.text, match.marks[1]); }

// Whether `count` or `maxsplit` allows one more.
inline bool allows(i64 limit, i64 done) { return !limit || done < limit; }

inline bool has_no_escape(const Str& text) { return search_byte(text, '\\', 0) >= text.size; }

}  // namespace re
}  // namespace py
