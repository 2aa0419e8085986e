// Runs a CUDA grid on one CPU thread: block after block, each CUDA thread a fiber that runs until it
// must wait. A thread that ends without waiting hands its stack to the next, so a kernel with no
// barrier or shuffle never switches.
#pragma once
#include "fibers.h"

struct dim3 {
  unsigned x, y, z;
  constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
};

static dim3 threadIdx, blockIdx, blockDim, gridDim;

namespace host {

using Word = unsigned long long;
constexpr unsigned kWarp = 32, kMaxThreads = 1024;

// host.py words these.
enum Status { kDone, kBarrierNotReached, kShuffleNotReached, kDifferentBarriers, kLaneNotInMask };

// The head of a launch's words, as host.py packs it. The kernel's arguments follow.
struct Launch {
  Word grid_x, grid_y, block_x, block_y;
  Word stacks, stack_bytes;  // kMaxThreads stacks, end to end
  Word backwards;            // run the last block and thread first: a missing barrier then shows
};

struct Warp {
  unsigned lanes, ready, exchanging;  // one bit a lane
  Word offered[kWarp], received[kWarp];
  int source[kWarp];
};

struct Scheduler {
  Launch launch;
  void (*kernel)(const void*);
  const void* arguments;
  Status status;
  int threads, warp_count, current, running, at_barrier, barrier_site, free_count;
  Warp warps[kMaxThreads / kWarp];
  dim3 index[kMaxThreads];
  int stack_of[kMaxThreads];  // -1 until the thread starts
  int free_stacks[kMaxThreads];
  Context fibers[kMaxThreads], caller, abandoned;
};

static Scheduler state;

inline int next_ready_thread() {
  int warp = state.current / kWarp;
  for (int tried = 0; tried < state.warp_count; ++tried) {
    if (const unsigned ready = state.warps[warp].ready)
      return warp * kWarp + (state.launch.backwards ? 31 - __builtin_clz(ready) : __builtin_ctz(ready));
    warp += state.launch.backwards ? state.warp_count - 1 : 1;
    if (warp >= state.warp_count) warp -= state.warp_count;
  }
  return -1;
}

inline void select(int thread) {
  state.current = thread;
  state.warps[thread / kWarp].ready &= ~(1u << thread % kWarp);
  threadIdx = state.index[thread];
}

inline void end_block(Status status) {
  state.status = status;
  transfer(state.abandoned, state.caller);
}

inline void end_block_with_nothing_ready() {
  bool exchanging = false;
  for (int warp = 0; warp < state.warp_count; ++warp) exchanging |= state.warps[warp].exchanging != 0;
  end_block(!state.running ? kDone : exchanging ? kShuffleNotReached : kBarrierNotReached);
}

static void fiber_main() {
  for (;;) {
    state.kernel(state.arguments);
    --state.running;
    const int stack = state.stack_of[state.current], next = next_ready_thread();
    if (next < 0) end_block_with_nothing_ready();
    select(next);
    if (state.stack_of[next] >= 0) {
      state.free_stacks[state.free_count++] = stack;
      transfer(state.abandoned, state.fibers[next]);
    }
    state.stack_of[next] = stack;
  }
}

inline void resume(Context& from, int thread) {
  select(thread);
  if (state.stack_of[thread] < 0) {
    const int stack = state.stack_of[thread] = state.free_stacks[--state.free_count];
    char* base = reinterpret_cast<char*>(state.launch.stacks + stack * state.launch.stack_bytes);
    prepare(state.fibers[thread], base, state.launch.stack_bytes, fiber_main);
  }
  transfer(from, state.fibers[thread]);
}

__attribute__((noinline)) static void wait_for_any() {
  const int self = state.current, next = next_ready_thread();
  if (next < 0) end_block_with_nothing_ready();
  if (next == self) return select(self);
  resume(state.fibers[self], next);
}

// The usual case is kept short: the next thread is in the same warp, and has already started.
inline void wait() {
  const unsigned self = state.current;
  Warp& warp = state.warps[self / kWarp];
  const unsigned next = self / kWarp * kWarp + __builtin_ctz(warp.ready | 1u << 31);
  if (state.launch.backwards || !warp.ready || next == self || state.stack_of[next] < 0) return wait_for_any();
  warp.ready &= warp.ready - 1;
  state.current = next;
  threadIdx = state.index[next];
  transfer(state.fibers[self], state.fibers[next]);
}

__attribute__((noinline)) static void barrier(int site) {
  if (state.at_barrier && state.barrier_site != site) end_block(kDifferentBarriers);
  state.barrier_site = site;
  if (++state.at_barrier == state.threads) {
    state.at_barrier = 0;
    for (int warp = 0; warp < state.warp_count; ++warp) state.warps[warp].ready = state.warps[warp].lanes;
  }
  wait();
}

// Every lane in `mask` offers a word, and gets the one that lane `source` offered. CUDA leaves a read
// from a lane outside the mask undefined; here it gives all ones, which is a NaN.
__attribute__((noinline)) static Word exchange(unsigned mask, Word offered, int source) {
  Warp& warp = state.warps[state.current / kWarp];
  const int lane = state.current % kWarp;
  if (!(mask >> lane & 1)) end_block(kLaneNotInMask);
  mask &= warp.lanes;
  warp.offered[lane] = offered;
  warp.source[lane] = source;
  warp.exchanging |= 1u << lane;
  if ((warp.exchanging & mask) == mask) {
    for (unsigned left = mask; left; left &= left - 1) {
      const int to = __builtin_ctz(left), from = warp.source[to];
      warp.received[to] = mask >> from & 1 ? warp.offered[from] : ~Word(0);
    }
    warp.exchanging &= ~mask;
    warp.ready |= mask;
  }
  wait();
  return warp.received[lane];
}

inline void run_block() {
  state.running = state.free_count = state.threads;
  state.at_barrier = 0;
  for (int thread = 0; thread < state.threads; ++thread) {
    state.stack_of[thread] = -1;
    state.free_stacks[thread] = state.threads - 1 - thread;
  }
  for (int index = 0; index < state.warp_count; ++index) {
    const int lanes = state.threads - index * kWarp;
    Warp& warp = state.warps[index];
    warp.ready = warp.lanes = lanes >= kWarp ? ~0u : (1u << lanes) - 1;
    warp.exchanging = 0;
  }
  resume(state.caller, state.launch.backwards ? state.threads - 1 : 0);
}

static Status run_grid(const Launch& launch, void (*kernel)(const void*), const void* arguments) {
  state.launch = launch;
  state.kernel = kernel;
  state.arguments = arguments;
  gridDim = dim3(launch.grid_x, launch.grid_y);
  blockDim = dim3(launch.block_x, launch.block_y);
  state.threads = 0;
  for (unsigned y = 0; y < blockDim.y; ++y)
    for (unsigned x = 0; x < blockDim.x; ++x) state.index[state.threads++] = dim3(x, y, 0);
  state.warp_count = (state.threads + kWarp - 1) / kWarp;
  const Word blocks = launch.grid_x * launch.grid_y;
  for (Word turn = 0; turn < blocks; ++turn) {
    const Word block = launch.backwards ? blocks - 1 - turn : turn;
    blockIdx = dim3(block % launch.grid_x, block / launch.grid_x, 0);
    run_block();
    if (state.status != kDone) return state.status;
  }
  return kDone;
}

// An argument travels in the low bytes of one word.
template <class Value>
inline Value argument(const void* words, int position) {
  Value value;
  __builtin_memcpy(&value, static_cast<const Word*>(words) + position, sizeof value);
  return value;
}

}  // namespace host
