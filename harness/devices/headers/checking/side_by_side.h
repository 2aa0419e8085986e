// Hides each block's writes from the later blocks, as if all ran at once, unless they are properly handed over:
// the writer makes a __threadfence() and then an atomic or volatile write, and the reader uses an atomic's result.
// One thread may do either for others, across a barrier or a meeting of its warp.
#pragma once
#include <algorithm>
#include <utility>
#include <vector>

#include "scheduler.h"

namespace host {

enum Use { kRead, kWrite, kAtomic };

// What earlier blocks left in one byte of global memory.
struct HiddenByte {
  enum Writer : char { kNobody, kPlainWrite, kAtomicWrite, kHandedOver };
  char value;
  Writer writer;
  bool shown;  // to this block. `value` then holds the byte as it was before the launch
};

struct BlockWrite {
  char* address;
  HiddenByte* hidden;
  unsigned time;
  unsigned short thread;
  char before;
  HiddenByte::Writer writer;
};

struct Fence {
  int thread;
  unsigned time, barrier_passed_at, met_at;
};

// A time for the block, for each warp and for each thread.
struct Times {
  unsigned of_block, of_warp[kMaxThreads / kWarp], of_thread[kMaxThreads];
};

static std::vector<BlockWrite> block_writes;
static std::vector<Fence> open_fences;  // no atomic has followed them yet
static Times handed_over_until, acquired_at;
static bool block_has_polled;

inline void note_first(unsigned& time) {
  if (time < block_began_at) time = clock;
}

Word result_of_atomic(Word old) {
  note_first(acquired_at.of_block);
  note_first(acquired_at.of_warp[current / kWarp]);
  note_first(acquired_at.of_thread[current]);
  return old;
}

inline bool has_acquired() {
  const auto is_before = [](unsigned time, unsigned limit) { return block_began_at <= time && time < limit; };
  return acquired_at.of_thread[current] >= block_began_at || is_before(acquired_at.of_block, barrier_passed_at) ||
         is_before(acquired_at.of_warp[current / kWarp], threads[current].met_at);
}

void fence() {
  if (!launch.side_by_side) return;
  open_fences.push_back({current, ++clock, barrier_passed_at, threads[current].met_at});
  idle_steps += open_fences.size() > 1 && open_fences.end()[-2].thread == current;  // it may poll with plain reads
}

inline void hand_over() {
  const auto closes = [](const Fence& fence) {
    const bool has_met = fence.thread / kWarp == current / kWarp && fence.time < threads[current].met_at;
    if (fence.thread != current && fence.time >= barrier_passed_at && !has_met) return false;
    unsigned& of_warp = handed_over_until.of_warp[fence.thread / kWarp];
    of_warp = std::max(of_warp, fence.met_at);
    handed_over_until.of_block = std::max(handed_over_until.of_block, fence.barrier_passed_at);
    handed_over_until.of_thread[fence.thread] = fence.time;
    return true;
  };
  open_fences.erase(std::remove_if(open_fences.begin(), open_fences.end(), closes), open_fences.end());
}

inline bool is_handed_over(const BlockWrite& write) {
  const Times& until = handed_over_until;
  return write.time < std::max({until.of_block, until.of_warp[write.thread / kWarp], until.of_thread[write.thread]});
}

inline bool may_see(const HiddenByte& hidden, Use use) {
  if (block_has_polled) return true;
  if (hidden.writer == HiddenByte::kHandedOver) return use == kAtomic || has_acquired();
  // The last block may reset the counter that told it that it is the last.
  return hidden.writer == HiddenByte::kAtomicWrite && (use == kAtomic || (use == kWrite && has_acquired()));
}

inline void access_beside_others(char* byte, HiddenByte& hidden, Use use, bool is_volatile) {
  const auto note = [&](HiddenByte::Writer writer) {
    block_writes.push_back({byte, &hidden, clock, uint16_t(current), *byte, writer});
  };
  block_has_polled |= idle_steps > kPolling;
  if (hidden.writer && hidden.shown != may_see(hidden, use)) {
    note(hidden.writer);
    std::swap(*byte, hidden.value);
    hidden.shown = !hidden.shown;
  }
  if (use == kRead) return;
  if (use == kAtomic || is_volatile) hand_over();
  note(use == kAtomic ? HiddenByte::kAtomicWrite : is_volatile ? HiddenByte::kHandedOver : HiddenByte::kPlainWrite);
}

// Of two blocks that write a byte unaware of each other the earlier wins, the opposite of a plain run.
inline void hide_writes_of_block() {
  for (; !block_writes.empty(); block_writes.pop_back()) {
    const BlockWrite& write = block_writes.back();
    if (!write.hidden->writer || write.hidden->shown)
      *write.hidden = {*write.address, is_handed_over(write) ? HiddenByte::kHandedOver : write.writer, false};
    *write.address = write.before;
  }
  open_fences.clear();
  block_has_polled = false;
}

}  // namespace host
