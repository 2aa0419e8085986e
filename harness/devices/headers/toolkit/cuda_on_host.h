// CUDA for a user's kernel on the host. It stands in for every header of the toolkit.
#pragma once
#include <assert.h>
#include <float.h>
#include <limits.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cstddef>
#include <cstdint>
#include <limits>
#include <type_traits>
#include <utility>

#include "bits.h"
#include "runtime.h"

// Constant as far as one thread can tell, so reading them calls no hook.
extern "C" __attribute__((visibility("hidden"))) const uint3 threadIdx, blockIdx;
extern "C" __attribute__((visibility("hidden"))) const dim3 blockDim, gridDim;
constexpr int warpSize = 32;

using cudaStream_t = struct CUstream_st*;
enum cudaError_t { cudaSuccess };

#define __global__ __attribute__((flatten))  // as on a GPU, calls are inlined and products may fuse across them
#define __device__
#define __host__
#define __constant__
#define __managed__
#define __grid_constant__
#define __forceinline__
#define __noinline__
#define __launch_bounds__(...)
#define __maxnreg__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __builtin_align__(bytes) __align__(bytes)
#define __builtin_assume(condition)
#define __restrict__  // other threads do write through these pointers, between barriers
#define __restrict
#define DEVICE_VARIABLE __attribute__((section("zeroulp_variables")))

#undef assert
#ifdef NDEBUG
#define assert(...) void()
#else
#define assert(...) ((__VA_ARGS__) ? void() : ::host::trap("fails the assertion " #__VA_ARGS__))
#endif
#define __trap() ::host::trap("calls __trap()")

#if defined(__clang__) && __clang_major__ < 16
asm(".set memcpy, __tsan_memcpy\n.set memmove, __tsan_memmove\n.set memset, __tsan_memset");  // as later ones do
#endif

// The compiler leaves calls to these unchecked.
inline void* zeroulp_memcpy(void* to, const void* from, size_t bytes) { return host::copy(to, from, bytes); }
inline void* zeroulp_memset(void* to, int byte, size_t bytes) { return host::fill(to, byte, bytes); }
namespace std {
using ::zeroulp_memcpy, ::zeroulp_memset;
}
#define memcpy zeroulp_memcpy
#define memset zeroulp_memset

namespace host {
template <class Type>
using Exactly = typename std::enable_if<true, Type>::type;  // keeps a parameter out of deduction
}

#include "vectors.h"
#include "math_functions.h"
#include "halves.h"
#include "threads.h"
#include "atomics.h"
#include "groups.h"
#include "locals.h"
#include "either_device.h"

namespace host {

template <class... Parameters, size_t... Position>
void call(void (*kernel)(Parameters...), const char* arguments, std::index_sequence<Position...>) {
  constexpr auto offset = [](size_t position) {
    size_t slots = 0;
    ((slots += Position < position ? (sizeof(Parameters) - 1) / kArgumentAlignment + 1 : 0), ...);
    return slots * kArgumentAlignment;
  };
  kernel(*reinterpret_cast<const Parameters*>(arguments + std::integral_constant<size_t, offset(Position)>())...);
}

template <class... Parameters>
void call(void (*kernel)(Parameters...), const char* arguments) {
  call(kernel, arguments, std::index_sequence_for<Parameters...>());
}

template <unsigned... Code>
const unsigned* listed(zeroulp::Codes<Code...>) {
  static const unsigned codes[] = {sizeof...(Code), Code...};
  return codes;
}

}  // namespace host
