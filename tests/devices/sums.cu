// Sums of the rows of x (rows, n) into out (rows), one block of 64 threads a row. The first kernels are right, in
// the ways that could be mistaken for faults. Each of the others has the one fault that its name says.
constexpr unsigned kAll = 0xffffffff;
#define SUM(name) __global__ void name(float* out, const float* x, int n)

__device__ float own_share(const float* x, int n) {
  float sum = 0;
  for (int i = threadIdx.x; i < n; i += blockDim.x) sum += x[blockIdx.x * n + i];
  return sum;
}

__device__ float of_warp(float value) {
  for (int distance = 16; distance; distance /= 2) value += __shfl_xor_sync(kAll, value, distance);
  return value;
}

SUM(volatile_warp) {
  __shared__ float shares[64];
  const int t = threadIdx.x;
  shares[t] = own_share(x, n);
  __syncthreads();
  volatile float* v = shares;
  if (t < 32) v[t] += v[t + 32], v[t] += v[t + 16], v[t] += v[t + 8], v[t] += v[t + 4], v[t] += v[t + 2], v[t] += v[t + 1];
  if (t == 0) out[blockIdx.x] = shares[0];
}

SUM(volatile_warp_with_idle_lanes) {
  __shared__ volatile float shares[64];
  const int t = threadIdx.x;
  shares[t] = own_share(x, n);
  __syncthreads();
  if (t >= 32) return;
  for (int distance = 32; distance; distance /= 2)
    if (t < distance) shares[t] += shares[t + distance];
  if (t == 31) out[blockIdx.x] = shares[0];
}

SUM(synced_warp) {
  __shared__ float shares[64];
  shares[threadIdx.x] = own_share(x, n);
  __syncthreads();
  if (threadIdx.x >= 32) return;
  for (int distance = 32; distance; distance /= 2) {
    if (threadIdx.x < distance) shares[threadIdx.x] += shares[threadIdx.x + distance];
    __syncwarp();
  }
  out[blockIdx.x] = shares[0];
}

SUM(same_value_from_every_lane) {
  __shared__ float sums[32];
  sums[threadIdx.x / 32] = of_warp(own_share(x, n));
  __syncthreads();
  const float maybe_unwritten = sums[threadIdx.x % 32];
  const float total = __shfl_sync(kAll, maybe_unwritten + __shfl_down_sync(kAll, maybe_unwritten, 1), 0);
  out[blockIdx.x] = total;
}

SUM(early_exit) {
  __shared__ float total;
  if (threadIdx.x >= 20) return;
  if (threadIdx.x == 0) total = 0;
  __syncthreads();
  for (int i = threadIdx.x; i < n; i += 20) atomicAdd(&total, x[blockIdx.x * n + i]);
  __syncthreads();
  out[blockIdx.x] = total;
}

SUM(under_a_lock) {
  __shared__ int lock;
  if (threadIdx.x == 0) lock = 0;
  __syncthreads();
  const float share = own_share(x, n);
  while (atomicCAS(&lock, 0, 1)) {}
  out[blockIdx.x] += share;
  __threadfence_block();
  atomicExch(&lock, 0);
}

__device__ unsigned finished;
__device__ float partials[64];
SUM(last_block_copies) {
  __shared__ float sums[2];
  __shared__ bool is_last;
  sums[threadIdx.x / 32] = of_warp(own_share(x, n));
  __syncthreads();
  if (threadIdx.x == 0) {
    partials[blockIdx.x] = sums[0] + sums[1];
    __threadfence();
    is_last = atomicInc(&finished, gridDim.x - 1) == gridDim.x - 1;
  }
  __syncthreads();
  if (is_last && threadIdx.x < gridDim.x) out[threadIdx.x] = partials[threadIdx.x];
}

SUM(flat_index_into_a_tile) {
  __shared__ float tile[2][32];
  tile[0][threadIdx.x] = own_share(x, n);
  __syncthreads();
  if (threadIdx.x == 0)
    for (int t = 0; t < 64; ++t) out[blockIdx.x] += tile[t / 32][t % 32];
}

SUM(no_barrier_that_the_first_order_needs) {
  __shared__ float sums[2];
  sums[threadIdx.x / 32] = of_warp(own_share(x, n));
  if (threadIdx.x == 63) out[blockIdx.x] = sums[0] + sums[1];  // here
}

