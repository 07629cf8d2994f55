// Building text in a record's arena.
#pragma once
#include "semantics/arena.cuh"
#include "semantics/text.cuh"

namespace py {

// Once the arena has no room, further text is dropped and `finish` returns false.
struct Writer {
  Arena* arena = nullptr;
  u8* data = nullptr;
  i32 size = 0, capacity = 0;  // The capacity is -1 after a failure.

  // Whether there is room for `more` bytes, and for a word at the last of them.
  bool reserve(i64 more) {
    if (more + 8 <= capacity - size) return true;
    if (capacity < 0 || more >> 29) return capacity = -1, false;
    i64 wanted = greater<i64>(2 * (i64)size + 32, size + more + 8);
    data = arena->grow(data, capacity, size, wanted);
    capacity = data ? wanted : -1;
    return data;
  }

  // The low `count` bytes of a word whose others are zero, into reserved room. count <= 8.
  void put_reserved(u64 word, i32 count) {
    i32 used = size & 7;
    u64* at = (u64*)(data + size - used);
    at[0] = (used ? at[0] & ~0ull >> (64 - 8 * used) : 0) | word << 8 * used;
    if (used + count > 8) at[1] = word >> (64 - 8 * used);
    size += count;
  }

  void put_byte(u8 byte) {
    if (reserve(1)) data[size++] = byte;
  }

  // As UTF-8. It must be no surrogate.
  void put_character(u32 c) {
    if (!reserve(4)) return;
    Encoded encoded(c);
    put_reserved(encoded.bytes, encoded.width);
  }

  template <class Text> void put(const Text& text) {
    if (!reserve(text.size)) return;
    for (i32 at = 0; at < text.size; at += 8)
      put_reserved(text.word(at), distance_up_to(8, at, text.size));
  }

  template <class Text> bool finish(Text& text) {
    if (capacity < 0) return false;
    arena->shrink(data, capacity, size);
    text = Text(data, size);
    return true;
  }
};

inline Writer start_text(Arena* arena) { return {arena}; }
template <class Text> void write(Writer& writer, const Text& text) { writer.put(text); }
template <class Text> bool finish_text(Writer writer, Text& text) { return writer.finish(text); }

// The characters at the indices of a slice.
template <class Text> bool stepped(Arena* arena, Text text, Range indices, Text& result) {
  Writer writer{arena};
  bool is_forward = indices.step > 0;
  text = is_forward ? drop(text, indices.first) : slice(text, 0, indices.first + 1);
  for (u64 passed = 0, taken = 0; taken < indices.size; ++passed) {
    Text character = is_forward ? first_of(text) : last_of(text);
    text.data += is_forward * character.size, text.size -= character.size;
    if (passed == taken * magnitude(indices.step)) writer.put(character), ++taken;
  }
  return writer.finish(result);
}

}  // namespace py
