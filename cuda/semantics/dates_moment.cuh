// How a date or a datetime is held. Its operations are in dates.cuh.
#pragma once
#include "semantics/base.cuh"

namespace py {

struct Moment {
  // Microseconds on the local clock, such that whole days give toordinal(). A date is at midnight.
  i64 clock = 0;
  // Zero if naive. Otherwise 4 times the seconds east of UTC, plus 1, plus 2 if it has a name.
  i64 zone = 0;

  Moment() = default;
  Moment(i64 clock, i64 zone) : clock(clock), zone(zone) {}
  // A captured one, from the address of its two words.
  explicit Moment(u64 address) : Moment(((const i64*)address)[0], ((const i64*)address)[1]) {}
};

}  // namespace py
