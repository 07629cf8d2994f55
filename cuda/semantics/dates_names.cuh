// English names for the values of a part of a date.
#pragma once
#include "semantics/dates.cuh"
#include "semantics/str.cuh"

namespace py {

template <Part which> constexpr i32 first_named = which == Part::month;
template <Part which>
constexpr i32 last_named = which == Part::month ? 12 : which == Part::weekday ? 6 : 1;

// For a month, a weekday or a half of the day.
template <Part which, bool is_short> Bytes name_of(i32 value) {
  struct alignas(8) Name { u8 size; char letters[15]; };
  static const Name names[] = {
      {7, "January"}, {8, "February"}, {5, "March"},     {5, "April"},     {3, "May"},
      {4, "June"},    {4, "July"},     {6, "August"},    {9, "September"}, {7, "October"},
      {8, "November"}, {8, "December"}, {6, "Monday"},   {7, "Tuesday"},   {9, "Wednesday"},
      {8, "Thursday"}, {6, "Friday"},  {8, "Saturday"},  {6, "Sunday"},    {2, "AM"}, {2, "PM"}};
  const Name& name = names[value + (which == Part::month ? -1 : which == Part::weekday ? 12 : 19)];
  return Bytes((const u8*)name.letters, is_short ? 3 : name.size);
}

}  // namespace py
