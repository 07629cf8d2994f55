// The calendar, and the arithmetic of dates and datetimes. A timedelta is an i64 of microseconds,
// and a timezone is what Moment::zone holds.
#pragma once
#include "semantics/dates_moment.cuh"
#include "semantics/number.cuh"

namespace py {

constexpr i64 one_second = 1000000, one_day = 86400 * one_second;
constexpr i64 unix_epoch = 719163 * one_day, end_of_calendar = 3652060 * one_day;

inline bool is_in_calendar(i64 clock) { return clock >= one_day && clock < end_of_calendar; }

// Zones

inline i64 zone_at(i64 seconds) { return 4 * seconds + 1; }
inline i64 with_name(i64 zone) { return zone | 2; }
inline i64 zone_of(Moment moment) { return moment.zone; }
inline i64 utc_offset(i64 zone) { return (zone >> 2) * one_second; }
inline bool is_aware(Moment moment) { return moment.zone; }
inline bool are_comparable(Moment a, Moment b) { return is_aware(a) == is_aware(b); }
// What orders comparable moments.
inline i64 instant(Moment moment) { return moment.clock - utc_offset(moment.zone); }

inline bool make_zone(i64 offset, i64& zone) {
  if (offset % one_second || magnitude(offset) >= one_day) return false;
  return zone = zone_at(offset / one_second), true;
}

// The calendar. Within these functions a year starts in March, so that a leap day is its last.

struct Civil { i32 year, month, day; };

inline i32 ordinal_of(i32 year, i32 month, i32 day) {
  u32 years = year - (month < 3), months = month < 3 ? month + 9 : month - 3;
  return 365 * years + years / 4 - years / 100 + years / 400 + (153 * months + 2) / 5 + day - 306;
}

inline Civil civil_of(i32 ordinal) {
  u32 quarters = 4 * (ordinal + 305) + 3, centuries = quarters / 146097;
  quarters = quarters % 146097 | 3;
  u32 years = 100 * centuries + quarters / 1461, days = quarters % 1461 / 4;
  u32 months = (5 * days + 2) / 153, day = days - (153 * months + 2) / 5 + 1;
  return {i32(years + (months > 9)), i32(months > 9 ? months - 9 : months + 3), (i32)day};
}

inline i32 days_in_month(i32 year, i32 month) {
  if (month != 2) return 30 + ((month ^ month >> 3) & 1);
  return 28 + !(year % (year % 100 ? 4 : 400));
}

inline bool make_moment(i64 year, i64 month, i64 day, i64 hour, i64 minute, i64 second,
                        i64 microsecond, i64 zone, Moment& moment) {
  if (year < 1 || year > 9999 || month < 1 || month > 12) return false;
  if (day < 1 || day > days_in_month(year, month)) return false;
  if ((u64)hour > 23 || (u64)minute > 59 || (u64)second > 59) return false;
  if ((u64)microsecond >= one_second) return false;
  i64 time = ((hour * 60 + minute) * 60 + second) * one_second + microsecond;
  return moment = {ordinal_of(year, month, day) * one_day + time, zone}, true;
}

// Beyond a C int, CPython raises OverflowError in place of ValueError.
template <class... Numbers> bool are_small(Numbers... numbers) {
  return (... && (numbers == (i32)numbers));
}

inline bool from_ordinal(i64 ordinal, Moment& moment) {
  if (ordinal < 1 || ordinal >= end_of_calendar / one_day) return false;
  return moment = {ordinal * one_day, 0}, true;
}

enum class Part {
  year, month, day, hour, minute, second, microsecond, toordinal, weekday, isoweekday,
  iso_year, iso_week, short_year, day_of_year, hour_of_12, half_of_day, days_since_sunday,
  week_from_sunday, week_from_monday,
};

template <Part which> i64 part(Moment moment) {
  u32 ordinal = (u64)moment.clock / one_day, seconds = (u64)moment.clock % one_day / one_second;
  u32 weekday = (ordinal + 6) % 7;
  // An ISO week belongs to the year of its Thursday.
  u32 day = which == Part::iso_year || which == Part::iso_week ? ordinal - weekday + 3 : ordinal;
  Civil civil = civil_of(day);
  u32 days_before = day - ordinal_of(civil.year, 1, 1);
  switch (which) {
    case Part::year: case Part::iso_year: return civil.year;
    case Part::month: return civil.month;
    case Part::day: return civil.day;
    case Part::hour: return seconds / 3600;
    case Part::minute: return seconds / 60 % 60;
    case Part::second: return seconds % 60;
    case Part::microsecond: return (u64)moment.clock % one_second;
    case Part::toordinal: return ordinal;
    case Part::weekday: return weekday;
    case Part::isoweekday: return weekday + 1;
    case Part::iso_week: return days_before / 7 + 1;
    case Part::short_year: return civil.year % 100;
    case Part::day_of_year: return days_before + 1;
    case Part::hour_of_12: return (seconds / 3600 + 11) % 12 + 1;
    case Part::half_of_day: return seconds / 43200;
    case Part::days_since_sunday: return ordinal % 7;
    case Part::week_from_sunday: return (days_before + 7 - ordinal % 7) / 7;
    default: return (days_before + 7 - weekday) / 7;
  }
}

inline Moment date_of(Moment moment) { return {moment.clock - moment.clock % one_day, 0}; }

// `direction` is 1 or -1.
inline bool shifted(Moment moment, i64 duration, i64 direction, Moment& result) {
  if (magnitude(duration) >= end_of_calendar) return false;
  result = {moment.clock + direction * duration, moment.zone};
  return is_in_calendar(result.clock);
}

// A date moves by the `days` of a timedelta.
inline bool shifted_date(Moment date, i64 duration, i64 direction, Moment& result) {
  if (magnitude(duration) >= end_of_calendar) return false;
  return shifted(date, duration - (duration % one_day + one_day) % one_day, direction, result);
}

// Instants

inline i64 since_epoch(Moment moment) { return instant(moment) - unix_epoch; }

inline bool after_epoch(i64 duration, i64 zone, Moment& moment) {
  return shifted({unix_epoch, zone}, duration, 1, moment) &&
         shifted(moment, utc_offset(zone), 1, moment);
}

inline Moment from_column(i64 cell, i64 zone) {
  return {unix_epoch + cell + utc_offset(zone), zone};
}

inline i64 date_in_column(Moment date) { return (date.clock - unix_epoch) / one_day; }
inline Moment date_from_column(i64 cell) { return {unix_epoch + cell * one_day, 0}; }

// A timestamp in microseconds.
inline bool microseconds_in(i64 seconds, i64& result) {
  return multiply(seconds, one_second, result);
}

inline bool microseconds_in(f64 seconds, i64& result) {
  if (!(LIBM(fabs)(seconds) < 1e12)) return false;
  i64 whole = seconds;
  return result = whole * one_second + (i64)LIBM(rint)((seconds - whole) * 1e6), true;
}

// Durations

// The arguments of timedelta() so far. They are added from the smallest unit up, because the
// fractions of a microsecond are summed as floats.
struct Terms {
  i64 whole = 0;
  f64 fractions = 0;
};

inline bool add_term(Terms terms, i64 count, i64 unit, Terms& result) {
  result = terms;
  return multiply(count, unit, count) && add(terms.whole, count, result.whole);
}

inline bool add_term(Terms terms, f64 count, i64 unit, Terms& result) {
  i64 whole;
  if (!convert(count, whole) || !add_term(terms, whole, unit, terms)) return false;
  f64 rest = (count - whole) * unit;
  terms.fractions += rest - (i64)rest;
  return add_term(terms, (i64)rest, 1, result);
}

// Half to even.
inline bool sum_of_terms(Terms terms, i64& duration) {
  f64 nearest = LIBM(rint)(terms.fractions), off = terms.fractions - nearest;
  if (terms.whole & 1 && LIBM(fabs)(off) == 0.5) nearest += 2 * off;
  return add(terms.whole, (i64)nearest, duration);
}

// The exact value, half to even, of a float that is `lost` too small.
inline bool round_duration(i64 factor, f64 value, f64 lost, i64& result) {
  f64 whole = LIBM(rint)(value);
  if (LIBM(fabs)(value - whole) == 0.5 && lost != 0) whole = value + LIBM(copysign)(0.5, lost);
  return !(magnitude(factor) >> 53) && LIBM(fabs)(value) < 0x1p52 && convert(whole, result);
}

inline bool multiply_duration(i64 duration, i64 by, i64& result) {
  return multiply(duration, by, result);
}

inline bool multiply_duration(i64 duration, f64 by, i64& result) {
  f64 product = duration * by;
  return round_duration(duration, product, LIBM(fma)((f64)duration, by, -product), result);
}

inline bool divide_duration(i64 duration, i64 by, i64& result) {
  i64 rest;
  if (!divmod(duration, by, result, rest)) return false;
  result += magnitude(rest) + (result & 1) > magnitude(by - rest);
  return true;
}

inline bool divide_duration(i64 duration, f64 by, i64& result) {
  f64 quotient = duration / by, rest = LIBM(fma)(-quotient, by, (f64)duration);
  return is_finite(by) && round_duration(duration, quotient, by < 0 ? -rest : rest, result);
}

}  // namespace py
