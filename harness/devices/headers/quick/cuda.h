// The part of CUDA that our kernels use, for a C++ compiler. It includes no standard header, which
// keeps a build under a second.
#pragma once
#include "quick/scheduler.h"
#include "math/vector_exp.h"

#define __global__ __attribute__((flatten))  // as on a GPU, lambdas are inlined
#define __device__
#define __host__
#define __constant__
#define __forceinline__ inline __attribute__((always_inline))
#define __launch_bounds__(...)
#define __shared__ static  // blocks run one at a time, so one copy serves

#define __syncthreads() host::barrier(__COUNTER__)
inline void __threadfence() {}

namespace host {

inline int lane() { return state.current % kWarp; }

template <class Value>
__forceinline__ Value shuffle(unsigned mask, Value value, int source) {
  Word word = 0;
  __builtin_memcpy(&word, &value, sizeof value);
  word = exchange(mask, word, source);
  return argument<Value>(&word, 0);
}

}  // namespace host

#include "shuffles.h"

// Roundings. The build has -ffp-contract=off, so each of these is one IEEE operation.
__forceinline__ float __fadd_rn(float a, float b) { return a + b; }
__forceinline__ float __fsub_rn(float a, float b) { return a - b; }
__forceinline__ float __fmul_rn(float a, float b) { return a * b; }
__forceinline__ float __fdiv_rn(float a, float b) { return a / b; }
__forceinline__ float __fmaf_rn(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
__forceinline__ float __fsqrt_rn(float a) { return __builtin_sqrtf(a); }
__forceinline__ double __dsqrt_rn(double a) { return __builtin_sqrt(a); }
__forceinline__ double __dadd_rn(double a, double b) { return a + b; }
__forceinline__ double __dsub_rn(double a, double b) { return a - b; }
__forceinline__ double __dmul_rn(double a, double b) { return a * b; }
__forceinline__ double __ddiv_rn(double a, double b) { return a / b; }
__forceinline__ double __fma_rn(double a, double b, double c) { return __builtin_fma(a, b, c); }

__forceinline__ float __int_as_float(int bits) { return host::bits_as<float>(bits); }
__forceinline__ int __float_as_int(float value) { return host::bits_as<int>(value); }
__forceinline__ double __longlong_as_double(long long bits) { return host::bits_as<double>(bits); }
__forceinline__ long long __double_as_longlong(double value) { return host::bits_as<long long>(value); }

// Macros, because the C library may have declared these names already.
#define expf(x) host::math::expf_in_loop(x)
#define logf(x) host::math::logf(x)
#define rsqrtf(x) host::math::rsqrtf(x)
#define exp(x) host::math::exp(x)
#define log(x) host::math::log(x)

struct __half {
  unsigned short bits;
};
struct __nv_bfloat16 {
  unsigned short bits;
};

__forceinline__ float __half2float(__half value) { return host::from_half(value.bits); }
__forceinline__ __half __float2half_rn(float value) { return {host::to_half(value)}; }
__forceinline__ float __bfloat162float(__nv_bfloat16 value) { return host::from_bfloat16(value.bits); }
__forceinline__ __nv_bfloat16 __float2bfloat16_rn(float value) { return {host::to_bfloat16(value)}; }

// A fiber is never interrupted, so plain updates are atomic.
namespace host {
template <class Number>
Number plus(Number a, Number b) { return a + b; }
inline __half plus(__half a, __half b) { return __float2half_rn(__half2float(a) + __half2float(b)); }
inline __nv_bfloat16 plus(__nv_bfloat16 a, __nv_bfloat16 b) {
  return __float2bfloat16_rn(__bfloat162float(a) + __bfloat162float(b));
}
}  // namespace host

template <class Number>
Number atomicAdd(Number* address, Number value) {
  const Number old = *address;
  *address = host::plus(old, value);
  return old;
}
