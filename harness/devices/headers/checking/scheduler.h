// Runs a user's grid on one CPU thread, block after block, in the order that the launch asks for.
// Unlike quick/scheduler.h it follows what cards do where CUDA is lenient: a thread that has ended no longer counts
// at a barrier or shuffle, and the lanes of a warp go in step through volatile accesses.
#pragma once
#include <cstdint>

#include "fibers.h"
#include "launch.h"

extern "C" {
uint3 threadIdx, blockIdx;
dim3 blockDim, gridDim;
extern const char __ehdr_start[], _end[];  // this library's image
}

namespace host {

constexpr int kWarp = 32, kMaxThreads = 1024;
// CUDA allows a thread 512 KiB. The odd size spreads the frames over the cache's sets.
constexpr uintptr_t kStackBytes = 576 * 1024 + 320;
// Steps in which no thread wrote or ended: after the first many, someone is polling; after the second, in vain.
constexpr Number kPolling = 4096, kPollingInVain = 500'000;

struct Thread {
  Context context;
  uint3 index;
  Number place;  // where it waits
  unsigned mask;
  int source;
  Word offered;
  Meeting met;
  unsigned met_at;  // the clock after its last meeting
  bool after_volatile_write;
};

// One bit a lane. A parked lane waits for the rest of its warp to catch up, and a queued one for its atomic's turn.
struct Warp {
  unsigned live, ready, meeting, parked, held, queued;
  unsigned all_met_at;
};

static Launch launch;
static Report* report;
static char* stacks;
alignas(kArgumentAlignment) static char arguments[64 * 1024];

static Thread threads[kMaxThreads];
static Warp warps[kMaxThreads / kWarp];
static int thread_count, warp_count, current, live_count;
static Number current_block, idle_steps;
static bool stopped;
static Word random_state;
static Context caller, abandoned;

// The clock ticks at each barrier and meeting, and between blocks.
static unsigned clock, block_began_at, barrier_passed_at;
static unsigned phase;  // counts blocks and barriers, so it is the same in every order
static struct {
  int waiting, in_favour, line;
  Number place;
  BlockVote result;
} gate;

inline Number place_of(const void* return_address) {
  return static_cast<const char*>(return_address) - __ehdr_start - 1;
}
#define CALLER ::host::place_of(__builtin_return_address(0))

inline Warp& own_warp() { return warps[current / kWarp]; }
inline unsigned own_bit() { return 1u << current % kWarp; }

// Keeps the first event of each kind and place.
inline void record(Event event) {
  int of_its_kind = 0;
  for (Number i = 0; i < report->event_count; ++i) {
    const Event& known = report->events[i];
    if (known.kind != event.kind || known.other_block != event.other_block) continue;
    if (++of_its_kind == kMaxEventsOfAKind) return;
    if (known.place == event.place && known.other_place == event.other_place && known.text == event.text &&
        known.other_warp == event.other_warp)
      return;
  }
  event.thread = current;
  event.block = current_block;
  report->events[report->event_count++] = event;
}

[[noreturn]] inline void stop(Event event) {
  record(event);
  stopped = true;
  transfer(abandoned, caller);
  __builtin_unreachable();
}

inline unsigned random_below(unsigned limit) {
  random_state = random_state * 6364136223846793005 + 1442695040888963407;
  return (random_state >> 33) % limit;
}

// A card runs the lanes that are furthest behind in the code, until the warp is together again.
inline void release_parked(int index) {
  Warp& warp = warps[index];
  Thread* const lanes = threads + index * kWarp;
  Number earliest = INT64_MAX;
  for (unsigned left = warp.parked; left; left &= left - 1)
    if (lanes[__builtin_ctz(left)].place < earliest) earliest = lanes[__builtin_ctz(left)].place;
  for (unsigned left = warp.parked; left; left &= left - 1)
    if (lanes[__builtin_ctz(left)].place == earliest || idle_steps > kPolling) warp.ready |= left & -left;
  for (unsigned left = warp.ready; left; left &= left - 1) lanes[__builtin_ctz(left)].met.present = warp.ready;
  warp.parked &= ~warp.ready;
  ++idle_steps;
}

inline bool release_held() {
  Warp& warp = warps[launch.held_thread / kWarp];
  if (!warp.held) return false;
  warp.ready |= warp.held;
  warp.held = 0;
  return true;
}

inline int pick_lane(unsigned ready) {
  if (launch.order == kBackwards) return 31 - __builtin_clz(ready);
  const unsigned upper = launch.order == kRandom ? ready & ~0u << random_below(kWarp) : 0;
  return __builtin_ctz(upper ? upper : ready);
}

// For when no other thread can run: their warps no longer wait for the lanes that are queued.
inline bool release_parked_beside_queued() {
  bool released = false;
  for (int index = 0; index < warp_count; ++index)
    if (const Warp& warp = warps[index]; warp.queued && warp.parked && !warp.ready) release_parked(index), released = true;
  return released;
}

bool skip_missed_turn();

// The next thread to run, or -1. The search starts at warp `index`.
inline int pick_thread(int index) {
  if (launch.order == kRandom) index = random_below(warp_count);
  if (warps[index].ready) return index * kWarp + pick_lane(warps[index].ready);
  const int step = launch.order == kBackwards ? warp_count - 1 : 1;
  if (idle_steps > kPolling) {
    release_held();
    release_parked_beside_queued();
    index = (index + step) % warp_count;
  }
  do {
    for (int tried = 0; tried < warp_count; ++tried, index = (index + step) % warp_count) {
      const Warp& warp = warps[index];
      if (!warp.ready && warp.parked && !warp.held && !warp.queued) release_parked(index);
      if (warp.ready) return index * kWarp + pick_lane(warp.ready);
    }
  } while (release_held() || release_parked_beside_queued() || skip_missed_turn());
  return -1;
}

inline void resume(Context& from, int thread) {
  current = thread;
  own_warp().ready &= ~own_bit();
  threadIdx = threads[thread].index;
  if (&from != &threads[thread].context) transfer(from, threads[thread].context);
}

inline int first_warp() { return launch.order == kBackwards ? warp_count - 1 : 0; }

// Lets other threads run until this one is ready again.
inline void wait(int first_choice = current / kWarp) {
  if (idle_steps > kPollingInVain) stop({kEndlessWait, threads[current].place});
  const int next = pick_thread(first_choice);
  if (next >= 0) return resume(threads[current].context, next);
  if (!live_count) transfer(abandoned, caller);
  for (int index = 0; index < warp_count; ++index)
    if (warps[index].meeting) current = index * kWarp + __builtin_ctz(warps[index].meeting);
  stop({kDeadlock, threads[current].place});
}

inline void park(Number place) {
  threads[current].place = place;
  own_warp().parked |= own_bit();
  wait();
}

inline bool open_gate_if_all_wait() {
  if (!gate.waiting || gate.waiting < live_count) return false;
  gate.result = {gate.in_favour, gate.waiting};
  gate.waiting = gate.in_favour = 0;
  for (int index = 0; index < warp_count; ++index) warps[index].ready = warps[index].live;
  barrier_passed_at = ++clock;
  ++phase;
  return true;
}

inline void end_meeting_if_all_came(unsigned mask) {
  Warp& warp = own_warp();
  Thread* const lanes = threads + current / kWarp * kWarp;
  const unsigned present = mask & warp.live;
  if ((warp.meeting & present) != present) return;
  unsigned nonzero = 0;
  for (unsigned left = present; left; left &= left - 1) {
    const Thread& thread = lanes[__builtin_ctz(left)];
    if ((thread.mask & warp.live) != present) return;  // it is at another meeting, and may come later
    if (thread.offered) nonzero |= left & -left;
  }
  ++clock;
  for (unsigned left = present; left; left &= left - 1) {
    Thread& thread = lanes[__builtin_ctz(left)];
    thread.met = {lanes[thread.source].offered, nonzero, present};
    thread.met_at = clock;
  }
  if (present == warp.live) warp.all_met_at = clock;
  warp.meeting &= ~present;
  warp.ready |= present;
}

static void thread_main() {
  run_thread(launch.kernel, arguments);
  Warp& warp = own_warp();
  warp.live &= ~own_bit();
  --live_count;
  idle_steps = 0;
  for (unsigned left = warp.meeting; left; left &= (left - 1) & warp.meeting)
    end_meeting_if_all_came(threads[current / kWarp * kWarp + __builtin_ctz(left)].mask);
  wait(open_gate_if_all_wait() ? first_warp() : current / kWarp);
}

inline void run_block() {
  block_began_at = barrier_passed_at = ++clock;
  ++phase;
  live_count = thread_count;
  gate.waiting = gate.in_favour = 0;
  for (int index = 0; index < warp_count; ++index) {
    const int lanes = thread_count - index * kWarp;
    const unsigned live = lanes >= kWarp ? ~0u : (1u << lanes) - 1;
    warps[index] = {live, live};
  }
  for (int index = 0; index < thread_count; ++index) {
    Thread& thread = threads[index];
    prepare(thread.context, stacks + index * kStackBytes, kStackBytes, thread_main);
    thread.met_at = thread.after_volatile_write = 0;
  }
  resume(caller, pick_thread(first_warp()));
}

BlockVote barrier(int line, bool vote) {
  if (gate.waiting && gate.line != line) record({kDifferentBarriers, CALLER, 0, 0, 0, gate.place});
  gate.line = line;
  gate.place = CALLER;
  gate.in_favour += vote;
  ++gate.waiting;
  threads[current].after_volatile_write = false;
  wait(open_gate_if_all_wait() ? first_warp() : current / kWarp);
  return gate.result;
}

Meeting meet(unsigned mask, Word offered, int source) {
  Thread& self = threads[current];
  if (mask & own_bit()) {
    self.place = CALLER, self.mask = mask, self.offered = offered, self.source = source;
    own_warp().meeting |= own_bit();
    end_meeting_if_all_came(mask);
    wait();
  } else {
    self.met = {};
  }
  if (!(self.met.present >> source & 1)) {
    if (launch.tracking) record({kAbsentLane, CALLER});
    self.met.received = launch.poison * 0x0101010101010101ull;
  }
  return self.met;
}

unsigned converged_lanes() {
  park(CALLER);
  return threads[current].met.present;
}

int lane() { return current % kWarp; }
void pause() { park(CALLER); }
void trap(const char* what) {
  Event event{kTrap, CALLER};
  event.text = what;
  stop(event);
}

}  // namespace host
