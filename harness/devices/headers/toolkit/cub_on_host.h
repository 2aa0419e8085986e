// Stands in for CUB's BlockReduce and WarpReduce, with the order of CUB 3.0 and 3.1 (CUDA 13) on sm_90.
// The orders are those of cub/block/specializations/, cub/warp/specializations/ and cub/thread/thread_reduce.cuh.
// As there, only the first thread gets the whole result, and storage that is used again needs a barrier first.
#pragma once

namespace cuda {
#define CUDA_EXTREME(name, takes_second)                                                                           \
  template <class Value = void>                                                                                    \
  struct name {                                                                                                    \
    constexpr Value operator()(const Value& a, const Value& b) const { return takes_second ? b : a; }              \
  };                                                                                                               \
  template <>                                                                                                      \
  struct name<void> {                                                                                              \
    template <class A, class B>                                                                                    \
    constexpr ::std::common_type_t<A, B> operator()(const A& a, const B& b) const { return takes_second ? b : a; } \
  };
CUDA_EXTREME(maximum, a < b)
CUDA_EXTREME(minimum, b < a)
#undef CUDA_EXTREME
}  // namespace cuda

namespace host {

template <class Operator, class Value, template <class> class... Known>
constexpr bool kIsAnyOf = ((std::is_same_v<Operator, Known<void>> || std::is_same_v<Operator, Known<Value>>) || ...);

// Neighbours first, then at distances 2, 4 and so on.
template <class Value, class Operator>
Value in_pairs(const Value* items, int count, int stride, Operator combine) {
  Value waiting[32];  // waiting[k] holds 2^k items wherever bit k of the number taken is set
  for (int taken = 0; taken < count; ++taken) {
    Value value = items[taken * stride];
    int level = 0;
    for (; taken >> level & 1; ++level) value = combine(waiting[level], value);
    waiting[level] = value;
  }
  Value total = waiting[__builtin_ctz(count)];
  for (unsigned left = count & (count - 1); left; left &= left - 1) total = combine(waiting[__builtin_ctz(left)], total);
  return total;
}

// One thread's own items. CUB regroups them only for operators that it knows, and types narrower than 8 bytes.
template <class Value, int Count, class Operator>
Value reduce_items(const Value (&items)[Count], Operator combine) {
  constexpr bool is_half = std::is_same_v<Value, __half> || std::is_same_v<Value, __nv_bfloat16>;
  if constexpr (sizeof(Value) >= 8 ||
                !kIsAnyOf<Operator, Value, std::plus, std::multiplies, cuda::maximum, cuda::minimum>) {
    Value total = items[0];
    for (int i = 1; i < Count; ++i) total = combine(total, items[i]);
    return total;
  } else if constexpr (is_half && Count >= 4) {  // two at a time: the even places, the odd ones, then one left over
    const auto paired = [&](Value a, Value b) -> Value {
      if constexpr (kIsAnyOf<Operator, Value, cuda::maximum>) return __hmax(a, b);
      else if constexpr (kIsAnyOf<Operator, Value, cuda::minimum>) return __hmin(a, b);
      else return combine(a, b);
    };
    const Value total = paired(in_pairs(items, Count / 2, 2, paired), in_pairs(items + 1, Count / 2, 2, paired));
    return Count % 2 ? paired(total, items[Count - 1]) : total;
  } else {
    return in_pairs(items, Count, 1, combine);
  }
}

// A logical warp of a power of two shares its warp with others. One of another size is the warp's first lanes.
template <int Size>
unsigned logical_warp_lanes() {
  return (~0u >> (32 - Size)) << (Size & (Size - 1) ? 0 : lane() & -Size);
}

// Each lane takes in the lane at distance 1, then 2, 4 and so on, if that is one of the first `end`.
template <int Size, class Value, class Operator>
Value reduce_lanes(Value value, Operator combine, int end) {
  for (int distance = 1; distance < Size; distance *= 2) {
    const bool has_partner = lane() % Size + distance < min(end, Size);
    const Value other = shuffle(logical_warp_lanes<Size>(), value, lane() + (has_partner ? distance : 0));
    if (has_partner) value = combine(value, other);
  }
  return value;
}

}  // namespace host

namespace cub {

// CUB 3 dropped these three names, which most kernels still use.
using Sum = ::std::plus<>;
using Max = ::cuda::maximum<>;
using Min = ::cuda::minimum<>;

template <class KeyType, class ValueType>
struct KeyValuePair {
  using Key = KeyType;
  using Value = ValueType;
  Key key;
  Value value;
  KeyValuePair() = default;
  KeyValuePair(const Key& key, const Value& value) : key(key), value(value) {}
};

// A tie goes to the smaller key.
#define CUB_ARG_EXTREME(name, beats)                                                  \
  struct name {                                                                       \
    template <class Pair>                                                             \
    Pair operator()(const Pair& a, const Pair& b) const {                             \
      return b.value beats a.value || (b.value == a.value && b.key < a.key) ? b : a;  \
    }                                                                                 \
  };
CUB_ARG_EXTREME(ArgMax, >)
CUB_ARG_EXTREME(ArgMin, <)
#undef CUB_ARG_EXTREME

template <class T, int Size = 32>
class WarpReduce {
  static_assert(1 <= Size && Size <= 32, "a logical warp has 1 to 32 threads");

  // A segment ends after each lane whose bit is set.
  template <class Operator>
  static T to_end_of_segment(T value, Operator combine, unsigned last_lanes) {
    const int rank = ::host::lane() % Size;
    const unsigned ahead = last_lanes >> ::host::lane();
    return ::host::reduce_lanes<Size>(value, combine, ahead ? rank + __builtin_ctz(ahead) + 1 : Size);
  }
  static unsigned flagged(bool flag) { return __ballot_sync(::host::logical_warp_lanes<Size>(), flag); }

