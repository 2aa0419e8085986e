// What the headers of C++, CUDA and PyTorch say about the 16-bit floats.
#include <ATen/AccumulateType.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cuda/std/limits>
#include <limits>

using namespace std;

template <class Limits>
__device__ float* listed(float* out) {
  *out++ = Limits::is_specialized, *out++ = Limits::digits;
  *out++ = float(Limits::max()), *out++ = float(Limits::lowest()), *out++ = float(Limits::min());
  *out++ = float(Limits::denorm_min()), *out++ = float(Limits::epsilon()), *out++ = float(Limits::infinity());
  *out++ = float(Limits::quiet_NaN());
  return out;
}

template <class... Types>
__device__ void list_all(float* out) {
  ((out = listed<cuda::std::numeric_limits<Types>>(listed<numeric_limits<Types>>(out))), ...);
}

// out is (types, std and cuda::std, 9).
__global__ void limits(float* out) {
  static_assert(is_same_v<at::acc_type<float, false>, double> && is_same_v<at::acc_type<float, true>, float>);
  static_assert(is_same_v<at::acc_type<at::Half, false>, float> && is_same_v<at::acc_type<half, true>, float>);
  static_assert(is_same_v<at::acc_type<int, true>, int64_t> && is_same_v<at::acc_type<bool, true>, bool>);
  static_assert(is_same_v<at::opmath_type<at::BFloat16>, float> && is_same_v<at::opmath_type<half>, half>);
  static_assert(!std::numeric_limits<const half>::is_specialized && cuda::std::numeric_limits<const half>::digits == 11);
  static_assert(numeric_limits<at::Half>::is_specialized && !cuda::std::numeric_limits<at::Half>::is_specialized);
  list_all<half, nv_bfloat16, at::Half, at::BFloat16, float>(out);
}
