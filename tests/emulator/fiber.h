// Stacks that take turns on one thread of the host.
#pragma once
#undef _FORTIFY_SOURCE  // Its longjmp refuses to change stacks.
#include <setjmp.h>
#include <sys/mman.h>
#include <ucontext.h>

// swapcontext makes a system call, so it only starts a fiber, and _longjmp does the rest.
class Fiber {
 public:
  Fiber() = default;  // Stands for the stack that the host's thread came with.

  // `body` must never return.
  explicit Fiber(void (*body)()) : body_(body) {
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    stack_ = mmap(nullptr, STACK_BYTES, PROT_READ | PROT_WRITE, flags, -1, 0);
    mprotect(stack_, 1, PROT_NONE);  // An overflow then faults.
  }

  ~Fiber() {
    if (stack_) munmap(stack_, STACK_BYTES);
  }

  // Call on the running fiber. Returns when another one switches back to it.
  __attribute__((noinline)) void switch_to(Fiber& next) {
    if (_setjmp(registers_)) return;
    if (!next.body_) _longjmp(next.registers_, 1);
    ucontext_t start;
    getcontext(&start);
    start.uc_stack.ss_sp = next.stack_;
    start.uc_stack.ss_size = STACK_BYTES;
    makecontext(&start, next.body_, 0);
    next.body_ = nullptr;
    setcontext(&start);
  }

 private:
  static constexpr size_t STACK_BYTES = 1 << 20;
  void (*body_)() = nullptr;  // Null once started.
  void* stack_ = nullptr;
  jmp_buf registers_;
};
