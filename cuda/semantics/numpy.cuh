// The records of NumPy arrays. Each stored type has its size in `bytes`; `at`, which gives record
// `index` of a C-contiguous array; and `read`, which gives the value that generated code works on.
#pragma once
#include "semantics/sequence.cuh"

namespace py {

template <class T> struct Element {
  static constexpr i64 bytes = sizeof(T);
  T value;

  static Element at(const u8* base, i64 index) { return {((const T*)base)[index]}; }
  T read() const { return value; }
};

// NumPy takes any byte but zero as true.
template <> inline Element<bool> Element<bool>::at(const u8* base, i64 index) {
  return {base[index] != 0};
}

// A view along the first axis.
template <class Stored> struct Array {
  const u8* data;
  i64 size;
};

template <class Stored, i64 size> struct Row {
  static constexpr i64 bytes = size * Stored::bytes;
  const u8* data;

  static Row at(const u8* base, i64 index) { return {base + index * bytes}; }
  Array<Stored> read() const { return {data, size}; }
};

template <i64 size> struct Structured {
  static constexpr i64 bytes = size;
  const u8* data;

  static Structured at(const u8* base, i64 index) { return {base + index * bytes}; }
  Structured read() const { return *this; }
};

template <class Stored> auto read(const Stored& stored) { return stored.read(); }

template <class Stored, i64 size> auto field(Structured<size> record, i64 offset) {
  return Stored::at(record.data + offset, 0).read();
}

template <class Stored, i64 size> auto unaligned_field(Structured<size> record, i64 offset) {
  Stored stored;
  for (i32 i = 0; i < Stored::bytes; ++i) ((u8*)&stored)[i] = record.data[offset + i];
  return stored.read();
}

template <class Stored> i64 length(Array<Stored> array) { return array.size; }

template <class Stored, class Item> bool item_at(Array<Stored> array, i64 index, Item& item) {
  if (index < 0) index += array.size;
  if ((u64)index >= (u64)array.size) return false;
  return item = Stored::at(array.data, index).read(), true;
}

template <class Stored, class Item> bool next(Array<Stored>& array, Item& item) {
  if (!item_at(array, 0, item)) return false;
  array.data += Stored::bytes, --array.size;
  return true;
}

template <class Stored> Array<Stored> slice(Array<Stored> array, i64 start, i64 stop) {
  count_from_start(array, start, stop);
  stop = lesser(stop, array.size), start = lesser(start, stop);
  return {array.data + start * Stored::bytes, stop - start};
}

}  // namespace py