SUM(no_barrier_before_reuse) {
  __shared__ float sums[2];
  const float share = of_warp(own_share(x, n));
  if (threadIdx.x % 32 == 0) sums[threadIdx.x / 32] = share;
  __syncthreads();
  const float total = sums[0] + sums[1];
  if (threadIdx.x == 32) sums[1] = 0;  // here
  __syncthreads();
  if (threadIdx.x == 0) out[blockIdx.x] = total + sums[1];
}

SUM(no_syncwarp) {
  __shared__ float shares[64];
  shares[threadIdx.x] = own_share(x, n);
  __syncthreads();
  for (int distance = 32; distance; distance /= 2)
    if (threadIdx.x < distance) shares[threadIdx.x] += shares[threadIdx.x + distance];  // here
  if (threadIdx.x == 0) out[blockIdx.x] = shares[0];
}

SUM(no_atomic_among_warps) {
  const float share = of_warp(own_share(x, n));
  if (threadIdx.x % 32 == 0) out[blockIdx.x] += share;  // here
}

SUM(no_atomic_among_blocks) {
  if (threadIdx.x == 0) out[0] += own_share(x, n);  // here
}

SUM(zeroes_while_others_add) {
  if (blockIdx.x == 0 && threadIdx.x == 0) out[0] = 0;  // here
  __syncthreads();
  atomicAdd(out, own_share(x, n));
}

SUM(barrier_in_a_ragged_loop) {
  for (int i = threadIdx.x; i < n; i += blockDim.x) __syncthreads();  // here
  __syncthreads();
}

SUM(shuffle_in_a_branch) {
  if (threadIdx.x < 16) out[blockIdx.x] = __shfl_sync(kAll, own_share(x, n), 0);  // here
  __syncthreads();
}

SUM(reads_past_the_end) {
  float sum = 0;
  for (int i = threadIdx.x; i <= n; i += blockDim.x) sum += (i < n) * x[blockIdx.x * n + i];  // here
  atomicAdd(out + blockIdx.x, sum);
}

SUM(writes_before_the_start) {
  out[int(blockIdx.x) - 1] = 1;  // here
}

SUM(writes_far_away) {
  out[size_t(n) << 34] = 1;  // here
}

SUM(misaligned_vectors) {
  const float4 four = reinterpret_cast<const float4*>(x + blockIdx.x * n)[threadIdx.x % 8];  // here
  atomicAdd(out + blockIdx.x, four.x + four.y + four.z + four.w);
}

SUM(overruns_extern_shared) {
  extern __shared__ float shares[];
  shares[threadIdx.x] = own_share(x, n);  // here
}

SUM(overruns_its_registers) {
  float kept[1];
  int count = 0;
  for (int i = threadIdx.x; i < n; i += blockDim.x) kept[count++] = x[i];  // here
  atomicAdd(out + blockIdx.x, kept[0]);
}

SUM(reads_the_slots_of_absent_warps) {
  __shared__ float largest[32];
  if (threadIdx.x % 32 == 0) largest[threadIdx.x / 32] = own_share(x, n);
  __syncthreads();
  if (threadIdx.x == 0)
    for (int warp = 0; warp < 32; ++warp) out[blockIdx.x] = fmaxf(out[blockIdx.x], largest[warp]);  // here
}

SUM(shuffles_from_lanes_that_left) {
  if (threadIdx.x >= 20) return;
  const float total = own_share(x, n) + __shfl_down_sync(kAll, 1.0f, 20);  // here
  if (threadIdx.x == 0) out[blockIdx.x] = total;
}

SUM(waits_for_a_later_block) {
  atomicAdd(&finished, 1);
  while (atomicAdd(&finished, 0) < gridDim.x * blockDim.x) {}
}

// a * b + c, as `How` spells it.
enum How { kPlain, kFused, kApart, kHalves };
template <How how>
__global__ void multiply_add(float* out, const float* x, int n) {
  const float a = x[threadIdx.x], b = x[n + threadIdx.x], c = x[2 * n + threadIdx.x];
  if (how == kPlain) out[threadIdx.x] = a * b + c;
  if (how == kFused) out[threadIdx.x] = fmaf(a, b, c);
  if (how == kApart) out[threadIdx.x] = __fmul_rn(a, b) + c;
  if (how == kHalves) out[threadIdx.x] = __half(a) * __half(b) + __half(c);
}
