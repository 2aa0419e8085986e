// The cross entropy of x (rows, classes) against class indices, and its gradient. One warp a row.
// A negative label is ignored. It is correct, but has other bits than PyTorch.
#include <cuda_runtime.h>
#include <stdint.h>

__device__ float warp_max(float value) {
  for (int step = 16; step > 0; step /= 2) value = fmaxf(value, __shfl_xor_sync(0xffffffff, value, step));
  return value;
}

__device__ float warp_sum(float value) {
  for (int step = 16; step > 0; step /= 2) value += __shfl_xor_sync(0xffffffff, value, step);
  return value;
}

struct Normaliser {
  float maximum, log_sum;

  __device__ float log_probability(float x) const { return x - (maximum + log_sum); }
};

__global__ void row_losses(float* losses, Normaliser* saved, const float* x, const int64_t* label, int classes) {
  x += size_t(blockIdx.x) * classes;
  float maximum = -INFINITY, sum = 0;
  for (int c = threadIdx.x; c < classes; c += 32) maximum = fmaxf(maximum, x[c]);
  maximum = warp_max(maximum);
  for (int c = threadIdx.x; c < classes; c += 32) sum += expf(x[c] - maximum);
  const Normaliser normaliser = {maximum, logf(warp_sum(sum))};
  if (threadIdx.x != 0) return;
  saved[blockIdx.x] = normaliser;
  losses[blockIdx.x] = label[blockIdx.x] < 0 ? 0 : -normaliser.log_probability(x[label[blockIdx.x]]);
}

// The sum or the mean. One warp in all.
__global__ void total_loss(float* loss, float* divisor, const float* losses, const int64_t* label, int rows,
                           bool mean) {
  float total = 0, kept = 0;
  for (int row = 0; row < rows; ++row) total += losses[row];
  if (threadIdx.x != 0) return;
  for (int row = 0; row < rows; ++row) kept += label[row] >= 0;
  *divisor = mean ? kept : 1;
  *loss = total / *divisor;
}

__global__ void gradient(float* dx, const Normaliser* saved, const float* divisor, const float* x, const int64_t* label,
                         const float* upstream, int classes) {
  const size_t row = size_t(blockIdx.x) * classes;
  const float g = label[blockIdx.x] < 0 ? 0 : upstream[blockIdx.x] / *divisor;
  for (int c = threadIdx.x; c < classes; c += 32) {
    const float p = expf(saved[blockIdx.x].log_probability(x[row + c])), one_hot = c == label[blockIdx.x];
    dx[row + c] = (p - one_hot) * g;
  }
}
