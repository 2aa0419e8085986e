// Small kernels that use one part of CUDA each, some of them wrongly.
#include "scalars.cuh"

constexpr unsigned kAll = 0xffffffffu;

KERNEL indices(Index* out) {
  const int thread = threadIdx.y * blockDim.x + threadIdx.x, block = blockIdx.y * gridDim.x + blockIdx.x;
  out[block * blockDim.x * blockDim.y + thread] = 1000 * blockIdx.y + 100 * blockIdx.x + 10 * threadIdx.y + threadIdx.x;
}

// out is (4, threads): what each thread reads by index, down, up and xor.
KERNEL shuffles(Index* out, int by, int width) {
  const Index own = (Index(1) << 40) + threadIdx.x;
  out[threadIdx.x] = __shfl_sync(kAll, own, by, width);
  out[blockDim.x + threadIdx.x] = __shfl_down_sync(kAll, own, by, width);
  out[2 * blockDim.x + threadIdx.x] = __shfl_up_sync(kAll, own, by, width);
  out[3 * blockDim.x + threadIdx.x] = __shfl_xor_sync(kAll, own, by, width);
}

KERNEL rotate(Index* out, int turns, int with_barriers) {
  __shared__ Index values[1024];
  Index own = threadIdx.x;
  for (int turn = 0; turn < turns; ++turn) {
    values[threadIdx.x] = own;
    if (with_barriers) __syncthreads();
    own = values[(threadIdx.x + blockDim.x - 1) % blockDim.x];
    if (with_barriers) __syncthreads();
  }
  out[threadIdx.x] = own;
}

KERNEL count_up(T* total, T* seen) { seen[flat_thread()] = atomicAdd(total, narrow<T>(1)); }

KERNEL misbehave(int how) {
  if (how == 0 && threadIdx.x < 5) __syncthreads();
  if (how == 1 && threadIdx.x < 5) __shfl_sync(kAll, 0, 0);
  if (how == 2 && threadIdx.x < 32) __syncthreads();
  if (how == 2 && threadIdx.x >= 32) __syncthreads();
  if (how == 3) __shfl_sync(1, 0, 0);
}

KERNEL narrowed(const Acc* x, T* y, Acc* back, Index count) {
  const Index i = flat_thread();
  if (i < count) back[i] = widen(y[i] = narrow<T>(x[i]));
}
