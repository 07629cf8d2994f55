// The user's mapper as kernels call it. Generated code defines `Mapper`, `mapper_has_loops` and
// `Reader`.
#pragma once
#include "kernels/kernel.cuh"
#include "kernels/layout.cuh"
#include "kernels/readers.cuh"
#include "semantics/arena.cuh"

// A launch cannot be killed, so one of a mapper with loops asks before each record whether to go
// on. A GPU keeps to a deadline; on the host, another thread sets `is_halted`.
struct Halt {
  volatile u64 is_halted, start;  // Zero before the launch.
  u64 nanoseconds;
};

class Watch {
  Halt* halt_;
  u64 deadline_ = 0;

 public:
  // With null, the launch runs to its end.
  explicit Watch(Halt* halt) : halt_(mapper_has_loops ? halt : nullptr) {
    if (!ON_GPU || !halt_) return;
    if (!halt->start) atomicCAS((u64*)&halt->start, 0ull, nanoseconds());
    deadline_ = halt->start + halt->nanoseconds;
  }

  bool is_halted() const {
    if (!halt_) return false;
    if (!ON_GPU) return halt_->is_halted;
    if (nanoseconds() < deadline_) return false;
    halt_->is_halted = 1;
    return true;
  }
};

struct Input {
  Mapper::Record record;
  bool is_readable;

  Input() = default;
  Input(const u64* buffers, i64 i) { is_readable = Reader::read(buffers, i, record); }

  // False if the record is given up, which may be after some of its pairs.
  template <class Sink> bool map(const u64* arguments, py::Arena& arena, Sink& sink) const {
    // A GPU interleaves the stacks of a warp, so writes coalesce here, as they never do in a block
    // for each thread. This leaves most kernels within the 1 KiB that the driver sets aside anyway.
    u64 room[112];
    arena.begin(room, sizeof room);
    return is_readable && Mapper::run(arguments, &arena, record, sink);
  }
};
