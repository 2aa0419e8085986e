// Barriers and votes, and what the shuffles are made of.
#pragma once

#define __syncthreads() void(::host::barrier(__LINE__, false))
#define __syncthreads_count(vote) ::host::barrier(__LINE__, vote).in_favour
#define __syncthreads_or(vote) int(::host::barrier(__LINE__, vote).in_favour > 0)
#define __syncthreads_and(vote) int(::host::barrier(__LINE__, !(vote)).in_favour == 0)

inline void __threadfence() { host::fence(); }
inline void __threadfence_system() { host::fence(); }
inline void __threadfence_block() {}
inline void __nanosleep(unsigned) { host::pause(); }
// A launch on the host starts after the last one has ended.
inline void cudaGridDependencySynchronize() {}
inline void cudaTriggerProgrammaticLaunchCompletion() {}

namespace host {

template <class Value>
Value shuffle(unsigned mask, Value value, int source) {
  Word words[(sizeof value + 7) / 8] = {};
  __builtin_memcpy(words, &value, sizeof value);
  for (Word& word : words) word = meet(mask, word, source).received;
  __builtin_memcpy(static_cast<void*>(&value), words, sizeof value);
  return value;
}

inline Meeting vote(unsigned mask, bool in_favour) { return meet(mask, in_favour, lane()); }

// Calls visit(lane, its value) for each lane of the mask that is still running.
template <class Value, class Visit>
void each_lane(unsigned mask, Value value, Visit visit) {
  for (unsigned left = vote(mask, false).present; left; left &= left - 1)
    visit(__builtin_ctz(left), shuffle(mask, value, __builtin_ctz(left)));
}

}  // namespace host

#include "shuffles.h"

inline void __syncwarp(unsigned mask = ~0u) { host::vote(mask, false); }
inline unsigned __activemask() { return host::converged_lanes(); }
inline unsigned __ballot_sync(unsigned mask, int vote) { return host::vote(mask, vote).nonzero; }
inline int __any_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote) != 0; }
inline int __all_sync(unsigned mask, int vote) { return __ballot_sync(mask, !vote) == 0; }
inline int __uni_sync(unsigned mask, int vote) {
  const host::Meeting votes = host::vote(mask, vote);
  return votes.nonzero == 0 || votes.nonzero == votes.present;
}

template <class Value>
unsigned __match_any_sync(unsigned mask, Value value) {
  unsigned same = 0;
  host::each_lane(mask, value, [&](int lane, Value other) {
    same |= unsigned(__builtin_memcmp(&value, &other, sizeof value) == 0) << lane;
  });
  return same;
}
template <class Value>
unsigned __match_all_sync(unsigned mask, Value value, int* all_same) {
  *all_same = __match_any_sync(mask, value) == host::vote(mask, false).present;
  return *all_same ? mask : 0;
}

#define WARP_REDUCTION(name, Integer, start, step)                                      \
  inline Integer __reduce_##name##_sync(unsigned mask, Integer value) {                 \
    Integer total = start;                                                              \
    host::each_lane(mask, value, [&](int, Integer other) { total = step; });            \
    return total;                                                                       \
  }
WARP_REDUCTION(add, int, 0, total + other)
WARP_REDUCTION(min, int, value, min(total, other))
WARP_REDUCTION(max, int, value, max(total, other))
WARP_REDUCTION(add, unsigned, 0, total + other)
WARP_REDUCTION(min, unsigned, value, min(total, other))
WARP_REDUCTION(max, unsigned, value, max(total, other))
WARP_REDUCTION(and, unsigned, value, total & other)
WARP_REDUCTION(or, unsigned, value, total | other)
WARP_REDUCTION(xor, unsigned, 0, total ^ other)
#undef WARP_REDUCTION
