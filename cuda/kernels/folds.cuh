// The folds other than sums, and the ways to combine folds.
#pragma once
#include "kernels/sums.cuh"

struct Count : PlainFold {
  using State = i64;
  using Result = i64;

  template <class Value> static State start(const Value&) { return 1; }

  static bool merge(const u64*, State& left, const State& right) {
    left += right;
    return true;
  }

  static void absorb(u64* cells, const u64* words) { add_atomically<1>(cells, words); }
};

// Python's order as a sign, with NaN greatest.
inline int order(const None&, const None&) { return 0; }
inline int order(const Tuple<>&, const Tuple<>&) { return 0; }

template <class T> int order(const T& a, const T& b) {
  if constexpr (is_string<T>) return compare(a, b);
  else return a < b ? -1 : b < a ? 1 : (a != a) - (b != b);
}

template <class Head, class... Tail>
int order(const Tuple<Head, Tail...>& a, const Tuple<Head, Tail...>& b) {
  int first = order(a.head, b.head);
  return first ? first : order(a.tail, b.tail);
}

// A fold whose state is one of the values, or like one.
template <class Value> struct ValueFold : PlainFold {
  using State = Value;
  using Result = Value;

  static State start(const Value& value) { return value; }
};

template <class Value, int sign> struct Extreme : ValueFold<Value> {
  template <class T> static bool beats(const T& a, const T& b) { return order(a, b) * sign > 0; }
  static bool beats(const f64& a, const f64& b) {
    return (a != a && b == b) || (sign > 0 ? a > b : a < b);
  }

  static bool merge(const u64*, Value& left, const Value& right) {
    if (beats(right, left)) left = right;
    return true;
  }

  // For a value of one word.
  static void absorb(u64* cell, const u64* word) {
    u64 held = *(volatile u64*)cell;
    while (beats(loaded<Value>(word, nullptr), loaded<Value>(&held, nullptr))) {
      u64 found = atomicCAS(cell, held, *word);
      if (found == held) break;
      held = found;
    }
  }
};

template <class Value> using Min = Extreme<Value, -1>;
template <class Value> using Max = Extreme<Value, 1>;

template <class Reducer, class Value, int captured> struct Function : ValueFold<Value> {
  static constexpr int argument_count = captured;

  static bool merge(const u64* arguments, Value& left, const Value& right) {
    Value result;
    if (!Reducer::run(arguments, left, right, result)) return false;
    left = result;
    return true;
  }
};

// A fold of one field of a tuple.
template <int index, class Inner> struct Field : Inner {
  template <class Value> static void classify(const Value& value, Windows& windows) {
    Inner::classify(get<index>(value), windows);
  }

  template <class Value> static auto start(const Value& value) {
    return Inner::start(get<index>(value));
  }
};

// Several folds of the same value.
template <class... Folds> struct All : ValueFold<Tuple<>> {
  template <class Value> static State start(const Value&) { return {}; }
  static bool merge(const u64*, State&, const State&) { return true; }
  static void absorb(u64*, const u64*) {}
};

// For the reducers that keep their values as they are.
using NoFold = All<>;

template <class First, class... Others> struct All<First, Others...> {
  using Rest = All<Others...>;
  using State = Tuple<typename First::State, typename Others::State...>;
  using Result = Tuple<typename First::Result, typename Others::Result...>;
  static constexpr int float_sums = First::float_sums + Rest::float_sums;
  static constexpr int argument_count = First::argument_count + Rest::argument_count;

  template <class Value> static void classify(const Value& value, Windows& windows) {
    First::classify(value, windows);
    Rest::classify(value, windows);
  }

  template <class Value> static State start(const Value& value) {
    return {First::start(value), Rest::start(value)};
  }

  static bool merge(const u64* arguments, State& left, const State& right) {
    return First::merge(arguments, left.head, right.head) &&
           Rest::merge(arguments + First::argument_count, left.tail, right.tail);
  }

  static void absorb(u64* cells, const u64* words) {
    First::absorb(cells, words);
    Rest::absorb(cells + width_of<typename First::State>, words + width_of<typename First::State>);
  }

  static bool finish(const State& state, Result& result) {
    return First::finish(state.head, result.head) && Rest::finish(state.tail, result.tail);
  }
};

inline bool divide(const Tuple<>&, i64, Tuple<>&) { return true; }

inline bool divide(f64 sum, i64 count, f64& mean) {
  mean = sum / count;
  return true;
}

// Python divides integers with one rounding, which floats match only while they hold the sum.
inline bool divide(i64 sum, i64 count, f64& mean) {
  return -(1ll << 53) <= sum && sum <= 1ll << 53 && divide((f64)sum, count, mean);
}

template <class Head, class... Tail, class Means>
bool divide(const Tuple<Head, Tail...>& sums, i64 count, Means& means) {
  return divide(sums.head, count, means.head) && divide(sums.tail, count, means.tail);
}

template <class Sum, class Floats> struct Mean : All<Sum, Count> {
  using Result = Floats;

  static bool finish(const typename All<Sum, Count>::State& state, Result& mean) {
    typename Sum::Result sum;
    return Sum::finish(state.head, sum) && divide(sum, get<1>(state), mean);
  }
};
