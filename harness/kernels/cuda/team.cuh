// The threads that share one slice of an (outer, classes, inner) tensor, and how they read and reduce it.
//
// COLUMNS=0: slices are contiguous rows. A block is (lanes, rows); lanes is a power of two, and above 32
//            the block has one row. Blocks are whole warps.
// COLUMNS=1: slices are strided. A block is (columns, lanes), so that a warp reads neighbouring columns.
//
// A team past the last slice gets no classes but stays alive, because shuffles and barriers need it.
#pragma once
#include "scalars.cuh"

constexpr bool kColumns = COLUMNS;
constexpr int kWarpSize = 32;
constexpr unsigned kWholeWarp = 0xffffffffu;

struct Team {
  Index slice, column, offset, stride, classes;
  int lane, lanes;
  bool active;

  DEVICE Team(Index outer, Index all_classes, Index inner) {
    lane = kColumns ? threadIdx.y : threadIdx.x;
    lanes = kColumns ? blockDim.y : blockDim.x;
    slice = kColumns ? flat_thread() : Index(blockIdx.x) * blockDim.y + threadIdx.y;
    active = slice < outer * inner;
    if (!active) slice = 0;
    column = kColumns ? slice % inner : 0;
    offset = (slice - column) * all_classes + column;
    stride = inner;
    classes = active ? all_classes : 0;
  }

  DEVICE Index at(Index c) const { return offset + (kColumns ? c * stride : c); }
  DEVICE bool leads() const { return active && lane == 0; }
};

// Two sums that travel together, and so share their shuffles and barriers.
struct Pair {
  Acc first, second;
};

DEVICE Pair add(Pair a, Pair b) { return {add(a.first, b.first), add(a.second, b.second)}; }

template <class Number>
DEVICE Number from_lane_across(Number value, int distance) { return __shfl_xor_sync(kWholeWarp, value, distance); }
DEVICE Pair from_lane_across(Pair pair, int distance) {
  if (sizeof(Acc) == 8) return {from_lane_across(pair.first, distance), from_lane_across(pair.second, distance)};
  const auto bits = [](float value) { return static_cast<unsigned long long>(unsigned(__float_as_int(value))); };
  const unsigned long long both = from_lane_across(bits(pair.first) << 32 | bits(pair.second), distance);
  return {__int_as_float(int(both >> 32)), __int_as_float(int(both))};
}

struct Add {
  template <class Number>
  DEVICE Number operator()(Number a, Number b) const { return add(a, b); }
};
struct Larger {
  template <class Number>
  DEVICE Number operator()(Number a, Number b) const { return larger(a, b); }
};

// Order: the upper half of the lanes onto the lower half, until one is left. Every lane gets the result.
template <class Number, class Op>
DEVICE Number halve_in_warp(Number value, int lanes, Op op) {
  for (int distance = lanes / 2; distance > 0; distance /= 2)
    value = op(value, from_lane_across(value, distance));
  return value;
}

// The same order over `count` threads that lie `pitch` apart in the block; this thread is the `position`-th.
template <class Number, class Op>
DEVICE Number halve_in_block(Number value, int position, int count, int pitch, Op op) {
  __shared__ Number values[1024];
  if (count == 1) return value;
  const int self = threadIdx.y * blockDim.x + threadIdx.x;
  __syncthreads();  // the previous reduction's result may still be being read
  values[self] = value;
  for (int distance = count / 2; distance > 0; distance /= 2) {
    __syncthreads();
    if (position < distance) values[self] = op(values[self], values[self + distance * pitch]);
  }
  __syncthreads();
  return values[self - position * pitch];
}

// Order: halve each warp, pad the warps' results to 32 with `identity`, halve those. For 1-D blocks.
template <class Number, class Op>
DEVICE Number reduce_by_warps(Number value, Number identity, Op op) {
  __shared__ Number of_warp[kWarpSize], result;
  value = halve_in_warp(value, kWarpSize, op);
  if (threadIdx.x % kWarpSize == 0) of_warp[threadIdx.x / kWarpSize] = value;
  __syncthreads();
  if (threadIdx.x < kWarpSize) {
    value = halve_in_warp(threadIdx.x < blockDim.x / kWarpSize ? of_warp[threadIdx.x] : identity, kWarpSize, op);
    if (threadIdx.x == 0) result = value;
  }
  __syncthreads();
  return result;  // safe against the next call, which writes it only after its first barrier
}

template <class Number, class Op>
DEVICE Number reduce(const Team& team, Number value, Number identity, Op op) {
  if constexpr (kColumns) return halve_in_block(value, team.lane, team.lanes, blockDim.x, op);
  else return team.lanes <= kWarpSize ? halve_in_warp(value, team.lanes, op) : reduce_by_warps(value, identity, op);
}

DEVICE Acc team_sum(const Team& team, Acc value) { return reduce(team, value, Acc(0), Add()); }
DEVICE Pair team_sum(const Team& team, Pair values) { return reduce(team, values, Pair{}, Add()); }
DEVICE Acc team_max(const Team& team, Acc value) { return reduce(team, value, -infinity(), Larger()); }

// N neighbouring elements, moved by one instruction where their address allows.
template <class Element, int N>
struct alignas(sizeof(Element) * N < 16 ? sizeof(Element) * N : 16) Pack {
  Element values[N];
};
template <int N> struct Width { static constexpr int value = N; };
template <class Element> constexpr int kPackSize = kColumns ? 1 : 16 / sizeof(Element);

DEVICE unsigned long long address_of(const void* pointer) { return reinterpret_cast<unsigned long long>(pointer); }

template <int N, class Element>
DEVICE Pack<Acc, N> widen_pack(const Pack<Element, N>& raw) {
  Pack<Acc, N> pack;
  UNROLL for (int j = 0; j < N; ++j) pack.values[j] = widen(raw.values[j]);
  return pack;
}

