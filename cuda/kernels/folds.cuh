// The folds other than sums, and the ways to combine folds.
#pragma once
#include "kernels/sums.cuh"
#include "semantics/number.cuh"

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

// Orders as types, for values whose stored form does not say all: see also ByValue.
struct AsStored {
  template <class T> static int of(const T& a, const T& b) { return order(a, b); }
};

template <class... Orders> struct ByFields : AsStored {};

template <class First, class... Others> struct ByFields<First, Others...> {
  template <class T> static int of(const T& a, const T& b) {
    int first = First::of(a.head, b.head);
    return first ? first : ByFields<Others...>::of(a.tail, b.tail);
  }
};

// A fold whose state is one of the values, or like one.
template <class Value> struct ValueFold : PlainFold {
  using State = Value;
  using Result = Value;

  static State start(const Value& value) { return value; }
};

template <class Value, int sign, class Order = AsStored> struct Extreme : ValueFold<Value> {
  template <class T> static bool beats(const T& a, const T& b) {
    return Order::of(a, b) * sign > 0;
  }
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

using AnyTrue = Extreme<bool, 1>;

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

// The stored form of `int | float`: whether it is the float, then each of the two or zero.
using IntOrFloat = Tuple<i64, i64, f64>;

inline bool is_float(const IntOrFloat& number) { return number.head; }
inline IntOrFloat as_int(i64 value) { return make_tuple(0ll, value, 0.0); }
inline IntOrFloat as_float(f64 value) { return make_tuple(1ll, 0ll, value); }

inline int order(i64 a, f64 b) { return b != b ? -1 : order(py::order(a, b), 0.0); }

struct ByValue {
  static int of(const IntOrFloat& a, const IntOrFloat& b) {
    if (is_float(a))
      return is_float(b) ? order(get<2>(a), get<2>(b)) : -order(get<1>(b), get<2>(a));
    return is_float(b) ? order(get<1>(a), get<2>(b)) : order(get<1>(a), get<1>(b));
  }
};

// Every int is a whole number of the units of window 0. The flag says whether a float was added.
struct NumberSum : All<FloatSum, AnyTrue> {
  using Result = IntOrFloat;
  static constexpr int point = -FloatSum::lowest_bit - 128;  // Where the ones begin in limb 2.

  static void classify(const IntOrFloat& value, Windows& windows) {
    FloatSum::classify(get<2>(value), windows);
  }

  static State start(const IntOrFloat& value) {
    if (is_float(value)) return make_tuple(FloatSum::start(get<2>(value)), true);
    i64 low = (u64)get<1>(value) << point, high = get<1>(value) >> (64 - point);
    return make_tuple(make_tuple(0ll, 0ll, low, high), false);
  }

  static bool finish(const State& state, IntOrFloat& result) {
    const FloatSum::State& sum = state.head;
    if (get<1>(state)) {
      f64 rounded;
      FloatSum::finish(sum, rounded);
      result = as_float(rounded);
      return true;
    }
    i64 whole = (u64)get<2>(sum) >> point | (u64)get<3>(sum) << (64 - point);
    result = as_int(whole);
    return get<3>(sum) >> point == whole >> 63;
  }
};

// Whether there was an int, the best int and the best float. So each word is updated by itself.
template <int sign> struct NumberExtreme : All<AnyTrue, Extreme<i64, sign>, Extreme<f64, sign>> {
  using State = Tuple<bool, i64, f64>;
  using Result = IntOrFloat;

  static State start(const IntOrFloat& value) {
    constexpr i64 highest = ~0ull >> 1, worst = sign > 0 ? ~highest : highest;
    if (is_float(value)) return make_tuple(false, worst, get<2>(value));
    return make_tuple(true, get<1>(value), from_bits(sign > 0 ? 0xfffull << 52 : 0x7ffull << 52));
  }

  static bool finish(const State& state, IntOrFloat& result) {
    f64 best = get<2>(state);
    bool int_wins = state.head && best == best && order(get<1>(state), best) * sign >= 0;
    result = int_wins ? as_int(get<1>(state)) : as_float(best);
    return true;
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

inline bool divide(const IntOrFloat& sum, i64 count, f64& mean) {
  return is_float(sum) ? divide(get<2>(sum), count, mean) : divide(get<1>(sum), count, mean);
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
