// What a fold is: the compiled form of a reducer, as a class with
//
//   State, Result                     types that a row can hold
//   classify(value, windows)          adds the window of each float sum
//   start(value)                      the state of one value
//   merge(arguments, left, right)     updates `left`, which came first; false if CPython must do it
//   finish(state, result)             false if CPython must do it
//
// One that ignores order and holds no strings may also have
//
//   absorb(cells, words)              merges a state's words into those at `cells`, atomically
#pragma once
#include "kernels/kernel.cuh"
#include "kernels/rows.cuh"

// Packs signed 4-bit numbers into zeroed words.
struct Windows {
  static constexpr int per_word = 16;
  u64* words;
  int count = 0;

  void add(int window) {
    words[count / per_word] |= (u64)(window & 15) << count % per_word * 4;
    ++count;
  }
};

// Defaults for a fold without float sums or captured arguments.
struct PlainFold {
  static constexpr int float_sums = 0, argument_count = 0;

  template <class Value> static void classify(const Value&, Windows&) {}

  template <class State> static bool finish(const State& state, State& result) {
    result = state;
    return true;
  }
};
