// The sequence protocol. A sequence is a small value that is its own cursor: `next(sequence, item)`
// takes the first item off it. Length, indexing and slicing follow from that, and a type that can
// do them faster overloads them.
#pragma once
#include "semantics/number.cuh"
#include "semantics/str.cuh"

namespace py {

// Declared here because argument-dependent lookup would not find them: their types are global.
inline bool next(Str& text, Str& item);
inline bool next(Bytes& text, i64& item);
inline i64 length(const Str& text);
inline i64 length(const Bytes& text);
inline Str drop(const Str& text, i64 count);
inline Bytes drop(const Bytes& text, i64 count);

template <class Sequence> i64 count_items(Sequence sequence) {
  i64 count = 0;
  for (typename Sequence::Item item; next(sequence, item);) ++count;
  return count;
}

template <class Sequence> i64 length(Sequence sequence) { return count_items(sequence); }

template <class Sequence> Sequence drop(Sequence sequence, i64 count) {
  for (typename Sequence::Item item; count > 0 && next(sequence, item);) --count;
  return sequence;
}

template <class Sequence, class Item> bool item_at(Sequence sequence, i64 index, Item& item) {
  if (index < 0 && (index += length(sequence)) < 0) return false;
  sequence = drop(sequence, index);
  return next(sequence, item);
}

// Makes the bounds of a slice count from the start. They may still lie past the end.
template <class Sequence> void count_from_start(const Sequence& sequence, i64& start, i64& stop) {
  if (start >= 0 && stop >= 0) return;
  i64 size = length(sequence);
  if (start < 0) start = greater<i64>(start + size, 0);
  if (stop < 0) stop = greater<i64>(stop + size, 0);
}

// A slice of a list that is never built.
template <class Sequence> struct Window {
  using Item = typename Sequence::Item;
  Sequence rest;
  i64 left;
};

template <class Sequence> bool next(Window<Sequence>& window, typename Sequence::Item& item) {
  return window.left > 0 && (--window.left, next(window.rest, item));
}

template <class Sequence> Window<Sequence> slice(Sequence sequence, i64 start, i64 stop) {
  count_from_start(sequence, start, stop);
  return {drop(sequence, start), stop - start};
}

template <class Sequence> i64 weight(const Window<Sequence>& window) { return weight(window.rest); }

inline i64 successor(i64 count) { return count + 1; }

struct Range { i64 first, step, size; };

inline bool make_range(i64 start, i64 stop, i64 step, Range& range) {
  if (!step) return false;
  bool empty = step > 0 ? stop <= start : stop >= start;
  u64 distance = step > 0 ? (u64)stop - start : (u64)start - stop;
  range = {start, step, empty ? 0 : (i64)((distance - 1) / magnitude(step) + 1)};
  return range.size >= 0;
}

inline i64 length(Range range) { return range.size; }

inline bool place(i64 index, i64 size, i64& at) {
  at = index < 0 ? index + size : index;
  return at >= 0 && at < size;
}

// The indices of a slice with a step. A bound that is left out lies as far out as can be.
inline bool slice_range(i64 size, i64 start, i64 stop, i64 step, Range& range) {
  auto clamped = [=](i64 bound) {
    return lesser<i64>(greater<i64>(bound < 0 ? bound + size : bound, -(step < 0)), size - (step < 0));
  };
  return make_range(clamped(start), clamped(stop), step, range);
}

inline bool next(Range& range, i64& item) {
  if (range.size <= 0) return false;
  item = range.first;
  range.first = (u64)range.first + range.step, --range.size;
  return true;
}

inline bool contains(Range range, i64 x) {
  if (range.step > 0 ? x < range.first : x > range.first) return false;
  u64 distance = range.step > 0 ? (u64)x - range.first : (u64)range.first - x;
  u64 stride = magnitude(range.step);
  return distance % stride == 0 && distance / stride < (u64)range.size;
}

}  // namespace py
