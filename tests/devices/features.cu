// An ordinary file: kernels that use one part of CUDA each, among host code that only nvcc could build.
#include <ATen/cuda/DeviceUtils.cuh>
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cublas_v2.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>
#include <torch/extension.h>

#include <algorithm>
#include <cfloat>
#include <cub/cub.cuh>
#include <limits>
#include <vector>

namespace cg = cooperative_groups;
using namespace std;

static cublasHandle_t handle;
constexpr unsigned kAll = 0xffffffff;

namespace project {
namespace {

struct Range {
  float low, high;
  __device__ Range(float x) : low{x}, high{x} {}
  std::vector<float> listed() const { return {low, high}; }
};
__device__ Range operator|(Range a, Range b) { return a.low = min(a.low, b.low), a.high = std::max(a.high, b.high), a; }

}  // namespace

enum class Mode { kLow, kHigh };

template <class T, int kThreads = 32, bool kWide = (sizeof(T) > 2)>
__global__ void __launch_bounds__(kThreads) extreme(T* __restrict__ out, const T* __restrict__ x, Mode mode) {
  Range range(static_cast<float>(x[threadIdx.x]));
#pragma unroll
  for (int distance = kThreads >> 1; distance; distance >>= 1) {
    Range other = range;
    other.low = __shfl_xor_sync(kAll, range.low, distance), other.high = __shfl_xor_sync(kAll, range.high, distance);
    range = range | other;
  }
  *out = mode == Mode::kLow ? range.low : range.high;
}

}  // namespace project

extern "C" __global__ void indices(int64_t* out) {
  const auto grid = cg::this_grid();
  out[grid.thread_rank()] = ((((blockIdx.z * 10 + blockIdx.y) * 10 + blockIdx.x) * 10 + threadIdx.z) * 10 + threadIdx.y) * 10 + threadIdx.x;
}

// out is (8, 64).
__global__ void warps(int* out) {
  const auto block = cg::this_thread_block();
  const cg::thread_block_tile<8> tile = cg::tiled_partition<8>(block);
  const int t = threadIdx.x;
  out[t] = __ballot_sync(kAll, t % 3 == 0) & 0xff;
  out[64 + t] = __any_sync(kAll, t == 40) + 2 * __all_sync(kAll, t < 40);
  out[128 + t] = cg::reduce(tile, t, cg::plus<int>());
  out[192 + t] = 100 * tile.meta_group_rank() + tile.shfl(t, 3);
  out[256 + t] = __syncthreads_count(t < 5);
  out[320 + t] = __reduce_max_sync(kAll, t);
  out[384 + t] = __popc(__match_any_sync(kAll, t / 4));
  if (t % 4 == 1) out[448 + t] = __popc(__activemask());
}

template <class T>
__global__ void reversed(T* x) {
  extern __shared__ __align__(16) unsigned char bytes[];
  __shared__ int first, unused[2][3];
  T* copy = reinterpret_cast<T*>(bytes);
  const auto at = [](int i) { return first + i; };
  if (threadIdx.x == 0) first = 0;
  copy[threadIdx.x] = __ldg(x + threadIdx.x);
  cg::sync(cg::this_thread_block());
  __stcs(x + at(threadIdx.x), copy[blockDim.x - 1 - threadIdx.x]);
}

// out is (4, count).
template <class Half, class Pair>
__global__ void halves(Half* out, const Half* a, const Half* b, int count) {
  const int i = 2 * (blockIdx.x * blockDim.x + threadIdx.x);
  const Pair x = *reinterpret_cast<const Pair*>(a + i), y = *reinterpret_cast<const Pair*>(b + i);
  *reinterpret_cast<Pair*>(out + i) = x + y;
  *reinterpret_cast<Pair*>(out + count + i) = __hmul2_rn(x, y);
  *reinterpret_cast<Pair*>(out + 2 * count + i) = __hfma2(x, y, -x);
  for (int j = i; j < i + 2; ++j) out[3 * count + j] = a[j] > b[j] ? a[j] - b[j] : Half(0.5f);
}

// out is (6, count).
__global__ void functions(float4* out, const float* x, int count) {
  float* y = reinterpret_cast<float*>(out) + threadIdx.x;
  const float value = x[threadIdx.x];
  y[0] = std::exp(value), y[count] = logf(value), y[2 * count] = rsqrtf(value), y[3 * count] = __expf(value);
  y[4 * count] = x[0] / value;
  y[5 * count] = value * numeric_limits<float>::min() * 0.001f;
}

struct Affine {
  float scale;
  int shift;
};
__global__ void scalars(double* out, Affine affine, bool flag, unsigned char byte, size_t size, __half h, const float* bias) {
  out[0] = affine.scale, out[1] = affine.shift, out[2] = flag, out[3] = byte, out[4] = size, out[5] = float(h);
  out[6] = bias ? *bias : -FLT_MAX;
}

extern __shared__ float staged[];
__shared__ float least;
__global__ void outer_shared(at::BFloat16* x) {
  if (threadIdx.x == 0) least = std::numeric_limits<at::BFloat16>::lowest();
  staged[threadIdx.x] = WARP_SHFL_XOR(float(x[threadIdx.x]), 1);
  __syncthreads();
  x[threadIdx.x] = threadIdx.x ? staged[threadIdx.x] : least;
}

__global__ void twice(float* x) { x[threadIdx.x] *= 2; }
__global__ void twice(int* x) { x[threadIdx.x] *= 2; }

__device__ int launches;
__global__ void count_launches(int* out) { *out = ++launches; }

__global__ void squash(float* x) { x[threadIdx.x] = x[threadIdx.x] > 0 ? tanhf(x[threadIdx.x]) : 0; }

__global__ void checked_label(const int* label) { assert(label[threadIdx.x] >= 0); }

__device__ float rough(float x) { return x; }
__device__ __half rough(__half x) {
  asm volatile("ex2.approx.f16 %0, %0;" : "+h"(*reinterpret_cast<unsigned short*>(&x)));
  return x;
}
__device__ double rough(double x) { return __dmul_ru(x, x); }
template <class T>
__global__ void roughly(T* x) { *x = rough(*x); }

__global__ void with_cub(float* x) {
  using Scan = cub::BlockScan<float, 32>;
  __shared__ typename Scan::TempStorage storage;
  Scan(storage).InclusiveSum(x[threadIdx.x], x[threadIdx.x]);
}

__global__ void with_tensor_cores(float* x) {
  nvcuda::wmma::fragment<nvcuda::wmma::accumulator, 16, 16, 16, float> sum;
  nvcuda::wmma::fill_fragment(sum, 0);
  nvcuda::wmma::store_matrix_sync(x, sum, 16, nvcuda::wmma::mem_row_major);
}

void launch(torch::Tensor x) {
  TORCH_CHECK(x.is_cuda());
  AT_DISPATCH_FLOATING_TYPES(x.scalar_type(), "reversed", [&] {
    reversed<scalar_t><<<1, x.numel(), x.nbytes()>>>(x.data_ptr<scalar_t>());
  });
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("launch", &launch); }
