// Switching between stacks. swapcontext also saves the signal mask, with a system call each time, so
// x86-64 and aarch64 get a switch that saves the callee-saved registers and nothing else.
#pragma once

#if (defined(__x86_64__) || defined(__aarch64__)) && !defined(ZEROULP_PORTABLE)

namespace host {

struct Context {
  void* stack_pointer;
};

extern "C" __attribute__((visibility("hidden"))) void swap_stacks(void** save, void* load) asm("zeroulp_swap");

#if defined(__x86_64__)
asm(R"(
  .text
  .p2align 4
zeroulp_swap:
  pushq %rbp
  pushq %rbx
  pushq %r12
  pushq %r13
  pushq %r14
  pushq %r15
  movq %rsp, (%rdi)
  movq %rsi, %rsp
  popq %r15
  popq %r14
  popq %r13
  popq %r12
  popq %rbx
  popq %rbp
  ret
)");
// Six registers, the address to return to, and one word so that `entry` sees the stack as after a call.
constexpr int kFrameWords = 8, kReturnWord = 6;
#else
asm(R"(
  .text
  .p2align 4
zeroulp_swap:
  sub sp, sp, #160
  stp x19, x20, [sp, #0]
  stp x21, x22, [sp, #16]
  stp x23, x24, [sp, #32]
  stp x25, x26, [sp, #48]
  stp x27, x28, [sp, #64]
  stp x29, x30, [sp, #80]
  stp d8, d9, [sp, #96]
  stp d10, d11, [sp, #112]
  stp d12, d13, [sp, #128]
  stp d14, d15, [sp, #144]
  mov x2, sp
  str x2, [x0]
  mov sp, x1
  ldp x19, x20, [sp, #0]
  ldp x21, x22, [sp, #16]
  ldp x23, x24, [sp, #32]
  ldp x25, x26, [sp, #48]
  ldp x27, x28, [sp, #64]
  ldp x29, x30, [sp, #80]
  ldp d8, d9, [sp, #96]
  ldp d10, d11, [sp, #112]
  ldp d12, d13, [sp, #128]
  ldp d14, d15, [sp, #144]
  add sp, sp, #160
  ret
)");
constexpr int kFrameWords = 20, kReturnWord = 11;  // x30
#endif

inline void prepare(Context& context, char* stack, unsigned long bytes, void (*entry)()) {
  void** frame = reinterpret_cast<void**>(stack + bytes) - kFrameWords;
  frame[kReturnWord] = reinterpret_cast<void*>(entry);
  context.stack_pointer = frame;
}

inline void transfer(Context& from, Context& to) { swap_stacks(&from.stack_pointer, to.stack_pointer); }

}  // namespace host

#else
#include <ucontext.h>

namespace host {

using Context = ucontext_t;

inline void prepare(Context& context, char* stack, unsigned long bytes, void (*entry)()) {
  getcontext(&context);
  context.uc_stack.ss_sp = stack;
  context.uc_stack.ss_size = bytes;
  context.uc_link = nullptr;
  makecontext(&context, entry, 0);
}

inline void transfer(Context& from, Context& to) { swapcontext(&from, &to); }

}  // namespace host
#endif
