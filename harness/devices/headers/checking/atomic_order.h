// Records the order in which threads make their atomics on each address, and holds the next run to that order.
// Two runs with one order of atomics can differ only by a race, however the atomics round, count or lock.
#pragma once
#include <unordered_map>
#include <utility>
#include <vector>

#include "scheduler.h"

namespace host {

// The turns of one address between two barriers.
struct TurnQueue {
  std::vector<unsigned short> threads;
  size_t next;
  bool is_empty() const { return next == threads.size(); }
};

struct Turn {
  Word location;
  unsigned phase;
  unsigned short thread;
};

static std::vector<Turn> recorded_turns;
static size_t next_recorded;
static unsigned queues_phase;
static std::unordered_map<Word, TurnQueue> queues;
static TurnQueue* queue_of[kMaxThreads];  // of the atomic that each thread is at

inline void rewind_turns() {
  if (launch.atomic_order != kReplay) recorded_turns = std::vector<Turn>();
  next_recorded = queues_phase = 0;
}

inline void load_queues() {
  queues = decltype(queues)();
  queues_phase = phase;
  for (; next_recorded < recorded_turns.size() && recorded_turns[next_recorded].phase <= phase; ++next_recorded)
    if (const Turn& turn = recorded_turns[next_recorded]; turn.phase == phase)
      queues[turn.location].threads.push_back(turn.thread);
}

inline bool has_turn(int thread) {
  const TurnQueue& queue = *queue_of[thread];
  return queue.is_empty() || queue.threads[queue.next] == thread;
}

inline void wake_if_its_turn(int thread) {
  Warp& warp = warps[thread / kWarp];
  const unsigned bit = 1u << thread % kWarp;
  if (warp.queued & bit && has_turn(thread)) warp.queued &= ~bit, warp.ready |= bit;
}

inline void advance(TurnQueue& queue) {
  if (queue.is_empty()) return;
  ++queue.next;
  if (!queue.is_empty()) return wake_if_its_turn(queue.threads[queue.next]);
  for (int index = 0; index < warp_count; ++index)
    for (unsigned left = warps[index].queued; left; left &= left - 1)
      wake_if_its_turn(index * kWarp + __builtin_ctz(left));
}

// A thread may leave out an atomic that it made before, as in `if (x > *largest) atomicMax(largest, x)`.
bool skip_missed_turn() {
  for (int index = 0; index < warp_count; ++index)
    if (const unsigned queued = warps[index].queued) {
      advance(*queue_of[index * kWarp + __builtin_ctz(queued)]);
      return true;
    }
  return false;
}

inline void wait_for_turn(Word location) {
  if (launch.atomic_order != kReplay) return;
  if (queues_phase != phase) load_queues();
  queue_of[current] = &queues[location];
  while (!has_turn(current)) own_warp().queued |= own_bit(), wait();
}

inline void take_turn(Word location) {
  if (launch.atomic_order == kRecord) recorded_turns.push_back({location, phase, uint16_t(current)});
  if (TurnQueue* queue = std::exchange(queue_of[current], nullptr)) advance(*queue);
}

}  // namespace host
