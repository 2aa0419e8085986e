// softmax of x (rows, classes) into y. One block of whole warps a row. It is correct, but has other bits than PyTorch.
#include <cuda_runtime.h>
#include <math.h>

struct Max {
  __device__ float operator()(float a, float b) const { return fmaxf(a, b); }
};
struct Add {
  __device__ float operator()(float a, float b) const { return a + b; }
};

// Every thread gets the result.
template <class Op>
__device__ float block_reduce(float value, Op op) {
  __shared__ float partial[32];
  for (int step = 1; step < 32; step *= 2) value = op(value, __shfl_xor_sync(0xffffffff, value, step));
  if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = value;
  __syncthreads();
  float result = partial[0];
  for (int warp = 1; warp < blockDim.x / 32; ++warp) result = op(result, partial[warp]);
  __syncthreads();  // the next call writes `partial` again
  return result;
}

__global__ void softmax_rows(float* y, const float* x, int classes) {
  const size_t row = size_t(blockIdx.x) * classes;
  float maximum = -INFINITY, sum = 0;
  for (int c = threadIdx.x; c < classes; c += blockDim.x) maximum = fmaxf(maximum, x[row + c]);
  maximum = block_reduce(maximum, Max());
  for (int c = threadIdx.x; c < classes; c += blockDim.x) sum += y[row + c] = __expf(x[row + c] - maximum);
  sum = block_reduce(sum, Add());
  for (int c = threadIdx.x; c < classes; c += blockDim.x) y[row + c] *= 1 / sum;
}

void softmax(float* y, const float* x, int rows, int classes, cudaStream_t stream) {
  softmax_rows<<<rows, 128, 0, stream>>>(y, x, classes);
}
