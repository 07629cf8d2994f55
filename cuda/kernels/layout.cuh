// The rows of one job. Generated code defines `Key`, `Value` and `Fold` before this is included.
//
// A pair is (key, windows, value) and a reduced row is (key, windows, state). The windows say at
// which scale each float sum is kept. They count as part of the key, so only like scales are added.
#pragma once
#include "kernels/folds.cuh"

constexpr int key_width = width_of<Key>;
constexpr int window_width = ceil_div(Fold::float_sums, Windows::per_word);
constexpr int group_width = key_width + window_width;
constexpr int pair_width = group_width + width_of<Value>;

inline void store_windows(const Value& value, u64* pair) {
  Words<window_width> words = {};
  Windows windows{words.at};
  Fold::classify(value, windows);
  copy_words<window_width>(pair + key_width, words.at);
}

template <class Heap> void store_pair(const Key& key, const Value& value, u64* pair, Heap& heap) {
  store(key, pair, heap);
  store_windows(value, pair);
  store(value, pair + group_width, heap);
}
