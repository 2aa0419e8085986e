// Sees every access of a kernel to global and shared memory: checks its bounds, finds the accesses that nothing
// orders, and lets other threads in before it. A conflict is only a suspect. Python convicts it by another order.
#pragma once
#include <sys/mman.h>

#include <cstdlib>
#include <vector>

#include "atomic_order.h"
#include "side_by_side.h"

namespace host {

// The latest accesses of one use to an element. `thread` may also be kSeveralLanes or kSeveralWarps.
struct Touch {
  unsigned time, place;
  unsigned short thread, witness;  // the witness is one thread in any case
};
constexpr int kSeveralLanes = kMaxThreads, kSeveralWarps = kMaxThreads + 1;

struct History {
  Touch of_use[3];
};
// Of one buffer. Beyond it conflicts go unseen, which bounds the histories at 300 MB.
constexpr uintptr_t kMaxHistories = 1 << 23;

struct Region {
  uintptr_t begin, bytes, guard;
  int buffer;  // -1 in shared memory
  int shift;   // from an offset to its history
  bool constant;
  const char* name;
  History* histories;
  HiddenByte* hidden;
};

inline char* reserve(uintptr_t bytes) {
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) return nullptr;
  madvise(memory, bytes, MADV_NOHUGEPAGE);  // only a page here and there is ever touched
  return static_cast<char*>(memory);
}

// Each shared variable lies in the middle of a slot of its own, so that an overrun meets no other.
constexpr uintptr_t kSlotBytes = 1 << 20, kSlotGuard = 384 * 1024, kSlots = 256;
static char* const shared_slots = reserve(kSlots * kSlotBytes);
// The first is all of extern shared memory.
static std::vector<Region> shared_regions{{uintptr_t(shared_slots) + kSlotGuard, 0, kSlotGuard, -1, 1}}, buffer_regions;

inline void poison(const Region& region) {
  char* const begin = reinterpret_cast<char*>(region.begin);
  __builtin_memset(begin, launch.poison, region.bytes);
}

void* shared_variable(unsigned long bytes, const char* name, const void*) {
  if (shared_regions.size() == kSlots) trap("declares more shared variables than the host can follow");
  bytes = std::min(bytes, kSlotBytes - 2 * kSlotGuard);  // a larger one is either unused, or refused before any launch
  char* const begin = shared_slots + shared_regions.size() * kSlotBytes + kSlotGuard;
  shared_regions.push_back({uintptr_t(begin), bytes, kSlotGuard, -1, 1, false, name});
  if (live_count) poison(shared_regions.back());
  return begin;
}

void* dynamic_shared(const char* name) {
  shared_regions[0].name = name;
  return reinterpret_cast<void*>(shared_regions[0].begin);
}

inline Region* region_at(uintptr_t address) {
  const uintptr_t slot = (address - uintptr_t(shared_slots)) / kSlotBytes;
  if (slot < shared_regions.size()) return &shared_regions[slot];
  for (Region& region : buffer_regions)
    if (address - (region.begin - region.guard) < region.bytes + 2 * region.guard) return &region;
  return nullptr;
}

inline Event event_at(EventKind kind, Number place, Use use, const Region& region, uintptr_t address, int bytes) {
  Event event{kind, place, 0, 0, use != kRead};
  event.buffer = region.buffer, event.text = region.name;
  event.offset = address - region.begin, event.bytes = bytes, event.limit = region.bytes;
  return event;
}

// Whether a barrier or a meeting lies between the touch and now. In doubt it says no.
inline bool is_ordered(const Touch& touch, const Region& region) {
  if (touch.time < block_began_at) return !touch.time || region.buffer < 0;
  if (touch.time < barrier_passed_at || touch.thread == current) return true;
  if (touch.thread == kSeveralWarps || touch.witness / kWarp != current / kWarp) return false;
  if (touch.time < own_warp().all_met_at) return true;
  const Thread& self = threads[current];
  return touch.thread < kSeveralLanes && touch.time < self.met_at && self.mask >> touch.thread % kWarp & 1;
}

inline void remember(Touch& touch, const Region& region, Use use, Number place) {
  if (use == kWrite || is_ordered(touch, region)) {
    touch = {clock, unsigned(place), uint16_t(current), uint16_t(current)};
  } else if (touch.time >= block_began_at) {  // one of an earlier block stays: it conflicts with any write
    const bool same_warp = touch.witness / kWarp == current / kWarp;
    touch.thread = same_warp && touch.thread != kSeveralWarps ? kSeveralLanes : kSeveralWarps;
    touch.time = clock;
    if (!same_warp) touch.witness = current, touch.place = place;
  }
}

