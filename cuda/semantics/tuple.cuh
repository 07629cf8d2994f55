// None, and tuples of any length as a head and a tail, which templates walk by recursion.
#pragma once
#include "semantics/base.cuh"

struct None {};

template <class... Items> struct Tuple {};

template <class Head, class... Tail> struct Tuple<Head, Tail...> {
  Head head;
  Tuple<Tail...> tail;
};

inline Tuple<> make_tuple() { return {}; }

template <class Head, class... Tail>
Tuple<Head, Tail...> make_tuple(const Head& head, const Tail&... tail) {
  return {head, make_tuple(tail...)};
}

template <int index, class... Items> const auto& get(const Tuple<Items...>& tuple) {
  if constexpr (index == 0) return tuple.head;
  else return get<index - 1>(tuple.tail);
}