 public:
  struct TempStorage {};
  WarpReduce(TempStorage&) {}

  template <class Operator>
  T Reduce(T value, Operator combine, int valid = Size) { return ::host::reduce_lanes<Size>(value, combine, valid); }
  template <int Count, class Operator>
  T Reduce(const T (&items)[Count], Operator combine) { return Reduce(::host::reduce_items(items, combine), combine); }

#define CUB_NAMED_REDUCTION(name)                                            \
  T name(T value, int valid = Size) { return Reduce(value, ::cub::name(), valid); } \
  template <int Count>                                                       \
  T name(const T (&items)[Count]) { return Reduce(items, ::cub::name()); }
  CUB_NAMED_REDUCTION(Sum)
  CUB_NAMED_REDUCTION(Max)
  CUB_NAMED_REDUCTION(Min)
#undef CUB_NAMED_REDUCTION

  template <class Operator>
  T HeadSegmentedReduce(T value, bool is_head, Operator combine) {
    return to_end_of_segment(value, combine, flagged(is_head) >> 1);
  }
  template <class Operator>
  T TailSegmentedReduce(T value, bool is_tail, Operator combine) {
    return to_end_of_segment(value, combine, flagged(is_tail));
  }
  T HeadSegmentedSum(T value, bool is_head) { return HeadSegmentedReduce(value, is_head, ::cub::Sum()); }
  T TailSegmentedSum(T value, bool is_tail) { return TailSegmentedReduce(value, is_tail, ::cub::Sum()); }
};

enum BlockReduceAlgorithm { BLOCK_REDUCE_RAKING_COMMUTATIVE_ONLY, BLOCK_REDUCE_RAKING, BLOCK_REDUCE_WARP_REDUCTIONS };

template <class T, int X, BlockReduceAlgorithm Algorithm = BLOCK_REDUCE_WARP_REDUCTIONS, int Y = 1, int Z = 1>
class BlockReduce {
  static constexpr int kThreads = X * Y * Z, kWarps = (kThreads + 31) / 32, kLanes = kThreads < 32 ? kThreads : 32;
  T* const slots;
  const int rank = (Z > 1 ? threadIdx.z * X * Y : 0) + (Y > 1 ? threadIdx.y * X : 0) + threadIdx.x;

  // Within each warp, and then the first thread takes in the warps from first to last.
  template <class Operator>
  T by_warps(T value, Operator combine, int valid) {
    const int warp = kWarps > 1 ? rank / 32 : 0;
    value = ::host::reduce_lanes<kLanes>(value, combine, valid - 32 * warp);
    if (::host::lane() == 0) slots[warp] = value;
    __syncthreads();
    if (rank == 0)
      for (int other = 1; other < kWarps && 32 * other < valid; ++other) value = combine(value, slots[other]);
    return value;
  }

  // Each of the first lanes takes a run of neighbouring threads from first to last, and then the lanes combine.
  template <class Operator>
  T by_runs(T value, Operator combine, int valid) {
    constexpr int kRun = kWarps, kRuns = (kThreads + kRun - 1) / kRun;
    if (kRun > 1) {
      slots[rank] = value;
      __syncthreads();
      if (rank >= kRuns) return value;
      value = slots[rank * kRun];
      for (int i = rank * kRun + 1; i < min((rank + 1) * kRun, valid); ++i) value = combine(value, slots[i]);
    }
    return ::host::reduce_lanes<kRuns>(value, combine, (valid + kRun - 1) / kRun);
  }

  // Each lane of the first warp takes its own value and a run of the other warps' threads, as an array.
  template <class Operator>
  T by_runs_of_the_others(T value, Operator combine) {
    if (rank >= 32) slots[rank - 32] = value;
    __syncthreads();
    if (rank >= 32) return value;
    T items[kWarps];
    items[0] = value;
    for (int i = 1; i < kWarps; ++i) items[i] = slots[rank * (kWarps - 1) + i - 1];
    return ::host::reduce_lanes<32>(::host::reduce_items(items, combine), combine, 32);
  }

 public:
  struct TempStorage {
    alignas(T) char bytes[sizeof(T) * (Algorithm == BLOCK_REDUCE_WARP_REDUCTIONS ? kWarps : kThreads)];
  };
  BlockReduce(TempStorage& storage) : slots(reinterpret_cast<T*>(storage.bytes)) {}
  BlockReduce() : BlockReduce(own_storage()) {}

  template <class Operator>
  T Reduce(T value, Operator combine, int valid = kThreads) {
    if constexpr (Algorithm == BLOCK_REDUCE_WARP_REDUCTIONS) {
      return by_warps(value, combine, valid);
    } else {
      if constexpr (Algorithm == BLOCK_REDUCE_RAKING_COMMUTATIVE_ONLY && kThreads > 32 && kThreads % 32 == 0)
        if (valid >= kThreads) return by_runs_of_the_others(value, combine);
      return by_runs(value, combine, valid);
    }
  }
  template <int Count, class Operator>
  T Reduce(T (&items)[Count], Operator combine) { return Reduce(::host::reduce_items(items, combine), combine); }
  T Sum(T value, int valid = kThreads) { return Reduce(value, ::cub::Sum(), valid); }
  template <int Count>
  T Sum(T (&items)[Count]) { return Reduce(items, ::cub::Sum()); }

 private:
  static TempStorage& own_storage() {
    static void* const storage = ::host::shared_variable(sizeof(TempStorage), "storage of BlockReduce", nullptr);
    return *static_cast<TempStorage*>(storage);
  }
};

}  // namespace cub
