// Element types, and arithmetic with every rounding spelled out, so that a GPU and the host agree.
// A module is built with STORAGE, the tensors' type, and SOURCE, the input's type where it differs.
#pragma once

#ifdef __CUDACC__
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#define UNROLL _Pragma("unroll")
#else
#define UNROLL _Pragma("GCC unroll 8")
#endif

#define KERNEL extern "C" __global__ void
// Fits a block of 1024 threads. Without the 1, the assembler spills registers to fit a second block.
#define BLOCK_KERNEL KERNEL __launch_bounds__(1024, 1)
#define DEVICE __device__ __forceinline__
#define OPTIONAL  // marks a pointer parameter that may be null; the launcher reads it

using Index = long long;  // tensors can hold more than 2^32 elements

template <class Stored> struct Accumulator { using Type = float; };
template <> struct Accumulator<double> { using Type = double; };

using T = STORAGE;
using In = SOURCE;
using Acc = Accumulator<T>::Type;
constexpr bool kHalf = sizeof(T) == 2;

DEVICE float widen(__half value) { return __half2float(value); }
DEVICE float widen(__nv_bfloat16 value) { return __bfloat162float(value); }
DEVICE float widen(float value) { return value; }
DEVICE double widen(double value) { return value; }
DEVICE Index widen(Index value) { return value; }

template <class Stored>
DEVICE Stored narrow(typename Accumulator<Stored>::Type value) { return value; }
template <>
DEVICE __half narrow<__half>(float value) { return __float2half_rn(value); }
template <>
DEVICE __nv_bfloat16 narrow<__nv_bfloat16>(float value) { return __float2bfloat16_rn(value); }

// The value after a trip through a tensor.
DEVICE Acc stored(Acc value) { return widen(narrow<T>(value)); }

DEVICE float add(float a, float b) { return __fadd_rn(a, b); }
DEVICE float sub(float a, float b) { return __fsub_rn(a, b); }
DEVICE float mul(float a, float b) { return __fmul_rn(a, b); }
DEVICE float divide(float a, float b) { return __fdiv_rn(a, b); }
DEVICE float fused(float a, float b, float c) { return __fmaf_rn(a, b, c); }
DEVICE double add(double a, double b) { return __dadd_rn(a, b); }
DEVICE double sub(double a, double b) { return __dsub_rn(a, b); }
DEVICE double mul(double a, double b) { return __dmul_rn(a, b); }
DEVICE double divide(double a, double b) { return __ddiv_rn(a, b); }
DEVICE double fused(double a, double b, double c) { return __fma_rn(a, b, c); }
DEVICE float square_root(float a) { return __fsqrt_rn(a); }
DEVICE double square_root(double a) { return __dsqrt_rn(a); }
DEVICE Acc reciprocal_root(Acc a) { return divide(Acc(1), square_root(a)); }

// CUDA's own functions. The host has them too, bit for bit.
DEVICE float native_exp(float x) { return expf(x); }
DEVICE float native_log(float x) { return logf(x); }
DEVICE double native_exp(double x) { return exp(x); }
DEVICE double native_log(double x) { return log(x); }

// NVRTC has no <limits>.
DEVICE Acc infinity() { return __int_as_float(0x7f800000); }
DEVICE Acc not_a_number() { return __int_as_float(0x7fc00000); }
DEVICE Acc lowest() { return sizeof(Acc) == 8 ? Acc(-0x1.fffffffffffffp+1023) : Acc(-0x1.fffffep+127f); }

// Never picks a NaN in `b`. A NaN still spoils its slice, through the sum of exponentials.
template <class Number>
DEVICE Number larger(Number a, Number b) { return b > a ? b : a; }
template <class Number>
DEVICE Number smaller(Number a, Number b) { return b < a ? b : a; }

DEVICE Index flat_thread() { return Index(blockIdx.x) * blockDim.x + threadIdx.x; }

// Python's enums in plans.py have the same values.
enum Reduction { kNone, kSum, kMean };
enum InputKind { kLogits, kProbabilities, kLogProbabilities };

DEVICE Acc class_weight(const T* weight, Index c) { return weight ? widen(weight[c]) : Acc(1); }
