#include <cub/cub.cuh>

#if CUB_VERSION >= 200800
using Add = cuda::std::plus<>;
#endif

// Not commutative, so that the sides of each operation show too.
struct Lopsided {
  __device__ float operator()(float a, float b) const { return a + 0.5f * b; }
};

template <int Threads, cub::BlockReduceAlgorithm Algorithm>
__device__ void block_results(float* out, const float* x, int valid) {
  using Reduce = cub::BlockReduce<float, Threads, Algorithm>;
  __shared__ typename Reduce::TempStorage storage[4];
  float items[5];
  for (int i = 0; i < 5; ++i) items[i] = x[threadIdx.x * 5 + i];
  const float results[] = {Reduce(storage[0]).Sum(items[0]), Reduce(storage[1]).Reduce(items[0], Lopsided(), valid),
                           Reduce(storage[2]).Sum(items), Reduce(storage[3]).Reduce(items, Lopsided())};
  if (threadIdx.x == 0)
    for (int i = 0; i < 4; ++i) out[i] = results[i];
}

template <int Threads>
__global__ void blocks(float* out, const float* x, int valid) {
  out += blockIdx.x * 12, x += blockIdx.x * Threads * 5;
  block_results<Threads, cub::BLOCK_REDUCE_WARP_REDUCTIONS>(out, x, valid);
  block_results<Threads, cub::BLOCK_REDUCE_RAKING>(out + 4, x, valid);
  block_results<Threads, cub::BLOCK_REDUCE_RAKING_COMMUTATIVE_ONLY>(out + 8, x, valid);
}

__global__ void warps(float* out, const float* x, const __half* halves) {
  __shared__ cub::WarpReduce<float, 8>::TempStorage eights[4];
  __shared__ cub::WarpReduce<float, 7>::TempStorage seven;
  __shared__ cub::WarpReduce<cub::KeyValuePair<int, float>>::TempStorage pairs;
  __shared__ cub::WarpReduce<__half>::TempStorage of_halves;
  const int lane = threadIdx.x;
  cub::WarpReduce<float, 8> eight(eights[lane / 8]);
  __half items[7];
  for (int i = 0; i < 7; ++i) items[i] = halves[lane * 7 + i];
  out[lane] = eight.Sum(x[lane]);
  out[32 + lane] = eight.Reduce(x[lane], Lopsided(), 5);
  out[64 + lane] = eight.HeadSegmentedSum(x[lane], lane % 3 == 0);
  out[96 + lane] = eight.Reduce(x[lane], cub::Max());
  if (lane < 7) out[128 + lane] = cub::WarpReduce<float, 7>(seven).Sum(x[lane]);
  const cub::KeyValuePair<int, float> own(lane, x[lane]);
  out[160 + lane] = cub::WarpReduce<cub::KeyValuePair<int, float>>(pairs).Reduce(own, cub::ArgMax()).key;
  out[192 + lane] = cub::WarpReduce<__half>(of_halves).Sum(items);
}

// Written as inference engines write it: the type is for 1,024 threads, and the launch has fewer.
template <bool Syncs>
__global__ void mean_and_largest(float* out, const float* x) {
  using Reduce = cub::BlockReduce<float, 1024>;
  __shared__ typename Reduce::TempStorage storage;
  const float total = Reduce(storage).Reduce(x[threadIdx.x], Add{}, blockDim.x);
  if (Syncs) __syncthreads();
  const float largest = Reduce(storage).Reduce(x[threadIdx.x], cuda::maximum<>{}, blockDim.x);
  if (threadIdx.x == 0) out[0] = total / blockDim.x, out[1] = largest;
}
