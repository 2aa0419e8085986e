// The sum along a slice inside PyTorch's softmax kernels. Each lane adds its classes in rising order;
// then the lanes combine. The plan picks the number of lanes, the walk and the tree.
//
// A lane's running sum can stop at any class and go on elsewhere, which is how ranks share one sum.
#pragma once
#include "team.cuh"

// Which classes a lane takes.
enum Walk {
  kStrided,  // lane, lane + lanes, ...
  kVectors,  // the same in vectors of 16 bytes, which must fill the row
  kShifted,  // singly up to an aligned address, then whole rounds of vectors, then singly again
};

// How the lanes combine.
enum LaneMerge {
  kHalve,  // team.cuh's reduce
  kChain,  // in order within each warp, then the warps in order
};

struct LanePlan {
  int walk, tree;
  int phase;  // the summed tensor's address, in elements, modulo one vector
};

// The first of start, start + step, ... that is at least `floor`.
DEVICE Index first_from(Index start, Index step, Index floor) {
  return start >= floor ? start : start + (floor - start + step - 1) / step * step;
}

// Calls sum = run(sum, c, pitch, width) for this lane's classes in [begin, end), of a slice that has `classes`
// in all. A run is `width` classes, `pitch` apart from c on: its loads and exponentials can overlap.
template <class AddRun>
DEVICE Acc continue_lane(const Team& team, LanePlan order, Index classes, Index begin, Index end, Acc sum, AddRun run) {
  constexpr int N = 16 / sizeof(In), kRun = sizeof(Acc) == 8 ? 2 : 8;  // more doubles would spill
  if (!team.active) return sum;
  const auto single = [&](Index c) {
    if (c >= begin && c < end) sum = run(sum, c, 1, Width<1>());
  };
  Index singles = 0;
  if (!kColumns && order.walk != kStrided) {
    const int shift = order.walk == kShifted ? int((order.phase + team.slice * classes) % N) : 0;
    const Index vectors = shift ? team.lanes - shift : 0, round = team.lanes * N;
    singles = order.walk == kShifted ? classes - (classes - vectors) % round : classes;
    if (shift) single(team.lane - shift);
    for (Index c = first_from(vectors + team.lane * N, round, begin - N + 1); c < smaller(singles, end); c += round) {
      if (c >= begin && c + N <= end) {
        sum = run(sum, c, 1, Width<N>());
      } else {
#pragma unroll 1
        for (int j = 0; j < N; ++j) single(c + j);  // a shard's edge cuts this vector
      }
    }
  }
  Index c = first_from(singles + team.lane, team.lanes, begin);
  for (; c + (kRun - 1) * team.lanes < end; c += kRun * team.lanes) sum = run(sum, c, team.lanes, Width<kRun>());
#pragma unroll 1
  for (; c < end; c += team.lanes) single(c);
  return sum;
}

DEVICE Acc chain_in_warp(Acc value, int count, int width) {
  Acc total = __shfl_sync(kWholeWarp, value, 0, width);
  for (int lane = 1; lane < count; ++lane) total = add(total, __shfl_sync(kWholeWarp, value, lane, width));
  return total;
}

DEVICE Acc chain_in_block(Acc value) {
  __shared__ Acc values[1024], result;
  values[threadIdx.x] = value;
  __syncthreads();
  if (threadIdx.x < kWarpSize) {
    const int warps = blockDim.x / kWarpSize;
    Acc of_warp = 0;
    if (threadIdx.x < warps)
      for (int lane = 0; lane < kWarpSize; ++lane) of_warp = add(of_warp, values[threadIdx.x * kWarpSize + lane]);
    of_warp = chain_in_warp(of_warp, warps, kWarpSize);
    if (threadIdx.x == 0) result = of_warp;
  }
  __syncthreads();
  return result;
}

DEVICE Acc combine_lanes(const Team& team, LanePlan order, Acc sum) {
  if (kColumns || order.tree == kHalve) return team_sum(team, sum);
  return team.lanes <= kWarpSize ? chain_in_warp(sum, team.lanes, team.lanes) : chain_in_block(sum);
}