template <int N, class Element>
DEVICE Pack<Acc, N> load(const Element* from) {
  using Raw = Pack<Element, N>;
  Raw raw;
  if (N == 1 || address_of(from) % alignof(Raw) == 0) {
    raw = *reinterpret_cast<const Raw*>(from);
  } else {
    UNROLL for (int j = 0; j < N; ++j) raw.values[j] = from[j];
  }
  return widen_pack(raw);
}

// The 16 bytes at `from`, cut out of the two aligned packs that they straddle: two loads, not up to eight.
template <int N, class Element>
DEVICE Pack<Acc, N> load_straddling(const Element* from) {
  const int shift = address_of(from) % 16;
  const auto* aligned = reinterpret_cast<const Pack<unsigned, 4>*>(from - shift / sizeof(Element));
  const Pack<unsigned, 4> low = aligned[0], high = aligned[1];
  unsigned words[8];
  UNROLL for (int j = 0; j < 4; ++j) words[j] = low.values[j], words[j + 4] = high.values[j];
  UNROLL for (int j = 0; j < 6; ++j) words[j] = shift & 8 ? words[j + 2] : words[j];
  UNROLL for (int j = 0; j < 5; ++j) words[j] = shift & 4 ? words[j + 1] : words[j];
  Pack<unsigned, 4> cut;
  UNROLL for (int j = 0; j < 4; ++j) cut.values[j] = shift & 2 ? words[j] >> 16 | words[j + 1] << 16 : words[j];
  return widen_pack(reinterpret_cast<const Pack<Element, N>&>(cut));
}

// N classes of the team's slice, from c on. It reads nothing outside the slice.
template <int N, class Element>
DEVICE Pack<Acc, N> load_classes(const Team& team, const Element* tensor, Index c) {
  const Element* from = tensor + team.at(c);
  if constexpr (N * sizeof(Element) == 16)
    if (address_of(from) % 16 && c >= N && c + 2 * N <= team.classes) return load_straddling<N>(from);
  return load<N>(from);
}

// Calls step(c, width) so that the team covers its slice once: `head` classes singly, then packs of N,
// then singly again.
template <int N, class Step>
DEVICE void visit(const Team& team, Index head, Step step) {
  if constexpr (N == 1) {
    for (Index c = team.lane; c < team.classes; c += team.lanes) step(c, Width<1>());
  } else {
    const Index tail = team.classes - (team.classes - head) % N;
    // The ends are shorter than a pack, and unrolling them would only cost registers.
#pragma unroll 1
    for (Index c = team.lane; c < head; c += team.lanes) step(c, Width<1>());
    for (Index c = head + team.lane * N; c < tail; c += team.lanes * N) step(c, Width<N>());
#pragma unroll 1
    for (Index c = tail + team.lane; c < team.classes; c += team.lanes) step(c, Width<1>());
  }
}

// The classes before the slice's first 16-byte boundary in `tensor`.
template <class Element>
DEVICE Index unaligned_head(const Team& team, const Element* tensor) {
  return smaller<Index>(-address_of(tensor + team.offset) % 16 / sizeof(Element), team.classes);
}

template <int N, class Each, class... Packs>
DEVICE void each_of(Index c, Each each, const Packs&... packs) {
  UNROLL for (int j = 0; j < N; ++j) each(c + j, packs.values[j]...);
}

// each(c, first[c], more[c]...) for this lane's share of the slice. Packs start at class 0 wherever the slice
// lies, so that a sum does not depend on its address.
template <class Each, class First, class... More>
DEVICE void for_each(const Team& team, Each each, const First* first, const More*... more) {
  visit<kPackSize<First>>(team, 0, [&](Index c, auto width) {
    constexpr int N = decltype(width)::value;
    each_of<N>(c, each, load_classes<N>(team, first, c), load_classes<N>(team, more, c)...);
  });
}

template <int N, class Formula, class... Packs>
DEVICE Pack<Acc, N> map_pack(Index c, Formula formula, const Packs&... packs) {
  Pack<Acc, N> result;
  // Not UNROLL: the host's compiler ignores this pragma, and vectorises the loop only if it is still one.
#pragma unroll
  for (int j = 0; j < N; ++j) result.values[j] = formula(c + j, packs.values[j]...);
  return result;
}

// `to` must be aligned for N elements.
template <int N, class Formula, class... Packs>
DEVICE void store_pack(T* to, Index c, Formula formula, const Packs&... packs) {
  const Pack<Acc, N> wide = map_pack<N>(c, formula, packs...);
  Pack<T, N> result;
  UNROLL for (int j = 0; j < N; ++j) result.values[j] = narrow<T>(wide.values[j]);
  *reinterpret_cast<Pack<T, N>*>(to) = result;
}

// out[c] = formula(c, inputs[c]...) over the slice.
template <class Formula, class... Inputs>
DEVICE void transform(const Team& team, T* out, Formula formula, const Inputs*... inputs) {
  visit<kPackSize<T>>(team, unaligned_head(team, out), [&](Index c, auto width) {
    constexpr int N = decltype(width)::value;
    store_pack<N>(out + team.at(c), c, formula, load<N>(inputs + team.at(c))...);
  });
}

template <class Element>
DEVICE Acc slice_max(const Team& team, const Element* x) {
  Acc maximum = -infinity();
  visit<kPackSize<Element>>(team, unaligned_head(team, x), [&](Index c, auto width) {
    constexpr int N = decltype(width)::value;
    each_of<N>(c, [&](Index, Acc value) { maximum = larger(maximum, value); }, load<N>(x + team.at(c)));
  });
  return team_max(team, maximum);
}
