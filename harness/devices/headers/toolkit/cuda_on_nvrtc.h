// What nvcc gives a file and NVRTC does not: the standard library's types, limits and math, from libcu++.
#pragma once
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <math_constants.h>

#include <cuda/std/cassert>
#include <cuda/std/cfloat>
#include <cuda/std/climits>
#include <cuda/std/cstddef>
#include <cuda/std/cstdint>
#include <cuda/std/limits>
#include <cuda/std/type_traits>
#include <cuda/std/utility>

// C++ takes an integer argument as a double.
template <class Integer>
using DoubleOf = ::cuda::std::enable_if_t<::cuda::std::is_integral_v<Integer>, double>;
template <class Integer> DoubleOf<Integer> sqrt(Integer x) { return sqrt(double(x)); }
template <class Integer> DoubleOf<Integer> log(Integer x) { return log(double(x)); }
template <class Integer> DoubleOf<Integer> log2(Integer x) { return log2(double(x)); }
template <class Integer, class Power> DoubleOf<Integer> pow(Integer x, Power y) { return pow(double(x), double(y)); }

namespace std {
using namespace ::cuda::std;
using ::abs, ::ceil, ::erf, ::exp, ::exp2, ::expf, ::expm1, ::fabs, ::floor, ::fma, ::fmax, ::fmin, ::isfinite, ::isinf;
using ::isnan, ::log, ::log1p, ::log2, ::logf, ::memcpy, ::pow, ::round, ::sqrt, ::sqrtf, ::tanh;
template <class Value>
constexpr const Value& max(const Value& a, const Value& b) { return a < b ? b : a; }
template <class Value>
constexpr const Value& min(const Value& a, const Value& b) { return b < a ? b : a; }
}  // namespace std

using uint = unsigned;
using ushort = unsigned short;

#ifndef INFINITY
#define INFINITY (::cuda::std::numeric_limits<float>::infinity())
#endif
#ifndef NAN
#define NAN (::cuda::std::numeric_limits<float>::quiet_NaN())
#endif
#define HUGE_VALF INFINITY
#define M_PI 3.14159265358979323846
#define M_LOG2E 1.4426950408889634074
#define M_LN2 0.69314718055994530942
#define M_SQRT2 1.41421356237309504880
#define M_SQRT1_2 0.70710678118654752440
#define M_2_SQRTPI 1.12837916709551257390

// CuPy never lets a launch overlap the one before it, so these have nothing to do.
#define cudaGridDependencySynchronize() void()
#define cudaTriggerProgrammaticLaunchCompletion() void()

#include "either_device.h"

// Its mangled name holds the codes.
template <class Codes>
__global__ void zeroulp_signature() {}
