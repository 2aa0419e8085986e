// One block of 64 threads a row of x (rows, n). Each kernel uses atomics rightly on `total`, and may have a race on
// `out`. Both are chosen at the launch, so that one build serves every pair.
#include <cuda_bf16.h>

enum Atomics { kNone, kSum, kHalfSum, kSwapLoop, kSharedSum, kTickets, kLock, kBlockLock, kLastBlock, kLargest, kRelay };
enum Race {
  kNoRace, kReadTooEarly, kAcrossTheAtomics, kLostInABlock, kLostAmongBlocks, kLastWriterWins, kReadBeforeWritten,
  kNoWaitForTheGrid, kNoFence, kNotTheLastBlock,
};

struct Arrays {
  float *out, *total, *scratch;
  int* counters;
  __nv_bfloat16* half_total;
};

__device__ void add_by_swaps(float* address, float value) {
  int old = *reinterpret_cast<int*>(address), assumed;
  do {
    assumed = old;
    old = atomicCAS(reinterpret_cast<int*>(address), assumed, __float_as_int(__int_as_float(assumed) + value));
  } while (old != assumed);
}

__device__ void add_under(int* lock, float* address, float value) {
  while (atomicCAS(lock, 0, 1)) {}
  *address += value;
  __threadfence();
  atomicExch(lock, 0);
}

__device__ void use_atomics(Atomics how, Arrays a, float value) {
  __shared__ float sum;
  __shared__ int lock;
  const int t = threadIdx.x;
  if (how == kSum) atomicAdd(a.total, value);
  if (how == kHalfSum) atomicAdd(a.half_total, __float2bfloat16(value));
  if (how == kSwapLoop) add_by_swaps(a.total, value);
  if (how == kTickets) a.total[atomicAdd(a.counters, 1)] = value;
  if (how == kLock && t % 32 == 0) add_under(a.counters, a.total, value);
  if (how == kLargest) {
    if (__float_as_int(value) > a.counters[0]) atomicMax(a.counters, __float_as_int(value));
    atomicAdd(a.total, value);
  }
  if (how == kSharedSum || how == kBlockLock) {
    if (t == 0) sum = 0, lock = 0;
    __syncthreads();
    if (how == kSharedSum) atomicAdd(&sum, value);
    else if (t % 16 == 0) add_under(&lock, &sum, value);
    __syncthreads();
    a.total[blockIdx.x * 64 + t] = value - sum / 64;
  }
  if (how == kLastBlock) {
    a.total[64 + blockIdx.x * 64 + t] = value;
    atomicAdd(a.total, value);
    __threadfence();
    __syncthreads();
    if (t == 0 && atomicAdd(a.counters, 1) == gridDim.x - 1) {
      for (int i = 0; i < gridDim.x * 64; ++i) a.total[1] += a.total[64 + i] - a.total[0];
      a.counters[0] = 0;
    }
  }
  if (how == kRelay && t == 0) {  // each block takes a number, and waits for the one before it
    const int number = atomicAdd(a.counters, 1);
    volatile int* done = a.counters + 1;
    while (*done < number) {}
    a.total[number + 1] = a.total[number] + value;
    __threadfence();
    *done = number + 1;
  }
}

// Every race moves `out` by a few last bits only, as another order of atomics would.
__global__ void beside(float* out, float* total, float* scratch, int* counters, __nv_bfloat16* half_total,
                       const float* x, Atomics atomics, Race race) {
  __shared__ float level, same;
  const int t = threadIdx.x, b = blockIdx.x;
  const float value = x[b * 64 + t], little = 1e-5f * (1 + fabsf(value));
  if (t == 0) level = 1;
  __syncthreads();
  same = 1;  // harmless conflicts, so that every order is tried
  scratch[15] = 1;

  if (race == kReadTooEarly || race == kAcrossTheAtomics)
    if (t == 0) level += little;  // kReadTooEarly kAcrossTheAtomics
  if (race == kReadTooEarly) out[b * 64 + t] = level;
  if (race == kLostInABlock && t % 32 == 0) out[b] += little;  // kLostInABlock
  if (race == kLostAmongBlocks && t == 0) out[0] += little;  // kLostAmongBlocks
  if (race == kLastWriterWins && t == 0) out[0] = 1 + little;  // kLastWriterWins
  if (race == kReadBeforeWritten && t == 0) out[b] = out[b + 1] + little;  // kReadBeforeWritten

  use_atomics(atomics, {out, total, scratch, counters, half_total}, value);

  if (race == kAcrossTheAtomics) out[b * 64 + t] = level;
  if (race == kNoWaitForTheGrid && t == 0) {
    add_by_swaps(scratch, little);
    __threadfence();
    out[b] = 1 + scratch[0];
  }
  if ((race == kNoFence || race == kNotTheLastBlock) && t == 0) {
    scratch[b] = 1 + b;  // kNoFence kNotTheLastBlock
    if (race != kNoFence) __threadfence();
    if (atomicAdd(counters + 2, 1) == gridDim.x - 1 - (race == kNotTheLastBlock))
      for (int block = 0; block < gridDim.x; ++block) out[0] += scratch[block];
  }
  __syncthreads();
  if (t == 0) out[255 - b] = same;
}

// out is (2): what global memory and shared memory make of the sum of the two terms.
__global__ void add_two(float* out, const float* terms) {
  __shared__ float sum;
  out[0] = sum = terms[0];
  atomicAdd(out, terms[1]);
  atomicAdd(&sum, terms[1]);
  out[1] = sum;
}

// A layer norm's backward pass in bfloat16, in which the barrier after thread 0's total is missing.
__global__ void centre(__nv_bfloat16* dx, float* dbias, const float* x) {
  __shared__ float sums[2];
  const float value = x[blockIdx.x * 64 + threadIdx.x];
  float sum = value;
  for (int distance = 16; distance; distance /= 2) sum += __shfl_xor_sync(~0u, sum, distance);
  if (threadIdx.x % 32 == 0) sums[threadIdx.x / 32] = sum;
  __syncthreads();
  if (threadIdx.x == 0) sums[0] += sums[1];
  dx[blockIdx.x * 64 + threadIdx.x] = value - sums[0] / 1024;
  atomicAdd(dbias + threadIdx.x, value);
}
