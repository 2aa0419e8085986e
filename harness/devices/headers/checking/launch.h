// What Python passes to a launch on the host, and what it gets back. host_run.py has the same records.
#pragma once
#include "toolkit/runtime.h"

namespace host {

using Number = long long;

enum Scheduling : Number {
  kForwards,   // first to last. A thread runs until it must wait
  kBackwards,  // the same, last first
  kRandom,     // any thread may take over at any access to memory; any block may be the first
  kOneHeld,    // forwards, but one thread is held before one access for as long as any other can run
};

enum AtomicOrder : Number { kFree, kRecord, kReplay };  // see atomic_order.h

// An array's copy. `guard` bytes on each side of it are mapped and belong to nothing.
struct Buffer {
  Number address, bytes, guard, element_bytes, constant;
};

struct Launch {
  Number kernel;  // of those that were built together
  Number grid[3], block[3], shared_bytes;
  Number arguments, argument_bytes;
  Number buffers, buffer_count;
  Number flat_lines, flat_line_count;  // lines that may index a row of a 2-D array past its end on purpose
  Number has_hidden_pointers;          // a struct parameter may lead to memory whose bounds are not known
  Number order, block_order, seed, held_thread, held_place;
  Number side_by_side, atomic_order;
  Number poison;        // the byte of uninitialised shared memory
  Number local_poison;  // likewise, of the local variable whose name is at `only_local`, or of all of them
  Number only_local;
  Number tracking;  // record conflicts and uninitialised reads
  Number flush_subnormals, fuse_halves;
};

enum EventKind : Number {
  kConflict,  // two accesses that nothing orders, one of them a write
  kUninitialised,
  kAbsentLane,  // a shuffle read a lane that took no part
  kUnsetLocal,  // a local variable that the compiler could not show to be written before it is read
  kUnmodelled,
  kOutOfBounds,
  kDifferentBarriers,
  // These end the launch.
  kWildAccess,
  kMisaligned,
  kBadIndex,
  kDeadlock,
  kEndlessWait,
  kTrap,
  kTooManyThreads,
};

// `place` is an instruction's offset in the kernel's library.
struct Event {
  Number kind, place, thread, block, writes;
  Number other_place, other_thread, other_writes, other_warp, other_block;
  Number by_atomic, acquired;  // one of the two accesses is atomic; this thread has learnt an atomic's result
  Number first_write;          // of this element, in the whole launch
  Number buffer, offset, bytes, limit;  // buffer is -1 for a shared variable, which `text` then names
  const char* text;
};

constexpr int kDefaultPoison = 0xFB;  // POISON_BYTE in Python
constexpr int kMaxEventsOfAKind = 16, kMaxEvents = 192;

struct Report {
  Number used_atomics, event_count;
  Event events[kMaxEvents];
};

}  // namespace host
