// The user's mapper as kernels call it. Generated code defines `Mapper` and `Reader`.
#pragma once
#include "kernels/kernel.cuh"
#include "kernels/layout.cuh"
#include "kernels/readers.cuh"

// A reducer that reads no values has None for `Value`, whatever the mapper emits.
inline const Value& kept(const Value& value) { return value; }
template <class Other> None kept(const Other&) { return {}; }

struct Input {
  Mapper::Record record;
  bool is_readable;

  Input() = default;
  Input(const u64* buffers, i64 i) { is_readable = Reader::read(buffers, i, record); }

  // False if the record is given up, which may be after some of its pairs.
  template <class Sink> bool map(const u64* arguments, Sink& sink) const {
    return is_readable && Mapper::run(arguments, record, sink);
  }
};
