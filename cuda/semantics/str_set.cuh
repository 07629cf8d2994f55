// A captured set of strings, in the open-addressed table that tables.str_set() lays out.
#pragma once
#include "semantics/str.cuh"

namespace py {

struct StrSet;

inline bool contains(const StrSet* set, const Str& text) {
  const u64* table = (const u64*)set;
  u64 hash = text.size;
  for (i32 at = 0; at < text.size; at += 8) {
    hash = (hash ^ text.word(at)) * 0x9e3779b97f4a7c15;
    hash ^= hash >> 32;
  }
  for (;; ++hash) {
    u64 slot = table[1 + (hash & table[0])];
    if (!slot) return false;
    if (equal(text, Str((const u8*)(table + (slot >> 32)), (i32)slot))) return true;
  }
}

}  // namespace py