inline void track(Region& region, uintptr_t address, int bytes, Use use, Number place) {
  const uintptr_t all = (region.bytes >> region.shift) + 1, count = all < kMaxHistories ? all : kMaxHistories;
  if (!region.histories) region.histories = static_cast<History*>(std::calloc(count, sizeof(History)));
  if (!region.histories) return;
  const uintptr_t offset = address - region.begin, last = (offset + bytes - 1) >> region.shift;
  for (uintptr_t index = offset >> region.shift; index <= last && index < count; ++index) {
    Touch* const touches = region.histories[index].of_use;
    if (use != kWrite && region.buffer < 0 && touches[kWrite].time < block_began_at)
      record(event_at(kUninitialised, place, kRead, region, address, bytes));
    for (const Use earlier : {kWrite, kAtomic, kRead}) {
      const Touch& touch = touches[earlier];
      if ((earlier == use && use != kWrite) || is_ordered(touch, region)) continue;
      Event event = event_at(kConflict, place, use, region, address, bytes);
      event.other_place = touch.place, event.other_thread = touch.witness, event.other_writes = earlier != kRead;
      event.other_block = touch.time < block_began_at;
      event.other_warp = event.other_block || touch.witness / kWarp != current / kWarp;
      event.by_atomic = use == kAtomic || earlier == kAtomic, event.acquired = has_acquired();
      event.first_write = use == kWrite && !touches[kWrite].time && !touches[kAtomic].time;
      record(event);
    }
    remember(touches[use], region, use, place);
  }
}

inline void let_others_in(Number place, Use use, bool is_volatile) {
  Thread& self = threads[current];
  if (is_volatile || self.after_volatile_write) park(place);
  self.after_volatile_write = is_volatile && use == kWrite;
  if (launch.order == kRandom) own_warp().ready |= own_bit();
  else if (launch.order == kOneHeld && current == launch.held_thread && place == launch.held_place)
    own_warp().held = own_bit();
  else return;
  wait();
}

// Names an address in a way that holds from run to run, although the arrays' copies move.
inline Word location_of(const volatile void* pointer) {
  const uintptr_t address = uintptr_t(pointer);
  const Region* region = region_at(address);
  return region && region->buffer >= 0 ? Word(region->buffer + 1) << 48 | (address - region->begin) : address;
}

// Called before each access.
inline void access(const volatile void* pointer, uintptr_t bytes, Use use, Number place, bool is_volatile = false) {
  const uintptr_t address = uintptr_t(pointer);
  if (address - uintptr_t(stacks) < kMaxThreads * kStackBytes || !bytes) return;
  Region* region = region_at(address);
  if (!region) {
    const bool in_image = address - uintptr_t(__ehdr_start) < uintptr_t(_end - __ehdr_start);
    if (in_image || !live_count || (launch.has_hidden_pointers && address >= 4096)) return;
    Event event{kWildAccess, place, 0, 0, use != kRead};
    event.offset = address;
    stop(event);
  }
  const uintptr_t offset = address - region->begin;
  if (offset >= region->bytes || bytes > region->bytes - offset) {
    const Event event = event_at(kOutOfBounds, place, use, *region, address, bytes);
    const bool within_guards = offset + region->guard + bytes <= region->bytes + 2 * region->guard;
    return within_guards ? record(event) : stop(event);
  }
  if (use == kWrite) idle_steps = 0;
  if (use != kRead) region->constant = false;
  if (region->constant && use == kRead && !is_volatile) return;
  const int buffer = region->buffer;
  let_others_in(place, use, is_volatile);
  if (use == kAtomic) wait_for_turn(location_of(pointer));
  if (buffer < 0) region = region_at(address);  // another thread may have declared a variable
  if (launch.tracking) track(*region, address, bytes, use, place);
  if (!launch.side_by_side || buffer < 0) return;
  if (!region->hidden) region->hidden = static_cast<HiddenByte*>(std::calloc(region->bytes, sizeof(HiddenByte)));
  for (uintptr_t byte = 0; region->hidden && byte < bytes; ++byte)
    access_beside_others(reinterpret_cast<char*>(address + byte), region->hidden[offset + byte], use, is_volatile);
}

inline void show_writes_of_blocks() {
  for (Region& region : buffer_regions) {
    for (uintptr_t byte = 0; region.hidden && byte < region.bytes; ++byte)
      if (region.hidden[byte].writer) reinterpret_cast<char*>(region.begin)[byte] = region.hidden[byte].value;
    std::free(region.hidden), region.hidden = nullptr;
  }
}

inline void forget_histories() {
  for (auto* regions : {&shared_regions, &buffer_regions})
    for (Region& region : *regions) std::free(region.histories), region.histories = nullptr;
}

[[noreturn]] inline void stop_misaligned(uintptr_t address, int alignment, Number place) {
  const Region* region = region_at(address);
  Event event = region ? event_at(kMisaligned, place, kRead, *region, address, alignment) : Event{kMisaligned, place};
  if (!region) event.buffer = -1, event.bytes = alignment;
  event.limit = address % alignment;
  stop(event);
}

Word begin_atomic(const volatile void* address, int bytes) {
  report->used_atomics = true;
  queue_of[current] = nullptr;
  if (uintptr_t(address) % bytes) stop_misaligned(uintptr_t(address), bytes, CALLER);
  access(address, bytes, kAtomic, CALLER);
  Word word = 0;
  for (int byte = 0; byte < bytes; ++byte)
    word |= Word(static_cast<const volatile unsigned char*>(address)[byte]) << 8 * byte;
  return word;
}

void end_atomic(volatile void* address, int bytes, Word value, bool is_update) {
  bool changed = false;
  for (volatile char* byte = static_cast<volatile char*>(address); bytes--; ++byte, value >>= 8)
    changed |= *byte != char(value), *byte = value;
  if (launch.atomic_order != kFree && (changed || is_update)) take_turn(location_of(address));
  if (changed) idle_steps = 0;
  else park(CALLER);  // it may be polling, and the thread that it waits for must get its turn
}

}  // namespace host
